"""FRONT (Gong and Wang, USENIX Security 2020): dummies near the start, and no delay."""

import numpy as np

from sadlab.defenses.baseline import Baseline, Directions, Times, Wire, each_load, emit, kernel
from sadlab.traces import DOWN, UP

SHORTEST_WINDOW = 1.0
LONGEST_WINDOW = 14.0


def front(most_dummies: int = 2500) -> Baseline:
    """`most_dummies` is per side: 1700 is the paper's FT-1 and 2500 its FT-2."""
    return each_load("FRONT", _pad, most_dummies)


def _pad(
    wire: Wire, time: Times, direction: Directions, rng: np.random.Generator, most_dummies: int
) -> None:
    def schedule(start: float) -> Times:
        window = rng.uniform(SHORTEST_WINDOW, LONGEST_WINDOW)
        due = start + np.sort(rng.rayleigh(window, rng.integers(1, most_dummies + 1)))
        return np.append(due, np.inf)

    first_down = time[np.argmax(direction == DOWN)]
    _merge(wire, time, direction, schedule(time[0]), schedule(first_down))


@kernel
def _merge(wire: Wire, time: Times, direction: Directions, ups: Times, downs: Times) -> None:
    up, down = 0, 0
    for cell in range(len(time)):
        while min(ups[up], downs[down]) < time[cell]:
            if ups[up] <= downs[down]:
                emit(wire, ups[up], UP, False)
                up += 1
            else:
                emit(wire, downs[down], DOWN, False)
                down += 1
        emit(wire, time[cell], direction[cell], True)
