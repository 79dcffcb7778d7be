"""DFD (Abusnaina et al., INFOCOM 2020): each burst is echoed by dummies after it ends."""

import numpy as np

from sadlab.defenses.baseline import Baseline, Directions, Times, Wire, each_load, emit, kernel
from sadlab.traces import UP


def dfd(
    rate: float = 0.5, variation: float = 0.5, *, up: bool = True, down: bool = True
) -> Baseline:
    """`up` and `down` switch each direction's dummies. The authors' "client" switch is `down`."""
    lowest, highest = float(rate * variation), float(rate * (1 + variation))
    return each_load("DFD", _inject, lowest, highest, up, down, needs_time=False)


@kernel
def _inject(
    wire: Wire,
    time: Times,
    direction: Directions,
    rng: np.random.Generator,
    lowest: float,
    highest: float,
    up: bool,
    down: bool,
) -> None:
    burst_start = 0
    for cell in range(len(direction)):
        emit(wire, time[cell], direction[cell], True)
        ended = direction[burst_start]
        if direction[cell] == ended:
            continue
        if up if ended == UP else down:
            for _ in range(int(1 + rng.uniform(lowest, highest) * (cell - burst_start))):
                emit(wire, time[cell], ended, False)
        burst_start = cell
