"""Lays a menu out: an opening, a chain for pages, a tail, a trickle, and ladders for transfers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sadlab.paced.menu import STOP, Menu, Rule, Segment
from sadlab.paced.transfers import (
    BOTH,
    CROSS_TRAFFIC,
    DOWNLOAD,
    FAST,
    FREE_AGE,
    REST,
    TAIL,
    UPLOAD,
    transfers,
)

# The fitted segments before the chain, in the menu's order.
BEFORE_CHAIN = ("start", "open", "resume", TAIL)
# The trickle carries a chat, and makes the next page wait for its grid.
TRICKLE_RATE = 10
STOPS = {"first_ms": 30_000, "every_ms": 10_000}
STOP_IDLENESS = 5
# Queues that a handshake makes, and a keystroke or a poll does not.
BURST = {"down_peak": 7, "up_peak": 3}
# A chat pays for the first segment whenever its episode has ended.
FASTEST_START = (80, 30)
# Heavy pages end like downloads, and any sooner the ladder would single many of them out.
LATE_DOWNLOAD = 45
MS_STEP, SECONDS, RATES = 250, (1, 10), (20, 6000)


def link(number: int) -> str:
    return f"page {number + 1}"


def is_exit(choice: str) -> bool:
    """Each of the model's picks is between going on and one of these."""
    return choice in (TAIL, REST)


@dataclass(frozen=True)
class Layout:
    """What is fitted, for the segments before the chain and then for its links."""

    # Down and up.
    rates: NDArray[np.float64]
    seconds: NDArray[np.float64]
    # So many first links offer no way out, so that light pages look alike.
    shared: int
    # The chain keeps this much upstream, for browsers ask with more cells than the simulator does.
    least_up: int

    def scaled(self, steps: NDArray[np.float64]) -> "Layout":
        """Each segment's rates and length, times e to its three steps."""
        rates = (self.rates * np.exp(steps[:, :2])).clip(*RATES)
        seconds = (self.seconds * np.exp(steps[:, 2])).clip(*SECONDS)
        rates[0] = np.minimum(rates[0], FASTEST_START)
        rates[len(BEFORE_CHAIN) :, 1] = rates[len(BEFORE_CHAIN) :, 1].clip(self.least_up)
        # A download is recognised by these segments' ends, and must not wait longer.
        fixed = [0, 1, len(BEFORE_CHAIN)]
        seconds[fixed] = self.seconds[fixed]
        return replace(self, rates=rates, seconds=seconds)

    def flat(self) -> "Layout":
        """The opening and the chain at one pair of rates: the mean of the links that all pass."""
        common = slice(len(BEFORE_CHAIN), len(BEFORE_CHAIN) + self.shared + 1)
        mean = np.average(self.rates[common], 0, self.seconds[common])
        is_tail = np.arange(len(self.rates)) == BEFORE_CHAIN.index(TAIL)
        return replace(self, rates=np.where(is_tail[:, None], self.rates, mean))

    def menu(self) -> Menu:
        rates = self.rates.round().astype(int).tolist()
        lengths = (MS_STEP * (self.seconds * 1000 / MS_STEP).round()).astype(int).tolist()
        edges = [*_opening(), *self._chain()]
        fitted = [
            Segment(name, down, up, ms, choices, rules, opens=name == "resume")
            for (name, choices, rules), (down, up), ms in zip(edges, rates, lengths, strict=True)
        ]
        return Menu(STOPS, [*fitted, *_trickle(), *transfers()])

    def _chain(self) -> Iterator[tuple[str, list[str], list[Rule]]]:
        links = len(self.seconds) - len(BEFORE_CHAIN)
        slots = np.cumsum((self.rates[:, 0] * self.seconds)[len(BEFORE_CHAIN) :])

        def download(number: int, requests: int) -> Rule:
            busy = {"down_use": 0.96, "down_total": round(0.88 * slots[number])}
            few = {"requests": round(requests * min(1, self.rates[len(BEFORE_CHAIN), 0] / 1000))}
            return Rule(DOWNLOAD.first_step, busy, few)

        # A download asks for one connection, while tor builds a few circuits. Each page that is
        # as busy after so few requests stands out, so these are as strict as downloads allow.
        exchange = Rule(TAIL, {"silence": 1.25}, {"down_total": 60})
        early = [
            [download(0, 15), exchange],
            [download(1, 30)],
            [download(2, 42), Rule(DOWNLOAD.floor, {"down_total": 2800}, {"requests": 10})],
        ]
        old, uploading = {"age": FREE_AGE}, {"up_queue": 100, "up_use": 0.95}
        late = [
            Rule(TAIL, uploading, {"down_use": 0.015}),
            Rule(BOTH, {**old, "up_queue": CROSS_TRAFFIC}),
            Rule(
                DOWNLOAD.first_step,
                {"age": LATE_DOWNLOAD, "down_use": 0.97},
                {"requests_lately": 8},
            ),
        ]
        for number in range(links):
            following = link(number + 1) if number + 1 < links else DOWNLOAD.at(FAST[0])
            rules = early[number] if number < len(early) else []
            if number < self.shared:
                yield link(number), [following], rules
            else:
                yield link(number), [following, TAIL], [*rules, *late, *_asking(following)]


def _asking(then: str) -> list[Rule]:
    """A browser opens connections with three times the simulator's cells, and little comes back."""
    return [Rule(then, {"up_queue": 10}), Rule(then, {"up_use": 0.7})]


def _opening() -> Iterator[tuple[str, list[str], list[Rule]]]:
    page = link(0)
    quiet = Rule(REST, at_most={name: least - 1 for name, least in BURST.items()})
    upload = Rule(UPLOAD.first_step, {"up_queue": 80}, {"down_total": 40})
    busy = Rule(page, {"down_queue": 60})
    yield "start", ["open"], [quiet]
    yield "open", [page], [upload]
    yield "resume", [page, TAIL], [upload, busy, *_asking(page)]
    yield TAIL, [REST], []


def _trickle() -> Iterator[Segment]:
    """Its grid is finer once restarts no longer count against the first 30 s."""
    rules = [Rule("resume", {name: least}) for name, least in BURST.items()]
    rules.append(Rule(STOP, {"idleness": STOP_IDLENESS}))
    older = Rule("idle", {"age": FREE_AGE})
    yield Segment(REST, TRICKLE_RATE, TRICKLE_RATE, 2000, [REST], [*rules, older])
    yield Segment("idle", TRICKLE_RATE, TRICKLE_RATE, 1000, ["idle"], rules)
