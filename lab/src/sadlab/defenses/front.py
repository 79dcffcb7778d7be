"""FRONT (Gong and Wang, USENIX Security 2020): dummies near the start, and no delay."""

import numpy as np

from sadlab.defenses.baseline import Baseline, Directions, Times, Wire, each_load, emit, kernel
from sadlab.defenses.rival import Knob, Needs, Rival
from sadlab.traces import DOWN, UP


def front(
    most_dummies: int = 2500,
    up_share: float = 1.0,
    shortest_window: float = 1.0,
    longest_window: float = 14.0,
) -> Baseline:
    """The bridge's `most_dummies` are 1700 in the paper's FT-1 and 2500 in its FT-2, and the
    client has `up_share` as many."""
    most = max(1, round(up_share * most_dummies)), most_dummies
    return each_load("FRONT", _pad, most, (shortest_window, longest_window))


FRONT = Rival(
    "FRONT",
    front,
    Needs.END,
    {
        "most_dummies": Knob(20_000, 100, 100_000),
        "up_share": Knob(0.5, 0.02, 4),
        "shortest_window": Knob(1.0, 0.1, 10),
        "longest_window": Knob(10.0, 1, 40),
    },
)


def _pad(
    wire: Wire,
    time: Times,
    direction: Directions,
    rng: np.random.Generator,
    most: tuple[int, int],
    windows: tuple[float, float],
) -> None:
    def schedule(start: float, most_dummies: int) -> Times:
        window = rng.uniform(min(windows), max(windows))
        due = start + np.sort(rng.rayleigh(window, rng.integers(1, most_dummies + 1)))
        return np.append(due, np.inf)

    first_down = time[np.argmax(direction == DOWN)]
    _merge(wire, time, direction, schedule(time[0], most[0]), schedule(first_down, most[1]))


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
