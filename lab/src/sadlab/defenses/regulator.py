"""RegulaTor (Holland and Hopper, PoPETs 2022): surges that decay, and a budget of dummies."""

from typing import NamedTuple

import numpy as np

from sadlab._sim import Outcomes, Schedule
from sadlab.defenses.delaying import Delaying, delaying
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
    def carry(loads: Loads, rng: np.random.Generator) -> Outcomes:
        budgets = (int(share * parameters.budget) for share in rng.random(len(loads)))
        return loads.carry([Schedule.regulator(*parameters._replace(budget=n)) for n in budgets])

    return delaying("RegulaTor", carry)
