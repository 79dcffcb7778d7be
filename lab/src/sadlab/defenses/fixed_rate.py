"""BuFLO, Tamaraw and Tamaraw with an idle stop: each side sends one cell per interval."""

import numpy as np

from sadlab.defenses.baseline import Baseline, Wire, lean_kernel
from sadlab.defenses.replay import (
    LINK_RTT,
    Replay,
    fill_slot,
    finished,
    next_ready,
    replayed,
)
from sadlab.errors import LabError
from sadlab.traces import DOWN, UP

TAMARAW_UP_INTERVAL = 0.04
TAMARAW_DOWN_INTERVAL = 0.012
TAMARAW_MULTIPLE = 50


def buflo(interval: float = 0.02, least_seconds: float = 0.0) -> Baseline:
    """Dyer et al., S&P 2012, with one cell per tick."""
    tick = float(interval)
    return replayed("BuFLO", _until_done, tick, tick, 1, float(least_seconds))


def tamaraw(
    up_interval: float = TAMARAW_UP_INTERVAL,
    down_interval: float = TAMARAW_DOWN_INTERVAL,
    multiple: int = TAMARAW_MULTIPLE,
) -> Baseline:
    """Cai et al., CCS 2014. It is told where the load ends."""
    intervals = float(up_interval), float(down_interval)
    return replayed("Tamaraw", _until_done, *intervals, multiple, 0.0)


def constant_rate(
    down_per_second: float, idle_seconds: float = 3.0, multiple: int = TAMARAW_MULTIPLE
) -> Baseline:
    """Tamaraw as a live link could run it: it stops when idle and starts again on a real cell."""
    if not 0 < down_per_second < np.inf:
        raise LabError(f"a constant rate must be above 0 cells/s, not {down_per_second}")
    down_interval = 1 / down_per_second
    up_interval = down_interval * TAMARAW_UP_INTERVAL / TAMARAW_DOWN_INTERVAL
    name = f"the constant rate of {down_per_second:g} cells/s"
    return replayed(name, _until_idle, up_interval, down_interval, multiple, float(idle_seconds))


@lean_kernel
def _until_done(
    wire: Wire,
    load: Replay,
    start: float,
    rng: np.random.Generator,
    up_interval: float,
    down_interval: float,
    multiple: int,
    least_seconds: float,
) -> None:
    ups, downs = 0, 0
    while True:
        up_at = start + ups * up_interval
        # The bridge starts on the client's first cell.
        down_at = start + LINK_RTT + downs * down_interval
        if finished(load):
            if ups % multiple == 0 and up_at >= start + least_seconds:
                up_at = np.inf
            if downs % multiple == 0 and down_at >= start + least_seconds:
                down_at = np.inf
            if up_at == down_at == np.inf:
                return
        if up_at <= down_at:
            fill_slot(load, wire, UP, up_at)
            ups += 1
        else:
            fill_slot(load, wire, DOWN, down_at)
            downs += 1


@lean_kernel
def _until_idle(
    wire: Wire,
    load: Replay,
    start: float,
    rng: np.random.Generator,
    up_interval: float,
    down_interval: float,
    multiple: int,
    idle_seconds: float,
) -> None:
    while not finished(load):
        start = min(next_ready(load, UP), next_ready(load, DOWN))
        last_real = start
        ups, downs = 0, 0
        while True:
            up_at = start + ups * up_interval
            down_at = start + LINK_RTT + downs * down_interval
            now = min(up_at, down_at)
            if up_at <= down_at:
                real = fill_slot(load, wire, UP, now)
                ups += 1
            else:
                idle = downs % multiple == 0 and now - last_real >= idle_seconds
                if idle and min(next_ready(load, UP), next_ready(load, DOWN)) > now:
                    break
                real = fill_slot(load, wire, DOWN, now)
                downs += 1
            if real:
                last_real = now
