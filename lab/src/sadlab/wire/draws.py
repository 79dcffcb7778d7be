"""What differs between visits. The spreads are those of the standard visit."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

# A cell, with its share of a TLS record.
CELL_BYTES = 520


class LogNormal(NamedTuple):
    median: float
    sigma: float

    def draw(self, rng: random.Random) -> float:
        return rng.lognormvariate(math.log(self.median), self.sigma)


CIRCUIT_DELAY = LogNormal(0.3, 0.55)
CIRCUIT_RATE = LogNormal(2000, 0.7)
CONNECT_WAIT = LogNormal(0.08, 0.5)
SERVER_WAIT = LogNormal(0.05, 0.7)


@dataclass(frozen=True)
class Circuit:
    # Seconds from the bridge to the server and back.
    round_trip: float
    cells_a_second: float = math.inf

    @staticmethod
    def draw(rng: random.Random) -> "Circuit":
        return Circuit(CIRCUIT_DELAY.draw(rng), CIRCUIT_RATE.draw(rng))


def for_visit(page: int, number: int) -> random.Random:
    """The same on every route, so that visits can be compared in pairs."""
    return random.Random(f"visit {page} {number}")
