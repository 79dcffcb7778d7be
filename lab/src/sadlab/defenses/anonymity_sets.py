"""What Palette and Adaptive Tamaraw share: loads as counts by slot, and sets of the alike."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sadlab.errors import LabError
from sadlab.simulator import Loads
from sadlab.traces import DOWN, UNMONITORED, Traces

# By load, direction (up, down) and slot: the papers' traffic aggregation matrices.
Counts = NDArray[np.int32]


def of_known_sites(name: str, loads: Loads) -> Loads:
    known = np.flatnonzero(loads.labels != UNMONITORED)
    if not len(known):
        raise LabError(f"{name} is fitted to loads of known sites, and was given none")
    return Loads([loads.each[index] for index in known], loads.labels[known], loads.path)


def real_cells(traces: Traces, index: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Of a load as the simulator gave it: seconds since it began, and which cells came down."""
    assert traces.time is not None and traces.real is not None
    span = traces.span(index)
    time, real = traces.time[span], traces.real[span]
    return time[real] - time[0], traces.direction[span][real] == DOWN


def counts_by_slot(traces: Traces, slot_seconds: float, slots: int) -> Counts:
    """The real cells in each load's first slots."""
    counts = np.empty((len(traces), 2, slots), np.int32)
    edges = (slot_seconds * np.arange(slots + 1)).astype(np.float32)
    for index in range(len(traces)):
        time, down = real_cells(traces, index)
        counts[index] = [np.diff(np.searchsorted(time[side], edges)) for side in (~down, down)]
    return counts


def greedy_sets(
    items: int,
    is_enough: Callable[[list[int]], bool],
    distances: Callable[[list[int]], NDArray[np.floating]],
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Each item's set, by Algorithm 1 of both papers. `distances` are from a set to every item.

    A set begins with the item farthest from the earlier sets, and takes its nearest until it has
    enough. What is left over joins the nearest set.
    """
    set_of = np.full(items, -1)
    from_sets: list[NDArray[np.floating]] = []
    free = np.ones(items, np.bool_)
    while free.any():
        far = np.sum(from_sets, 0) if from_sets else rng.random(items)
        members = [int(np.where(free, far, -np.inf).argmax())]
        free[members] = False
        while free.any() and not is_enough(members):
            members.append(int(np.where(free, distances(members), np.inf).argmin()))
            free[members] = False
        if from_sets and not is_enough(members):
            set_of[members] = np.argmin(from_sets, 0)[members]
        else:
            set_of[members] = len(from_sets)
            from_sets.append(distances(members))
    return set_of
