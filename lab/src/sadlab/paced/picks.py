"""The strings of picks that `sad-pt simulate --picks` writes, and what attackers make of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.paced.recipe import (
    BRIDGE_START,
    CLIENT_START,
    RATES,
    SPECIAL_CODES,
    STOP,
    Recipe,
)

CODES = len(RATES) + SPECIAL_CODES
_DOWN_RATES = np.array([down for down, _ in RATES], np.float32)
_OPENING_RATE = RATES[Recipe.opening][0]


class Marks(NamedTuple):
    """The seconds, and the frames sent, at which a summary looks at the rate."""

    times: NDArray[np.float64]
    totals: NDArray[np.float64]
    # How many codes it counts.
    codes: int


_FIRST_TIMES = np.concatenate([np.arange(0.75, 12, 0.5), np.arange(12.5, 30)])
RECORDED_MARKS = Marks(
    np.concatenate([_FIRST_TIMES, np.arange(31, 70, 3)]), np.geomspace(200, 40_000, 24), 20
)
# Visits to today's pages are longer and larger, and reach higher rates.
VISIT_MARKS = Marks(
    np.concatenate([_FIRST_TIMES, np.arange(31, 70, 2), np.arange(72, 130, 6)]),
    np.geomspace(200, 150_000, 36),
    CODES,
)


class Picks(NamedTuple):
    """One load's picks, episode starts and lone frames."""

    code: NDArray[np.int64]
    time: NDArray[np.float32]

    def since(self, start: float) -> "Picks":
        """From the last symbol before `start` on, on a clock that begins there."""
        first = max(0, int(np.searchsorted(self.time, start)) - 1)
        return Picks(self.code[first:], (self.time[first:] - np.float32(start)).clip(min=0))

    def rates(self) -> NDArray[np.float32]:
        """Frames a second downstream after each symbol."""
        starts = (self.code == CLIENT_START) | (self.code == BRIDGE_START)
        known = _DOWN_RATES[self.code.clip(0, len(RATES) - 1)]
        return np.asarray(np.where(self.code >= 0, known, starts * _OPENING_RATE), np.float32)

    def totals(self) -> NDArray[np.float32]:
        """Frames sent downstream before each symbol."""
        sent = np.cumsum(self.rates()[:-1] * np.diff(self.time))
        return np.concatenate([np.zeros(1, np.float32), sent])

    def steps(self) -> NDArray[np.float32]:
        """A row of measures for each symbol."""
        gaps = np.diff(self.time, prepend=np.float32(0))
        amounts = np.stack([self.rates(), self.totals(), self.time, gaps, gaps], 1)
        return np.asarray(np.log1p(amounts / [50, 500, 2, 1, 0.05]), np.float32)

    def summary(self, marks: Marks) -> NDArray[np.float32]:
        """A fixed number of measures: the rate by time and by frames sent, and the landmarks."""
        rates, totals = self.rates(), self.totals()
        starts = self.time[(self.code == CLIENT_START) | (self.code == BRIDGE_START)]
        begun = starts[0] if len(starts) else 0
        at = np.searchsorted(self.time, begun + marks.times).clip(min=1) - 1
        after = np.searchsorted(totals, marks.totals) - 1
        stops = self.code == STOP

        def first(values: NDArray[np.generic], count: int) -> NDArray[np.float32]:
            return np.concatenate([values, np.zeros(count)], dtype=np.float32)[:count]

        parts: list[Sequence[float] | NDArray[np.generic]] = [
            rates[at] / 20,
            totals[at[::3]] / 200,
            rates[after] / 20,
            [self.time[-1], totals[-1] / 200, rates.max() / 20, self.time[rates.argmax()]],
            first(10 * self.time[1:], 3),
            first(self.code[:3] + SPECIAL_CODES, 3),
            first(starts[1:], 2),
            first(self.time[stops], 2),
            first(totals[stops] / 200, 2),
            first(rates[::-1][1:] / 20, 8),
            np.bincount(self.code + SPECIAL_CODES, minlength=CODES)[: marks.codes],
        ]
        return np.log1p(np.concatenate(parts, dtype=np.float32))


def read_picks_file(path: Path) -> list[Picks]:
    with np.load(path) as file:
        code, time, ends = file["symbol"].astype(np.int64), file["time"], file["offsets"][1:-1]
    loads = zip(np.split(code, ends), np.split(time, ends), strict=True)
    return [Picks(code, time) for code, time in loads]
