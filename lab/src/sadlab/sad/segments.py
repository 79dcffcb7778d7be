"""Cutting loads into segments, and where each segment's dummies go."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab import _sim
from sadlab.simulator import recordings
from sadlab.traces import Traces

SEGMENTS = (30, 40, 50, 60, 70)
WIDEST = max(SEGMENTS)


class Segments(NamedTuple):
    """One row per segment. Its dummies go in before the cells `down_at` and `up_at` of the set."""

    load: NDArray[np.int64]
    size: NDArray[np.int64]
    directions: NDArray[np.int8]  # The last `size` of WIDEST columns.
    down_at: NDArray[np.int64]
    up_at: NDArray[np.int64]
    interleaved: bool


def offline(traces: Traces, head_rate: float, random: np.random.Generator) -> Segments:
    """The paper's Algorithms 1 and 2, which know each load's length beforehand.

    The heads are shifted to end together and share one series of cuts. So a load's first segment
    begins with zeros, and a last one that would cross the head's end is dropped.
    """
    heads = (traces.lengths * head_rate).astype(np.int64)
    sizes = random.choice(SEGMENTS, heads.max() // min(SEGMENTS) + 1)
    cuts = np.cumsum(sizes)
    ends = cuts[cuts <= heads.max()] - (heads.max() - heads)[:, None]
    load, cut = np.nonzero(ends > 0)
    at = traces.offsets[load] + ends[load, cut]
    window = at[:, None] + np.arange(-WIDEST, 0)
    directions = traces.direction[window.clip(min=0)] * (window >= traces.offsets[load, None])
    return Segments(load, sizes[cut], directions, at, at, interleaved=True)


def live(traces: Traces, random: np.random.Generator, sizes: Sequence[int] = SEGMENTS) -> Segments:
    """As the engine cuts them at a head rate of 1, drawing each segment's length from `sizes`."""
    traces.require_time("training for the live engine")
    cuts = _sim.paper_segments(recordings(traces), sizes, int(random.integers(2**63)))
    load = np.arange(len(traces)).repeat([len(cut) for cut in cuts])
    directions, rows = np.zeros((len(load), WIDEST), np.int8), np.zeros((3, len(load)), np.int64)
    for row, (cells, down_at, up_at) in enumerate(segment for cut in cuts for segment in cut):
        directions[row, -len(cells) :] = cells
        rows[:, row] = len(cells), down_at, up_at
    places = rows[1:] + traces.offsets[load]
    return Segments(load, rows[0], directions, places[0], places[1], interleaved=False)
