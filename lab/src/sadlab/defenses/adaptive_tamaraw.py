"""Adaptive Tamaraw (Khajavi and Wang, NDSS 2026): global rates, then those of the load's set."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from sadlab._sim import Outcomes, Schedule
from sadlab.defenses.adaptive_tamaraw_detector import UNDECIDED, Detector
from sadlab.defenses.adaptive_tamaraw_sets import diverse_sets, patterns
from sadlab.defenses.anonymity_sets import Counts, counts_by_slot, of_known_sites
from sadlab.defenses.delaying import Delaying, delaying
from sadlab.defenses.rival import Knob, Learning, Needs, Rival
from sadlab.errors import LabError
from sadlab.simulator import Loads, observed

NAME = "Adaptive Tamaraw"
# Cells a second, up and down, on the last axis.
Rates = NDArray[np.float64]

PATTERN_SLOT_SECONDS, PATTERN_SLOTS = 0.08, 1000
WINDOW_SECONDS, WINDOWS = 1.0, 120
# The grids of rates, as multiples of the global ones: for a set to choose from, and for grouping.
LOCAL_FACTORS = np.array(list(product(2 ** (np.arange(-6, 7) / 2), repeat=2)))
GROUPING_FACTORS = 2 ** (np.arange(-2, 3) / 2)[:, None]


@dataclass(frozen=True)
class Tamaraw:
    """The global setting, and estimates of its costs: to simulate a whole grid takes minutes."""

    rates: Rates
    bucket: int
    growth: float
    idle_seconds: float | None

    def schedule(self, switch: tuple[float, Rates] | None = None) -> Schedule:
        later = None if switch is None else (switch[0], _intervals(switch[1]))
        stop = self.bucket, self.growth, self.idle_seconds
        return Schedule.adaptive_tamaraw(_intervals(self.rates), *stop, later)

    def buckets(self, windows: Counts) -> NDArray[np.float64]:
        """Each load's length downstream, in buckets, at each rate for grouping."""
        rates = self.rates * GROUPING_FACTORS
        seconds = _stretched(windows, rates).sum(2) + (self.idle_seconds or 0)
        even = (seconds * rates[:, 1:]).T / self.bucket
        grown = (even * self.growth).clip(1)
        return np.asarray(even / grown + np.log(grown) / (math.log1p(self.growth) or 1))

    def local_rates(self, windows: Counts, after: float, time_price: float | None) -> Rates:
        """The best for these loads to switch to, by the sum of their data and time overheads."""
        rates = self.rates * np.vstack([[1, 1], LOCAL_FACTORS])
        stretched = _stretched(windows, rates)
        unsent = (stretched[0].cumsum(1) - after) / stretched[0].clip(WINDOW_SECONDS)
        waits = (stretched * unsent.clip(0, 1)).sum(2)
        sending = waits + (self.idle_seconds or 0)
        downs = after * self.rates[1] + sending * rates[:, 1:]
        sending += np.maximum(self.bucket, self.growth * downs) / 2 / rates[:, 1:]
        data, time = sending.mean(1) * rates.sum(1), waits.mean(1)
        if time_price is None:
            data[(data > data[0]) | (time > time[0])] = np.inf
        return np.asarray(rates[(data + (time_price or self.rates.sum()) * time).argmin()])


def _intervals(rates: Rates) -> tuple[float, float]:
    return 1 / rates[0], 1 / rates[1]


def _stretched(windows: Counts, rates: Rates) -> NDArray[np.float64]:
    """How long each load's windows last at each rate, if each must end before the next begins."""
    running = windows.any(1)[:, ::-1].cumsum(1)[:, ::-1] > 0
    windows, running = windows[:, :, running.any(0)], running[:, running.any(0)]
    up, down = (windows[:, side] / rates[:, side, None, None] for side in (0, 1))
    return np.asarray(np.maximum(np.maximum(up, down), WINDOW_SECONDS * running))


