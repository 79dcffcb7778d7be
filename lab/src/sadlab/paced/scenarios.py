"""The mix of loads and links that a `paced` model trains on."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sadlab import _sim
from sadlab.paced.loads import Load, blip, following, heavy, overlapping, scaled, steady
from sadlab.traces import UNMONITORED

BYTES_PER_CELL = 498
# The most cells that an engine queues.
FULL_QUEUE = 512


class Kind(IntEnum):
    RECORDED = 0
    HEAVY = 1
    SCALED = 2
    JOINED = 3
    STREAM = 4
    BLIP = 5


SHARES = {
    Kind.RECORDED: 0.55,
    Kind.HEAVY: 0.11,
    Kind.SCALED: 0.14,
    Kind.JOINED: 0.12,
    Kind.STREAM: 0.06,
    Kind.BLIP: 0.02,
}


class Scenario(NamedTuple):
    """A load and the link that it meets."""

    load: _sim.Load
    label: int
    kind: Kind = Kind.RECORDED
    size: float = 1.0
    speed: float = 1.0
    path: _sim.NetworkPath = _sim.NetworkPath()
    # A recording does not back off as tor does, which keeps the queue below some such length.
    visible_queue: int = FULL_QUEUE

    @staticmethod
    def of(load: Load, kind: Kind = Kind.RECORDED) -> "Scenario":
        recorded = _sim.Load.recorded(load.direction, load.time, start=load.start)
        return Scenario(recorded, load.label, kind)


def draw_scenario(pages: Sequence[Load], rng: np.random.Generator) -> Scenario:
    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def page() -> Load:
        load = pages[int(rng.integers(len(pages)))]
        # A little noise, so that neither the model nor its observer learns loads by heart.
        return load._replace(time=load.time * np.float32(between(0.93, 1.075)))

    def path(frames_a_second: float | None = None) -> _sim.NetworkPath:
        bits = frames_a_second and frames_a_second * _sim.FRAME_LEN * 8
        return _sim.NetworkPath(between(0.01, 0.3), bits, bits)

    kind = Kind(rng.choice(list(SHARES), p=list(SHARES.values())))
    match kind:
        case Kind.RECORDED:
            return Scenario.of(page())
        case Kind.HEAVY:
            return Scenario.of(heavy(page()), kind)._replace(size=4, speed=2)
        case Kind.SCALED:
            size, speed = between(0.5, 5), between(1, 5)
            return Scenario.of(scaled(page(), size, speed, rng), kind)._replace(
                size=size,
                speed=speed,
                path=path(between(200, 2000) if rng.random() < 0.1 else None),
                visible_queue=int(between(100, 1000)),
            )
        case Kind.JOINED:
            first = page() if rng.random() < 0.8 else steady(between(1, 1000), between(3, 60), rng)
            join = following if rng.random() < 0.7 else overlapping
            return Scenario.of(join(first, page(), rng), kind)
        case Kind.STREAM:
            rate = between(50, 20_000) if rng.random() < 0.5 else between(1500, 4000)
            capacity = rate * between(0.7, 1) + 200 if rng.random() < 0.3 else None
            cells = min(rate * between(10, 70), 60_000)
            # Only a short circuit lets tor's window reach the highest rates.
            circuit = _sim.Spreads(circuit_rate=(rate, 0), circuit_delay=(between(0.03, 0.6), 0))
            size, seed = int(cells * BYTES_PER_CELL), int(rng.integers(2**63))
            runs = _sim.Runs.transfers(
                "download" if rng.random() < 0.6 else "upload", size, seed, circuit
            )
            return Scenario(runs.load(0), UNMONITORED, kind, path=path(capacity))
        case Kind.BLIP:
            return Scenario.of(blip(rng), kind)._replace(path=path())
