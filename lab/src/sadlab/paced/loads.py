"""The kinds of traffic that a live link meets, made from recorded loads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import DOWN, UNMONITORED, UP, Traces, offsets_of

CELLS_PER_SENDME = 31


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


def scaled(load: Load, size: float, speed: float, rng: np.random.Generator) -> Load:
    """Each cell `size` times on average, upstream ones more or less often than that."""
    copies = np.where(load.direction == UP, size ** rng.uniform(0.6, 1.1), size)
    counts = (copies + rng.random(len(copies))).astype(np.int64)
    counts[0] = max(counts[0], 1) if rng.random() < 0.5 else 1
    time = load.time.repeat(counts) / np.float32(speed)
    return Load(load.direction.repeat(counts), time, load.label)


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


def steady(rate: float, seconds: float, rng: np.random.Generator) -> Load:
    """A flow one way or both at `rate` cells a second, with tor's acknowledgements."""
    cells = max(2, int(rate * seconds))
    flow = rng.choice([DOWN, UP, 0], p=[0.55, 0.35, 0.1])
    direction = np.full(cells, flow, np.int8) if flow else _either_way(cells, rng)
    direction[CELLS_PER_SENDME::CELLS_PER_SENDME] *= -1
    return Load(direction, np.linspace(0, seconds, cells, dtype=np.float32), UNMONITORED)


def blip(rng: np.random.Generator) -> Load:
    """A chat message, or a circuit being built."""
    cells = int(rng.integers(2, 9))
    time = np.cumsum(rng.exponential(0.2, cells)).astype(np.float32)
    return Load(np.resize(np.array([UP, DOWN], np.int8), cells), time - time[0], UNMONITORED)


def _either_way(count: int, rng: np.random.Generator) -> NDArray[np.int8]:
    return rng.choice(np.array([UP, DOWN], np.int8), count)
