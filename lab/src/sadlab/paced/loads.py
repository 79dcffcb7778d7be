"""The kinds of traffic that a live link meets, made from recorded loads."""

from collections.abc import Sequence
from enum import IntEnum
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


def stream(rate: float, seconds: float, rng: np.random.Generator) -> Load:
    """A download, an upload or both at `rate` cells a second, with tor's acknowledgements."""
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


class Kind(IntEnum):
    RECORDED = 0
    HEAVY = 1
    SCALED = 2
    JOINED = 3
    STREAM = 4
    BLIP = 5


class Scenario(NamedTuple):
    """A load and the link that it meets."""

    load: Load
    kind: Kind = Kind.RECORDED
    size: float = 1.0
    speed: float = 1.0
    link_rtt: float = 0.05
    # Frames a second that the link carries.
    capacity: int = 25_000
    # Tor's congestion control keeps the queue that a model sees below some such length.
    visible_queue: int = 512
    # Whether the sender also slows down behind a queue, and is slow to recover.
    backs_off: bool = False


SHARES = {
    Kind.RECORDED: 0.55,
    Kind.HEAVY: 0.11,
    Kind.SCALED: 0.14,
    Kind.JOINED: 0.12,
    Kind.STREAM: 0.06,
    Kind.BLIP: 0.02,
}


def draw_scenario(pages: Sequence[Load], rng: np.random.Generator) -> Scenario:
    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def page() -> Load:
        load = pages[int(rng.integers(len(pages)))]
        # A little noise, so that neither the model nor its observer learns loads by heart.
        return load._replace(time=load.time * np.float32(between(0.93, 1.075)))

    kind = Kind(rng.choice(list(SHARES), p=list(SHARES.values())))
    link_rtt = between(0.01, 0.3)
    match kind:
        case Kind.RECORDED:
            return Scenario(page())
        case Kind.HEAVY:
            return Scenario(heavy(page()), kind, 4, 2)
        case Kind.SCALED:
            size, speed = between(0.5, 5), between(1, 5)
            capacity = int(between(200, 2000)) if rng.random() < 0.1 else 25_000
            load, queue = scaled(page(), size, speed, rng), min(512, int(between(100, 1000)))
            return Scenario(load, kind, size, speed, link_rtt, capacity, queue)
        case Kind.JOINED:
            first = page() if rng.random() < 0.8 else stream(between(1, 1000), between(3, 60), rng)
            join = following if rng.random() < 0.7 else overlapping
            return Scenario(join(first, page(), rng), kind)
        case Kind.STREAM:
            rate = between(20, 20_000) if rng.random() < 0.5 else between(1500, 4000)
            capacity = int(rate * between(0.7, 1)) + 200 if rng.random() < 0.3 else 25_000
            load = stream(rate, min(between(10, 70), 60_000 / rate), rng)
            if rate < 4000 and rng.random() < 0.7:
                return Scenario(load, kind, link_rtt=link_rtt, capacity=capacity, backs_off=True)
            return Scenario(load, kind, 1, 1, link_rtt, capacity, int(between(20, 512)))
        case Kind.BLIP:
            return Scenario(blip(rng), kind, link_rtt=link_rtt)
