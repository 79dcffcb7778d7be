"""Loads as series of bursts, and back: what the defenses that mold bursts share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.defenses.baseline import Directions, kernel
from sadlab.traces import DOWN, MAX_LOAD_CELLS, UP, TraceError, Traces, offsets_of


@dataclass(frozen=True)
class Bursts:
    """Each load's burst sizes, in pairs of up and down. Its first or last may thus be 0."""

    sizes: NDArray[Any]
    offsets: NDArray[np.int64]

    @staticmethod
    def of(traces: Traces) -> "Bursts":
        loads = (traces.direction[traces.span(index)] for index in range(len(traces)))
        return Bursts.joined([_sizes(direction) for direction in loads])

    @staticmethod
    def joined(loads: Sequence[NDArray[Any]]) -> "Bursts":
        sizes = np.concatenate([np.empty(0, np.int64), *loads])
        return Bursts(sizes, offsets_of([len(load) for load in loads]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[Any]:
        return self.sizes[self.offsets[index] : self.offsets[index + 1]]

    def select(self, indices: NDArray[np.int64]) -> "Bursts":
        return Bursts.joined([self[index] for index in indices])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The load of each burst."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def places(self) -> NDArray[np.int64]:
        """Each burst's number within its load."""
        return np.arange(len(self.sizes)) - np.repeat(self.offsets[:-1], self.lengths)


def mold(name: str, traces: Traces, wanted: Bursts) -> Traces:
    """Lengthens each burst to its wanted size, which is whole and no less than its own.

    No cell is held back: a burst's dummies follow it, evenly spaced until the next real cell.
    """
    lengths = np.bincount(wanted.owners, wanted.sizes, len(traces))
    if not (lengths <= MAX_LOAD_CELLS).all():
        raise TraceError(
            f"{name} makes trace {lengths.argmax()} over {MAX_LOAD_CELLS:,} cells long"
        )
    offsets, sizes = offsets_of(lengths.astype(np.int64)), wanted.sizes.astype(np.int64)
    direction = np.repeat(np.tile(np.array([UP, DOWN], np.int8), len(sizes) // 2), sizes)
    own, runs = Bursts.of(traces), np.zeros((len(sizes), 2), np.int64)
    # One row per burst: its real cells, then its dummies.
    runs[wanted.offsets[own.owners] + own.places, 0] = own.sizes
    runs[:, 1] = sizes - runs[:, 0]
    real = np.repeat(np.tile([True, False], len(runs)), runs.ravel())
    time = None if traces.time is None else _times(traces.time, traces.offsets, runs, wanted.owners)
    return Traces(direction, time, offsets, traces.label, real)


def _sizes(direction: Directions) -> NDArray[np.int64]:
    edged = np.concatenate([np.array([UP], np.int8), direction])
    flips = np.flatnonzero(edged[1:] != edged[:-1])
    edges = np.concatenate([[0], flips, [len(direction)] * (2 - len(flips) % 2)])
    return np.diff(edges)


@kernel
def _times(
    recorded: NDArray[np.float32],
    offsets: NDArray[np.int64],
    runs: NDArray[np.int64],
    owners: NDArray[np.int64],
) -> NDArray[np.float32]:
    time = np.empty(runs.sum(), np.float32)
    cell = at = 0
    for burst, load in enumerate(owners):
        for _ in range(runs[burst, 0]):
            time[at] = recorded[cell]
            cell, at = cell + 1, at + 1
        before = np.float64(recorded[max(cell - 1, offsets[load])])
        gap = (recorded[min(cell, offsets[load + 1] - 1)] - before) / (runs[burst, 1] + 1)
        for dummy in range(runs[burst, 1]):
            time[at] = before + gap * (dummy + 1)
            at += 1
    return time
