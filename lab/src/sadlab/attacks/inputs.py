"""What the networks read: each trace as a series of its own length, never cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sadlab.errors import LabError
from sadlab.traces import Traces, offsets_of

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SLOT_SECONDS = 80 / 1799
# An hour. Later cells count in the last slot, so one wild timestamp cannot fill the memory.
LAST_SLOT = round(3600 / SLOT_SECONDS)


class Batch(NamedTuple):
    """Series end to end: `values` is [steps, channels]. `seconds` is 0 for attacks on order."""

    values: Tensor
    lengths: list[int]
    seconds: Tensor

    def traces(self) -> list[Tensor]:
        return list(torch.split(self.values, self.lengths))


@dataclass(frozen=True)
class Series:
    values: NDArray[Any]
    offsets: NDArray[np.int64]
    seconds: NDArray[np.float32]

    @staticmethod
    def concatenate(parts: Sequence["Series"]) -> "Series":
        return Series(
            np.concatenate([part.values for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.seconds for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def batch(self, rows: NDArray[np.int64]) -> Batch:
        pieces = [self.values[self.offsets[row] : self.offsets[row + 1]] for row in rows]
        return Batch(
            torch.from_numpy(np.concatenate(pieces, dtype=np.float32)).to(DEVICE),
            [len(piece) for piece in pieces],
            torch.from_numpy(self.seconds[rows]).to(DEVICE),
        )


def _times(traces: Traces) -> NDArray[np.float32]:
    if traces.time is None:
        raise LabError("this attack reads times, and these traces have none")
    return traces.time


def elapsed(traces: Traces) -> NDArray[np.float32]:
    """Seconds since each trace's first cell: an observer has no other clock."""
    time = _times(traces)
    return time - np.repeat(time[traces.offsets[:-1]], traces.lengths)


def directions(traces: Traces) -> Series:
    return Series(traces.direction[:, None], traces.offsets, np.zeros(len(traces), np.float32))


def directions_and_duration(traces: Traces) -> Series:
    seconds = elapsed(traces)[traces.offsets[1:] - 1]
    return Series(traces.direction[:, None], traces.offsets, seconds)


def gaps(traces: Traces) -> Series:
    time = elapsed(traces)
    gap = np.diff(time, prepend=np.float32(0)).clip(min=0)
    return Series(gap[:, None], traces.offsets, time[traces.offsets[1:] - 1])


def log_gaps(traces: Traces) -> Series:
    series = gaps(traces)
    return Series(np.log1p(1000 * series.values), series.offsets, series.seconds)


def signed_times(traces: Traces) -> Series:
    time = elapsed(traces)
    return Series((traces.direction * time)[:, None], traces.offsets, time[traces.offsets[1:] - 1])


def signed_log_times(traces: Traces) -> Series:
    time = elapsed(traces)
    values = traces.direction * (1 + np.log1p(time))
    return Series(values[:, None], traces.offsets, time[traces.offsets[1:] - 1])


def slot_counts(traces: Traces) -> Series:
    """Cells up and down in each slot of 44 ms."""
    time = _times(traces)
    spans = map(traces.span, range(len(traces)))
    counts = [_slot_counts(traces.direction[span], time[span]) for span in spans]
    seconds = time[traces.offsets[1:] - 1] - time[traces.offsets[:-1]]
    return Series(np.concatenate(counts), offsets_of([len(each) for each in counts]), seconds)


@numba.njit(cache=True)
def _slot_counts(direction: NDArray[np.int8], time: NDArray[np.float32]) -> NDArray[np.float32]:
    slots = np.minimum((time - time[0]) / np.float32(SLOT_SECONDS), np.float32(LAST_SLOT)).astype(
        np.int32
    )
    counts = np.zeros((slots.max() + 1, 2), np.float32)
    for cell in range(len(slots)):
        counts[max(0, slots[cell]), int(direction[cell] < 0)] += 1
    return counts


def log_slot_counts(traces: Traces) -> Series:
    series = slot_counts(traces)
    return Series(np.log1p(series.values), series.offsets, series.seconds)
