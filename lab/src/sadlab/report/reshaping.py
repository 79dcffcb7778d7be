"""The kinds of traffic that a live link meets, made from recorded loads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import DOWN, UP, Traces, offsets_of


class Load(NamedTuple):
    direction: NDArray[np.int8]
    time: NDArray[np.float32]
    label: int
    # When the labelled page begins.
    start: float = 0.0


def loads_of(traces: Traces) -> list[Load]:
    time = traces.require_time("the paced profile")
    spans = map(traces.span, range(len(traces)))
    return [
        Load(traces.direction[span], time[span] - time[span.start], label)
        for span, label in zip(spans, traces.label.tolist(), strict=True)
    ]


def traces_of(loads: Sequence[Load]) -> Traces:
    return Traces(
        direction=np.concatenate([load.direction for load in loads]),
        time=np.concatenate([load.time for load in loads]),
        offsets=offsets_of([len(load.time) for load in loads]),
        label=np.array([load.label for load in loads], np.int32),
    )


def heavy(load: Load) -> Load:
    """Every cell four times, at half its time."""
    return Load(load.direction.repeat(4), load.time.repeat(4) / np.float32(2), load.label)


def joined(first: Load, second: Load, start: float, rng: np.random.Generator) -> Load:
    """`second` begins at `start`, during `first` or after it. Tor's idle frames fill any gap."""
    idle = first.time[-1] + np.cumsum(rng.uniform(1.5, 9.5, (20, 2)).max(axis=1))
    idle = idle[idle < start]
    time = np.concatenate([first.time, idle, second.time + start]).astype(np.float32)
    direction = np.concatenate([first.direction, _either_way(len(idle), rng), second.direction])
    order = np.argsort(time, kind="stable")
    return Load(direction[order], time[order], second.label, start)


def following(first: Load, second: Load, rng: np.random.Generator) -> Load:
    return joined(first, second, float(first.time[-1]) + rng.uniform(0, 30), rng)


def overlapping(first: Load, second: Load, rng: np.random.Generator) -> Load:
    return joined(first, second, rng.uniform(0, float(first.time[-1])), rng)


def _either_way(count: int, rng: np.random.Generator) -> NDArray[np.int8]:
    return rng.choice(np.array([UP, DOWN], np.int8), count)
