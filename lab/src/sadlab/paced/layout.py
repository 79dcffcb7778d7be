"""Lays a menu out: an opening, a lattice for pages, a trickle, and the ladders for transfers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sadlab.paced.menu import STOP, Menu, Rule, Segment
from sadlab.paced.transfers import BOTH, CROSS_TRAFFIC, DOWNLOAD, FREE_AGE, REST, UPLOAD, transfers

ROW_NAMES = "abc"
ROWS = len(ROW_NAMES)
# The fitted segments before the lattice, in the menu's order.
OPENING = ("start", "open", "resume", "wait", "rise")
# The trickle carries a chat, and makes the next page wait for its grid.
TRICKLE_RATE = 10
STOPS = {"first_ms": 30_000, "every_ms": 10_000}
STOP_IDLENESS = 5
# Queues that a handshake makes, and a keystroke or a poll does not.
BURST = {"down_peak": 7, "up_peak": 3}
# A chat pays for the first segment whenever its episode has ended.
FASTEST_START = (80, 30)
MS_STEP, SECONDS, RATES = 250, (1, 5), (20, 6000)

Edge = tuple[str, str]


def node(row: int, column: int) -> str:
    return f"page {column + 1}{ROW_NAMES[row]}"


def rank_of(name: str) -> int:
    """How fast a choice is: 0 for the trickle, and then as the lattice's rows from 1 up."""
    if name.startswith("page"):
        return 1 + ROW_NAMES.index(name[-1])
    return {"wait": 1, "rise": 2, DOWNLOAD.floor: 2}.get(name, 0)


@dataclass(frozen=True)
class Layout:
    """What is fitted. A lattice's columns follow each other, and its rows go from slow to fast."""

    # Down and up: for the opening's segments, and then for each row of each column.
    rates: NDArray[np.float64]
    # For the opening's segments, and then for each column.
    seconds: NDArray[np.float64]
    cut: frozenset[Edge] = frozenset()

    @property
    def columns(self) -> int:
        return len(self.seconds) - len(OPENING)

    @property
    def size(self) -> int:
        return self.rates.size + self.seconds.size

    def scaled(self, steps: NDArray[np.float64]) -> "Layout":
        """Each number times e to its step."""
        for_rates, for_seconds = np.split(np.exp(steps), [self.rates.size])
        rates = (self.rates * for_rates.reshape(-1, 2)).clip(*RATES)
        seconds = (self.seconds * for_seconds).clip(*SECONDS)
        rates[0], seconds[0] = np.minimum(rates[0], FASTEST_START), self.seconds[0]
        return replace(self, rates=rates, seconds=seconds)

    def concerned(self, visited: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which numbers mattered to links that visited these segments of the menu."""
        opening, lattice = np.split(visited[:, : len(self.rates)], [len(OPENING)], 1)
        columns = lattice.reshape(-1, self.columns, ROWS).any(2)
        return np.hstack([np.hstack([opening, lattice]).repeat(2, 1), opening, columns])

    def menu(self) -> Menu:
        """With every segment, even if no edge leads to it."""
        rates = self.rates.round().astype(int).tolist()
        ms = (MS_STEP * (self.seconds * 1000 / MS_STEP).round()).astype(int)
        lengths = [*ms[: len(OPENING)].tolist(), *ms[len(OPENING) :].repeat(ROWS).tolist()]
        fitted = []
        for (name, choices, rules), (down, up), length in zip(
            self._edges(), rates, lengths, strict=True
        ):
            kept = [choice for choice in choices if (name, choice) not in self.cut]
            fitted.append(Segment(name, down, up, length, kept, rules, opens=name == "resume"))
        return Menu(STOPS, [*fitted, *_trickle(), *transfers()])

    def _edges(self) -> Iterator[tuple[str, list[str], list[Rule]]]:
        quiet = Rule(REST, at_most={name: least - 1 for name, least in BURST.items()})
        upload = Rule(UPLOAD.first_step, {"up_queue": 80}, {"down_total": 40})
        small = Rule("wait", {"silence": 0.8}, {"down_total": 30})
        busy = Rule("rise", {"down_queue": 60})
        yield "start", ["open"], [quiet, upload]
        yield "open", ["wait", "rise"], [upload, small, busy]
        yield "resume", ["wait", "rise"], [upload, small, busy]
        yield "wait", [REST, "rise"], [Rule(REST, {"silence": 1}, {"down_total": 60}), busy]
        # Pages ask for many things long before they have fetched so much.
        few, large = {"requests": 8}, {"down_total": 1000}
        download = Rule(DOWNLOAD.first_step, large | {"down_queue": 30}, few)
        yield "rise", self._column(0), [download]
        early = [
            Rule(BOTH, {"up_queue": CROSS_TRAFFIC, "down_use": 0.9, "up_use": 0.95}),
            Rule(DOWNLOAD.at(1300), large, few),
        ]
        for column in range(self.columns):
            for row in range(ROWS):
                choices = [REST] * (column > 0) + self._column(column + 1)
                yield node(row, column), choices, early if column == 0 else []

    def _column(self, column: int) -> list[str]:
        if column == self.columns:
            return [DOWNLOAD.floor]
        return [node(row, column) for row in range(ROWS)]


def _trickle() -> Iterator[Segment]:
    """Its grid is finer once restarts no longer count against the first 30 s."""
    rules = [Rule("resume", {name: least}) for name, least in BURST.items()]
    rules.append(Rule(STOP, {"idleness": STOP_IDLENESS}))
    older = Rule("idle", {"age": FREE_AGE})
    yield Segment(REST, TRICKLE_RATE, TRICKLE_RATE, 2000, [REST], [*rules, older])
    yield Segment("idle", TRICKLE_RATE, TRICKLE_RATE, 1000, ["idle"], rules)
