"""Laserbeak's six channels."""

from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

from sadlab.attacks.groups import widening
from sadlab.attacks.inputs import Series, elapsed
from sadlab.traces import Traces, offsets_of

Values = NDArray[np.float32]

CHANNELS = 6
# Cells a second, for cells that came at the same time.
HIGHEST_RATE = 1e4
GROUP_STARTS = widening(512, knee=600)


def per_cell(traces: Traces) -> Series:
    return _series(traces, lambda channels: channels.T)


def per_group(traces: Traces) -> Series:
    """Each channel's mean, least and most in each group of cells, on a log scale."""
    return _series(traces, lambda channels: np.arcsinh(_pooled(channels, GROUP_STARTS)))


def _series(traces: Traces, reduce: Callable[[Values], Values]) -> Series:
    time = elapsed(traces)
    spans = map(traces.span, range(len(traces)))
    parts = [reduce(_channels(traces.direction[span], time[span])) for span in spans]
    offsets = offsets_of([len(part) for part in parts])
    return Series(np.concatenate(parts), offsets, time[traces.offsets[1:] - 1])


def _channels(direction: NDArray[np.int8], time: Values) -> Values:
    return np.stack(
        [
            direction * time,
            _centred(time),
            _centred(direction.cumsum(dtype=np.int32).astype(np.float32)),
            direction * (1 + np.diff(time, prepend=time[:1])),
            direction * np.log1p(1 / _gaps_by_direction(direction, time).clip(1 / HIGHEST_RATE)),
            np.arange(1, len(time) + 1, dtype=np.float32) / np.where(time > 0, time, np.inf),
        ]
    )


def _centred(values: Values) -> Values:
    centred: Values = values - values.mean()
    return centred / np.float32(np.abs(centred).max() or 1)


@numba.njit(cache=True)
def _gaps_by_direction(direction: NDArray[np.int8], time: Values) -> Values:
    gaps, last = np.empty_like(time), np.zeros(2, np.float32)
    for cell in range(len(time)):
        side = int(direction[cell] > 0)
        gaps[cell], last[side] = time[cell] - last[side], time[cell]
    return gaps


def _pooled(channels: Values, starts: NDArray[np.int64]) -> Values:
    starts = starts[starts < channels.shape[1]]
    cells = np.diff(starts, append=channels.shape[1]).astype(np.float32)
    total, least, most = (f.reduceat(channels, starts, 1) for f in (np.add, np.minimum, np.maximum))
    return np.concatenate([total / cells, least, most]).T
