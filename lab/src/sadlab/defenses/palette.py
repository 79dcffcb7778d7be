"""Palette (Shen et al., S&P 2024): alike sites share one matrix of cells to send in each slot."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sadlab._sim import Outcomes, Schedule
from sadlab.defenses.anonymity_sets import Counts, counts_by_slot, greedy_sets, of_known_sites
from sadlab.defenses.delaying import Delaying, delaying
from sadlab.defenses.rival import Knob, Learning, Needs, Rival
from sadlab.errors import LabError
from sadlab.simulator import Loads, observed

NAME = "Palette"
MATRIX_SECONDS = 80
# The loss lets so many dummies in a slot go free: the authors' value for tau_high.
FREE_DUMMIES = 10


@dataclass(frozen=True)
class SuperMatrix:
    """An anonymity set's, by direction and slot."""

    shrunk: NDArray[np.uint32]
    # The share of the set's busy slots that fall on each slot.
    mass: NDArray[np.float64]

    @staticmethod
    def of(counts: Counts, delay_weight: float) -> "SuperMatrix":
        """The paper's loss is convex in each slot, so bisection finds what descent approaches."""
        busy = counts > 0
        low, high = np.ones_like(counts[0]), np.maximum(counts.max(0), 1)
        while (low < high).any():
            middle = (low + high) // 2
            padded = (busy & (counts <= middle - FREE_DUMMIES)).sum(0)
            enough = padded >= delay_weight * (counts > middle).sum(0)
            low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
        mass = busy.sum(0) / np.maximum(busy.sum((0, 2)), 1)[:, None]
        return SuperMatrix(low.astype(np.uint32), mass)

    def refined(self, side: int, share: float, rng: np.random.Generator) -> NDArray[np.uint32]:
        """Random slots that hold `share` of the mass, each spread over the gap that follows it."""
        shrunk, mass = self.shrunk[side], self.mass[side]
        order = rng.permutation(len(shrunk))
        taken = np.searchsorted(mass[order].cumsum(), share) + 1
        kept = np.union1d(order[:taken], [0])
        spans = np.diff(kept, append=len(shrunk))
        return np.repeat(np.ceil(shrunk[kept] / spans), spans).astype(np.uint32)


def site_sets(
    counts: Counts, site: NDArray[np.int64], set_size: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Each site's set. Distance is Euclidean, between the slot-wise maxima of loads."""
    peaks = np.array([counts[site == one].max(0).ravel() for one in range(site.max() + 1)], float)
    squares = np.square(peaks).sum(1)

    def distances(members: list[int]) -> NDArray[np.float64]:
        peak = peaks[members].max(0)
        return np.asarray(np.sqrt(squares - 2 * (peaks @ peak) + peak @ peak))

    return greedy_sets(len(peaks), lambda members: len(members) >= set_size, distances, rng)


def palette(
    *,
    set_size: int = 30,
    slot_seconds: float = 0.08,
    delay_weight: float = 20.0,
    up_share: float = 0.16,
    down_share: float = 0.16,
    up_lookahead: int = 45,
    down_lookahead: int = 45,
    up_early: int = 10,
    down_early: int = 30,
    tail_multiple: int = 20,
    idle_slots: int = 1,
    knows_site: bool = True,
    loads_per_site: int = 10,
) -> Learning:
    """The paper's k, s, lambda, alpha (share), U (lookahead) and B (tail), as its code sets them.

    Only lambda is not theirs: the exact minimum for their 0.5 is too thin a matrix, and 20 spends
    the paper's data. A congested side sends at least `early` waiting cells in a slot. A site that
    it was not fitted to, and every site without `knows_site`, takes a random set at each load.
    """
    if min(set_size, up_lookahead, down_lookahead, up_early, down_early, tail_multiple) < 1:
        raise LabError(f"{NAME}'s set size, lookaheads, early cells and tail must be 1 or more")
    if not all(0 < value < math.inf for value in (delay_weight, up_share, down_share, idle_slots)):
        raise LabError(f"{NAME}'s delay weight, shares and idle slots must be above 0")
    if not 0.001 <= slot_seconds <= MATRIX_SECONDS:
        raise LabError(f"{NAME}'s slot must be from 0.001 to 80 s, not {slot_seconds}")

    def schedule(matrix: SuperMatrix, rng: np.random.Generator) -> Schedule:
        sides = (up_share, up_lookahead, up_early), (down_share, down_lookahead, down_early)
        up, down = (
            (matrix.shrunk[side], matrix.refined(side, share, rng), int(rng.integers(ahead)), early)
            for side, (share, ahead, early) in enumerate(sides)
        )
        return Schedule.palette(up, down, slot_seconds, tail_multiple, idle_slots)

    def fit(training: Loads, rng: np.random.Generator) -> Delaying:
        training = of_known_sites(NAME, training)
        plain = observed(training.carry(), training.labels)
        counts = counts_by_slot(plain, slot_seconds, round(MATRIX_SECONDS / slot_seconds))
        labels, site = np.unique(training.labels, return_inverse=True)
        sets = site_sets(counts, site, set_size, rng)
        matrices = [SuperMatrix.of(counts[sets[site] == s], delay_weight) for s in np.unique(sets)]
        known = dict(zip(labels.tolist(), sets, strict=True)) if knows_site else {}

        def carry(loads: Loads, rng: np.random.Generator) -> Outcomes:
            chosen = map(known.get, loads.labels.tolist(), rng.choice(sets, len(loads)))
            return loads.carry([schedule(matrices[one], rng) for one in chosen])

        return delaying(NAME, carry)

    return Learning(NAME, loads_per_site, fit)


_KNOBS = {
    "set_size": Knob(30, 2, 100),
    "slot_seconds": Knob(0.08, 0.02, 0.5),
    "delay_weight": Knob(2.4, 0.05, 200.0),
    "up_share": Knob(1.0, 0.02, 1.0),
    "down_share": Knob(1.0, 0.02, 1.0),
    "up_lookahead": Knob(45, 1, 1000),
    "down_lookahead": Knob(45, 1, 1000),
    "up_early": Knob(10, 1, 300),
    "down_early": Knob(30, 1, 2000),
    "tail_multiple": Knob(20, 1, 500),
    "idle_slots": Knob(12, 1, 100),
}
PALETTE = Rival(NAME, palette, Needs.SITE, _KNOBS)
PALETTE_ANY_SITE = Rival(
    f"{NAME} not told the site",
    partial(palette, knows_site=False),
    Needs.NOTHING,
    _KNOBS | {"set_size": Knob(100, 2, 100), "delay_weight": Knob(2.0, 0.05, 200.0)},
)
