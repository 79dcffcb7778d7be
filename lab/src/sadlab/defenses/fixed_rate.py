"""BuFLO, Tamaraw and Tamaraw with an idle stop: each side sends one cell per interval."""

import math

from sadlab._sim import Schedule
from sadlab.defenses.delaying import Delaying, delaying
from sadlab.defenses.rival import Knob, Needs, Rival
from sadlab.errors import LabError

TAMARAW_UP_INTERVAL = 0.04
TAMARAW_DOWN_INTERVAL = 0.012
TAMARAW_MULTIPLE = 50


def buflo(interval: float = 0.02, least_seconds: float = 0.0) -> Delaying:
    """Dyer et al., S&P 2012, with one cell per tick."""
    return _always("BuFLO", Schedule.until_done(interval, interval, 1, least_seconds))


def tamaraw(
    up_interval: float = TAMARAW_UP_INTERVAL,
    down_interval: float = TAMARAW_DOWN_INTERVAL,
    multiple: int = TAMARAW_MULTIPLE,
) -> Delaying:
    """Cai et al., CCS 2014. It is told where the load ends."""
    return _always("Tamaraw", Schedule.until_done(up_interval, down_interval, multiple, 0.0))


def constant_rate(
    down_per_second: float = 120.0,
    idle_seconds: float = 3.0,
    multiple: int = TAMARAW_MULTIPLE,
    downs_per_up: float = TAMARAW_UP_INTERVAL / TAMARAW_DOWN_INTERVAL,
    growth: float = 0.0,
) -> Delaying:
    """Tamaraw as a live link could run it: it stops when idle and starts again on a real cell.

    With `growth`, which the paper lacks, stops are at least that share of the cells so far apart.
    """
    if not 0 < down_per_second < math.inf:
        raise LabError(f"a constant rate must be above 0 cells/s, not {down_per_second}")
    interval = 1 / down_per_second
    name = f"the constant rate of {down_per_second:g} cells/s"
    intervals = interval * downs_per_up, interval
    return _always(name, Schedule.adaptive_tamaraw(intervals, multiple, growth, idle_seconds, None))


def _always(name: str, schedule: Schedule) -> Delaying:
    return delaying(name, lambda loads, _rng: loads.carry([schedule] * len(loads)))


LIVE_TAMARAW = Rival(
    "Tamaraw with an idle stop",
    constant_rate,
    Needs.NOTHING,
    {
        "down_per_second": Knob(1100.0, 50, 4000),
        "idle_seconds": Knob(0.7, 0.05, 10),
        "multiple": Knob(3000, 50, 40_000),
        "downs_per_up": Knob(10.0, 2, 30),
        "growth": Knob(0.2, 0.01, 3),
    },
)
