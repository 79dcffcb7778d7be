"""Cutting loads into segments, and where each segment's dummies go."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.defenses.baseline import kernel
from sadlab.traces import UP, Traces

SEGMENTS = (30, 40, 50, 60, 70)
WIDEST = max(SEGMENTS)
# The engine's constants and the simulator's default round trip, in seconds.
LONE_GAP, QUIET_SPELL, LINK_RTT = 1.5, 5.0, 0.05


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


def live(traces: Traces, random: np.random.Generator) -> Segments:
    """A copy of the engine's placement at a head rate of 1, for training only.

    The bridge counts upstream cells a link round trip late, lone cells belong to no segment, and
    the client's dummies follow its whole read.
    """
    return cut_live(traces, random.choice(SEGMENTS, len(traces.direction) // min(SEGMENTS) + 1))


def cut_live(traces: Traces, sizes: NDArray[np.int64]) -> Segments:
    """`live`, with the segment lengths given in the order that they are drawn."""
    time = traces.require_time("training for the live engine").astype(np.float64)
    room = len(time) // int(sizes.min()) + 1
    rows, directions = np.zeros((4, room), np.int64), np.zeros((room, WIDEST), np.int8)
    count = _cut_live(traces.direction, time, traces.offsets, sizes, rows, directions)
    load, size, down_at, up_at = rows[:, :count]
    return Segments(load, size, directions[:count], down_at, up_at, interleaved=False)


@kernel
def _cut_live(
    direction: NDArray[np.int8],
    time: NDArray[np.float64],
    offsets: NDArray[np.int64],
    sizes: NDArray[np.int64],
    rows: NDArray[np.int64],
    directions: NDArray[np.int8],
) -> int:
    count = draws = 0
    for load in range(len(offsets) - 1):
        start, end = offsets[load], offsets[load + 1]
        # When a frame that the bridge sends on meeting each cell reaches the client.
        answered = time[start:end] + LINK_RTT * (direction[start:end] == UP)
        in_episode, last, busy, filled, size = False, -np.inf, -np.inf, 0, 0
        for cell in np.argsort(answered, kind="mergesort"):
            now = answered[cell]
            if now - busy >= QUIET_SPELL:
                in_episode = False
            if not in_episode and now - last < LONE_GAP:
                in_episode, filled, size = True, 0, sizes[draws % len(sizes)]
                draws += 1
            busy, last = now if now - last < LONE_GAP else busy, now
            if not in_episode:
                continue
            directions[count, WIDEST - size + filled] = direction[start + cell]
            filled += 1
            if filled < size:
                continue
            up_at = start + cell + 1
            while up_at < end and (
                time[up_at] < now or (time[up_at] == now and direction[up_at] != UP)
            ):
                up_at += 1
            down_at = up_at if direction[start + cell] == UP else start + cell + 1
            rows[0, count], rows[1, count], rows[2, count] = load, size, down_at
            rows[3, count] = up_at
            count += 1
            filled, size = 0, sizes[draws % len(sizes)]
            draws += 1
    return count
