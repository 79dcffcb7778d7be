"""RegulaTor (Holland and Hopper, PoPETs 2022): surges that decay, and a budget of dummies."""

from typing import NamedTuple

import numpy as np

from sadlab._sim import Outcomes, Schedule
from sadlab.defenses.delaying import Delaying, delaying
from sadlab.defenses.rival import Knob, Needs, Rival
from sadlab.simulator import Loads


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


def regulator(parameters: Parameters = HEAVY) -> Delaying:
    """It is told where the load ends."""

    def carry(loads: Loads, rng: np.random.Generator) -> Outcomes:
        budgets = (int(share * parameters.budget) for share in rng.random(len(loads)))
        return loads.carry([Schedule.regulator(*parameters._replace(budget=n)) for n in budgets])

    return delaying("RegulaTor", carry)


def live_regulator(
    surge_rate: float = HEAVY.surge_rate,
    decay: float = HEAVY.decay,
    threshold: float = HEAVY.threshold,
    budget: int = HEAVY.budget,
    downs_per_up: float = HEAVY.downs_per_up,
    longest_up_wait: float = HEAVY.longest_up_wait,
    warm_up_cells: int = 10,
    warm_up_up_interval: float = 0.2,
    warm_up_down_interval: float = 0.1,
    idle_seconds: float = 3.0,
) -> Delaying:
    """It stops when idle. The next real cell begins a new warm-up, with a new budget."""
    parameters = Parameters(surge_rate, decay, threshold, budget, downs_per_up, longest_up_wait)
    warm_up = (warm_up_cells, warm_up_up_interval, warm_up_down_interval)

    def carry(loads: Loads, rng: np.random.Generator) -> Outcomes:
        seeds = rng.integers(2**63, size=len(loads)).tolist()
        return loads.carry(
            [Schedule.live_regulator(parameters, warm_up, idle_seconds, seed) for seed in seeds]
        )

    return delaying("RegulaTor", carry)


REGULATOR = Rival(
    "RegulaTor",
    live_regulator,
    Needs.NOTHING,
    {
        "surge_rate": Knob(1350.0, 100.0, 20_000.0),
        "decay": Knob(0.99, 0.7, 1.0),
        # Any lower it follows the queue, which fools the search's small attacker and no other.
        "threshold": Knob(3.0, 1.0, 20.0),
        "budget": Knob(200_000, 500, 2_000_000),
        "downs_per_up": Knob(10.0, 1.0, 60.0),
        "longest_up_wait": Knob(2.0, 0.2, 10.0),
        "warm_up_cells": Knob(100, 1, 1000),
        "warm_up_up_interval": Knob(0.02, 0.001, 0.5),
        "warm_up_down_interval": Knob(0.006, 0.0005, 0.5),
        "idle_seconds": Knob(3.0, 0.2, 30.0),
    },
)
