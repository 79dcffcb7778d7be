"""RegulaTor (Holland and Hopper, PoPETs 2022), with both directions replayed together."""

from typing import NamedTuple

import numpy as np

from sadlab.defenses.baseline import Baseline, Wire, lean_kernel
from sadlab.defenses.replay import Replay, fill_slot, finished, next_ready, replayed, waiting
from sadlab.traces import DOWN, UP


class Parameters(NamedTuple):
    """The paper's R, D, T, N, U and C."""

    surge_rate: float
    decay: float
    threshold: float
    budget: int
    downs_per_up: float
    longest_up_wait: float


HEAVY = Parameters(277.0, 0.94, 3.55, 3550, 3.95, 1.77)
LIGHT = Parameters(260.0, 0.86, 3.75, 2080, 4.02, 2.08)

WARM_UP_CELLS = 10
WARM_UP_DOWN_INTERVAL = 0.1
WARM_UP_UP_INTERVAL = 0.2


def regulator(parameters: Parameters = HEAVY) -> Baseline:
    return replayed("RegulaTor", _regulate, parameters)


@lean_kernel
def _regulate(
    wire: Wire, load: Replay, start: float, rng: np.random.Generator, p: Parameters
) -> None:
    budget = int(rng.random() * p.budget)
    down_at = up_at = surge_began = start
    warming_up = True
    warm_up_cells = 0
    downs_unanswered = 0.0
    while not finished(load):
        overdue_at = next_ready(load, UP) + p.longest_up_wait
        if min(up_at, overdue_at) <= down_at:
            fill_slot(load, wire, UP, min(up_at, overdue_at))
            if up_at <= overdue_at:
                up_at += WARM_UP_UP_INTERVAL
            continue

        now = down_at
        queue = waiting(load, DOWN, now)
        if warming_up and warm_up_cells + queue <= WARM_UP_CELLS:
            warm_up_cells += fill_slot(load, wire, DOWN, now)
            down_at += WARM_UP_DOWN_INTERVAL
            continue
        if warming_up:
            warming_up, surge_began, up_at = False, now, np.inf

        rate = max(1.0, p.surge_rate * p.decay ** (now - surge_began))
        if queue > p.threshold * rate:
            surge_began = now
        down_at += 1 / rate
        if queue == 0:
            if budget == 0:
                continue
            budget -= 1
        fill_slot(load, wire, DOWN, now)
        downs_unanswered += 1
        if downs_unanswered >= p.downs_per_up:
            downs_unanswered -= p.downs_per_up
            fill_slot(load, wire, UP, now)
