"""Mockingbird (Rahman et al., TIFS 2021): bursts grow towards other sites' until a detector errs.

The steps and thresholds are those of the authors' code, msrocean/mockingbird.
"""

from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.typing import NDArray

from sadlab.defenses.baseline import Baseline, kernel
from sadlab.defenses.bursts import Bursts, mold
from sadlab.defenses.detector import LOADS_PER_SITE, Detector
from sadlab.defenses.rival import Knob, Learning, Needs, Rival
from sadlab.errors import LabError
from sadlab.simulator import Loads
from sadlab.traces import Traces

NAME = "Mockingbird"
# A target is spent once a step adds less than this, which is checked every so many steps.
LEAST_CHANGE = 1e-4
CHECK_EVERY = 10

Floats = NDArray[np.float64]


def mockingbird(
    reach: float = 1.0,
    alpha: float = 5.0,
    steps: int = 500,
    pool: int = 10,
    confidence: float = 0.01,
) -> Learning:
    """`reach` scales each chosen target, and so sets the overhead. The paper has no such factor."""
    if not all(0 < value < inf for value in (reach, alpha, steps, pool, confidence)):
        raise LabError(f"{NAME}'s parameters must be finite and above 0")

    def fit(loads: Loads, rng: np.random.Generator) -> Baseline:
        walk = Walk(Detector.fit(NAME, loads, rng), reach, alpha, steps, pool, confidence)
        return Baseline(NAME, needs_time=False, defend=walk)

    return Learning(NAME, LOADS_PER_SITE, fit)


@dataclass(frozen=True)
class Walk:
    """Takes loads from target to target, until the detector no longer believes in their site."""

    detector: Detector
    reach: float
    alpha: float
    steps: int
    pool: int
    confidence: float

    def __call__(self, traces: Traces, rng: np.random.Generator) -> Traces:
        own, known = Bursts.of(traces), self.detector.known
        sources = self._sources(own, traces.label)
        # Distances count each burst as a share of the largest that is known in its place.
        largest = np.ones(max(known.lengths.max(), own.lengths.max(initial=0)))
        np.maximum.at(largest, known.places, known.sizes.astype(np.float64))
        shares = Bursts(own.sizes / largest[own.places], own.offsets)
        targets = known.sizes / largest[known.places]

        def grown(load: int) -> Floats:
            sizes: Floats = shares[load] * largest[: len(shares[load])]
            return sizes.round()

        walking, steps_left = np.arange(len(own)), np.full(len(own), self.steps)
        while len(walking):
            for load in walking.tolist():
                others = np.flatnonzero(self.detector.classes != sources[load])
                pool = others[rng.integers(len(others), size=self.pool)]
                target = self.reach * _nearest(shares[load], targets, known.offsets, pool)
                steps_left[load] -= _approach(shares[load], target, self.alpha, steps_left[load])
            walking = walking[steps_left[walking] > 0]
            beliefs = self.detector.beliefs(
                Bursts.joined([grown(load) for load in walking.tolist()])
            )
            in_source = beliefs[np.arange(len(walking)), sources[walking]]
            walking = walking[(in_source >= self.confidence) | (in_source == beliefs.max(axis=1))]
        return mold(NAME, traces, Bursts.joined([grown(load) for load in range(len(own))]))

    def _sources(self, own: Bursts, labels: NDArray[np.int32]) -> NDArray[np.int64]:
        """Each load's class. One of an unknown site leaves the class that it is taken for."""
        sources = np.searchsorted(self.detector.sites, labels)
        unknown = np.flatnonzero(~np.isin(labels, self.detector.sites))
        sources[unknown] = self.detector.beliefs(own.select(unknown)).argmax(axis=1)
        return sources


@kernel
def _nearest(
    load: Floats, targets: Floats, offsets: NDArray[np.int64], pool: NDArray[np.int64]
) -> Floats:
    nearest, least = targets[:0], np.inf
    for index in pool:
        target = targets[offsets[index] : offsets[index + 1]]
        distance = _squared_distance(load, target)
        if distance < least:
            nearest, least = target, distance
    return nearest


@kernel
def _squared_distance(one: Floats, other: Floats) -> float:
    total = 0.0
    for place in range(max(len(one), len(other))):
        first = one[place] if place < len(one) else 0.0
        second = other[place] if place < len(other) else 0.0
        total += (first - second) ** 2
    return total


@kernel
def _approach(load: Floats, target: Floats, alpha: float, most_steps: int) -> int:
    """Grows `load` in place, down the gradient of its distance. Returns the steps taken."""
    shared = min(len(load), len(target))
    short = np.flatnonzero(load[:shared] < target[:shared])
    sizes, goals = load[short], target[short]
    remaining = _squared_distance(sizes, goals)
    fixed = max(_squared_distance(load, target) - remaining, 0.0)
    step = 0
    while step < most_steps:
        step += 1
        rate = alpha / np.sqrt(fixed + remaining) if remaining > 0 else 0.0
        change = remaining = 0.0
        for burst in range(len(sizes)):
            growth = rate * sizes[burst] * max(goals[burst] - sizes[burst], 0.0)
            sizes[burst] += growth
            change += growth
            remaining += (goals[burst] - sizes[burst]) ** 2
        if change < LEAST_CHANGE and step % CHECK_EVERY == 0:
            break
    load[short] = sizes
    return step


MOCKINGBIRD = Rival(
    NAME, mockingbird, Needs.PAGE, {"reach": Knob(2.0, 0.5, 8.0), "alpha": Knob(5.0, 0.5, 50.0)}
)