def adaptive_tamaraw(
    *,
    up_rate: float = 1 / 0.04,
    down_rate: float = 1 / 0.012,
    bucket: int = 100,
    growth: float = 0.0,
    idle_seconds: float = 3.0,
    told_end: bool = False,
    set_size: int = 7,
    least_sites: int = 2,
    most_patterns: int = 6,
    confidence: float = 0.9,
    latest_switch: float = 30.0,
    time_price: float | None = None,
    loads_per_site: int = 10,
) -> Learning:
    """The paper's global rates in cells a second, L (bucket), k (set size), l and alpha.

    It stops at a bucket's end after `idle_seconds`, or as in the paper with `told_end`. With
    `growth`, a bucket is at least that share of the cells before it. A set's rates cost no more
    data and no more time than the global ones, or with `time_price` may trade so many cells for a
    second.
    """
    if min(bucket, set_size, least_sites, most_patterns) < 1:
        raise LabError(f"{NAME}'s bucket, set size, sites and patterns must be 1 or more")
    positive = up_rate, down_rate, latest_switch, 1 if time_price is None else time_price
    if not all(0 < value < math.inf for value in positive):
        raise LabError(f"{NAME}'s rates, latest switch and price of time must be above 0")
    if not 0 < confidence <= 1:
        raise LabError(f"{NAME}'s confidence must be above 0 and at most 1, not {confidence}")
    idle = None if told_end else idle_seconds
    tamaraw = Tamaraw(np.array([up_rate, down_rate]), bucket, growth, idle)
    unswitched = tamaraw.schedule()

    def fit(training: Loads, rng: np.random.Generator) -> Delaying:
        training = of_known_sites(NAME, training)
        if len(training) < 2:
            raise LabError(f"{NAME} is fitted to at least two loads")
        site = np.unique(training.labels, return_inverse=True)[1]
        plain = observed(training.carry(), training.labels)
        windows = counts_by_slot(plain, WINDOW_SECONDS, WINDOWS)
        counts = counts_by_slot(plain, PATTERN_SLOT_SECONDS, PATTERN_SLOTS)
        pattern = patterns(counts, site, most_patterns)
        sets = diverse_sets(pattern, site, tamaraw.buckets(windows), set_size, least_sites, rng)
        paced = observed(training.carry([unswitched] * len(training)), training.labels)
        detector = Detector(paced, sets, latest_switch, confidence)
        schedules = {UNDECIDED: unswitched}
        for one, after in enumerate(detector.safe_seconds):
            # The rates must also suit the loads that are mistaken for this set's.
            served = np.concatenate([windows[sets == one], windows[detector.validated == one]])
            schedules[one] = tamaraw.schedule(
                (after, tamaraw.local_rates(served, after, time_price))
            )

        def carry(loads: Loads, _rng: np.random.Generator) -> Outcomes:
            # Up to its switch a load runs just as it does without one, so a first pass can decide.
            chosen = detector(observed(loads.carry([unswitched] * len(loads)), loads.labels))
            return loads.carry([schedules[one] for one in chosen])

        return delaying(NAME, carry)

    return Learning(NAME, loads_per_site, fit)


ADAPTIVE_TAMARAW = Rival(
    NAME,
    adaptive_tamaraw,
    Needs.NOTHING,
    {
        "up_rate": Knob(100.0, 10.0, 2000.0),
        "down_rate": Knob(1200.0, 50.0, 8000.0),
        "bucket": Knob(2000, 50, 50_000),
        "growth": Knob(0.2, 0.01, 3.0),
        "idle_seconds": Knob(1.1, 0.2, 10.0),
        "set_size": Knob(10, 2, 800),
        "most_patterns": Knob(1, 1, 8),
        "confidence": Knob(0.9, 0.3, 1.0),
        "latest_switch": Knob(12.0, 1.0, 60.0),
        "time_price": Knob(3000.0, 50.0, 50_000.0),
    },
)
