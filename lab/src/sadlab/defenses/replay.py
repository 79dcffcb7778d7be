"""The dependent replay: a held request delays its reply.

An upstream cell's cause is the last downstream cell before it. A downstream cell's cause is
the last upstream cell at least one circuit round trip before it. A cell is ready at its
recorded time plus its cause's delay, and cells keep their order within a direction.

All times are as seen beside the client. A downstream cell is ready at the bridge, and leaves
it, half a link round trip earlier; the two shifts cancel, so neither appears here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.defenses.baseline import (
    Baseline,
    Directions,
    Times,
    Wire,
    each_load,
    emit,
    inlined,
    kernel,
)
from sadlab.traces import DOWN, UP

CIRCUIT_RTT = 0.4
LINK_RTT = 0.05

# Columns of `Replay.cursor`.
_NEXT, _SEEN_READY, _END = 0, 1, 2


class Replay(NamedTuple):
    """One load being replayed, its upstream cells stored before its downstream ones."""

    recorded: Times
    # The cause's place in `delay`, whose extra last entry is the 0 of "no cause".
    cause: NDArray[np.int64]
    # Infinite until the cell is sent, so that nothing which depends on it is ready.
    delay: Times
    # One row, and one entry, per direction.
    cursor: NDArray[np.int64]
    last_ready: Times


def replayed(name: str, send: Callable[..., None], *parameters: object) -> Baseline:
    """The defense that calls `send(wire, load, start, rng, *parameters)` on each load's replay."""

    def defend_load(
        wire: Wire, time: Times, direction: Directions, rng: np.random.Generator
    ) -> None:
        send(wire, begin(time, direction, CIRCUIT_RTT), time[0], rng, *parameters)

    return each_load(name, defend_load)


@kernel
def begin(time: Times, direction: Directions, circuit_rtt: float) -> Replay:
    cells = len(time)
    upstream = np.count_nonzero(direction == UP)
    recorded = np.empty(cells)
    cause = np.full(cells, cells)
    up, down, answerable = 0, upstream, 0
    for cell in range(cells):
        if direction[cell] == UP:
            recorded[up] = time[cell]
            if down > upstream:
                cause[up] = down - 1
            up += 1
        else:
            recorded[down] = time[cell]
            while answerable < up and recorded[answerable] <= time[cell] - circuit_rtt:
                answerable += 1
            if answerable > 0:
                cause[down] = answerable - 1
            down += 1
    delay = np.full(cells + 1, np.inf)
    delay[cells] = 0.0
    cursor = np.array([[0, 0, upstream], [upstream, upstream, cells]])
    return Replay(recorded, cause, delay, cursor, np.full(2, -np.inf))


@inlined
def side_of(direction: int) -> int:
    return 1 if direction == DOWN else 0


@inlined
def unsent(load: Replay, direction: int) -> int:
    side = side_of(direction)
    count: int = load.cursor[side, _END] - load.cursor[side, _NEXT]
    return count


@inlined
def finished(load: Replay) -> bool:
    return unsent(load, UP) + unsent(load, DOWN) == 0


@inlined
def next_ready(load: Replay, direction: int) -> float:
    """When the next cell is ready: infinite if there is none, or its cause is still held."""
    side = side_of(direction)
    cell = load.cursor[side, _NEXT]
    ready: float = np.inf
    if cell < load.cursor[side, _END]:
        ready = max(load.recorded[cell] + load.delay[load.cause[cell]], load.last_ready[side])
    return ready


@inlined
def waiting(load: Replay, direction: int, now: float) -> int:
    """How many cells are ready and unsent. `now` must not go back between calls."""
    side = side_of(direction)
    cell = max(load.cursor[side, _SEEN_READY], load.cursor[side, _NEXT])
    while (
        cell < load.cursor[side, _END] and load.recorded[cell] + load.delay[load.cause[cell]] <= now
    ):
        cell += 1
    load.cursor[side, _SEEN_READY] = cell
    count: int = cell - load.cursor[side, _NEXT]
    return count


@inlined
def fill_slot(load: Replay, wire: Wire, direction: int, now: float) -> bool:
    """Sends the next cell if it is ready, else a dummy. True if the cell was real."""
    ready = next_ready(load, direction)
    real = ready <= now
    if real:
        side = side_of(direction)
        cell = load.cursor[side, _NEXT]
        load.delay[cell] = now - load.recorded[cell]
        load.last_ready[side] = ready
        load.cursor[side, _NEXT] = cell + 1
    emit(wire, now, direction, real)
    return real
