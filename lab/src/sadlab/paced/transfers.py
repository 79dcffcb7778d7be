"""The part of every menu that follows downloads, uploads and streams. Rules alone steer it."""

from collections.abc import Iterator
from dataclasses import dataclass

from sadlab.paced.menu import Rule, Segment

TAIL, REST = "tail", "rest"
BOTH, TURN = "both 2500", "both 800"
# Some edges open only at this age, so that the first 30 s have few paths.
FREE_AGE = 30
# An ended transfer falls to the floor, which also carries a 2 Mbit/s player and most pages.
SLOW, FLOOR = (120, 300), 800
FAST = (1200, 1700, 2400, 3400, 4800, 6800, 9500, 13_000, 18_000, 25_000)
# A rate is raised when this share of its frames is real, and lowered under the second.
FULL, SPARE = 0.92, 0.58
# A fast rate is held for so many parts, and may end after each.
PARTS, PART_MS, SLOW_MS = 3, 2000, 4000
# A fading count holds the frames of about so many seconds.
NOW, LATELY = 0.3, 4
# Frames that wait against the stream, which no page and no acknowledgements pile up.
CROSS_TRAFFIC = 250
# So many wait when a transfer has turned round, even if tor's window is still small.
TURNED = 40
# The turn can be reached at any age. A shorter one would have too many paths.
TURN_MS = 6000
# Tor acknowledges every 31st cell, and the rest is room for requests.
BACK_SHARE = 22


@dataclass(frozen=True)
class Ladder:
    """Rates for a transfer in one direction."""

    way: str
    back: str
    least_back: int
    # How the names of its fading counts begin.
    counted: str
    # Where an ended transfer goes.
    afterwards: str

    def at(self, rate: int) -> str:
        return f"{self.way} {rate}"

    @property
    def floor(self) -> str:
        return self.at(FLOOR)

    @property
    def first_step(self) -> str:
        return f"{self.way} to 2400"

    def segments(self) -> Iterator[Segment]:
        """Two short steps find a new transfer's rate."""
        now, second = f"{self.counted}_now", f"{self.way} to 6800"
        rules = [Rule(second, {now: NOW * 1600})]
        yield self._segment(self.first_step, 2400, 750, self.at(2400), rules)
        rules = [Rule(self.at(13_000), {now: NOW * 3300})]
        yield self._segment(second, 6800, 1000, self.at(3400), rules)
        yield from self._slow()
        for slower, rate, faster in zip(
            [FLOOR, *FAST], FAST, [*FAST[2:], FAST[-1], None], strict=False
        ):
            yield from self._fast(slower, rate, faster)

    def _slow(self) -> Iterator[Segment]:
        use, old = f"{self.way}_use", {"age": FREE_AGE}
        lower = [REST, *map(self.at, SLOW)]
        for slower, rate in zip(lower, [*SLOW, FLOOR], strict=True):
            rules = [Rule(slower, {"idleness": 3}), self._crossed()]
            if rate < FLOOR:
                rules += [Rule(self.floor, {use: FULL}), self._turned(**old)]
            else:
                rules.append(self._turned())
                rules.append(Rule(self.first_step, {**old, use: FULL}))
                # A download can stall and go on. The bound has no room for the same upstream.
                rules += [Rule(self.at(FAST[1]), {use: FULL})] * (self.way == "down")
            spare = {use: 0.25 if rate > SLOW[0] else 0.04, f"{self.back}_use": 0.2}
            rules.append(Rule(slower, old, spare))
            yield self._segment(self.at(rate), rate, SLOW_MS, self.at(rate), rules)

    def _fast(self, slower: int, rate: int, faster: int | None) -> Iterator[Segment]:
        # A stream's bursts are a few seconds apart, and only a slow rate can wait for the next.
        ends = [Rule(self.afterwards, {"idleness": 0.5 if rate > 2000 else 3})]
        moves = [self._crossed()]
        # The bound has room for a turn after every part only where an end leads there too.
        (ends if self.afterwards == TURN else moves).append(self._turned())
        if faster:
            moves.append(Rule(self.at(faster), {f"{self.way}_use": FULL}))
        # The second bound spares a transfer that is still speeding up.
        spare = {f"{self.counted}_lately": round(SPARE * LATELY * rate), f"{self.way}_use": 0.65}
        moves.append(Rule(self.at(slower), at_most=spare))
        names = [self.at(rate), *(f"{self.at(rate)}, {part + 1}" for part in range(1, PARTS))]
        for name, following in zip(names, [*names[1:], names[0]], strict=True):
            rules = [*ends, *moves] if following == names[0] else ends
            yield self._segment(name, rate, PART_MS, following, rules)

    def _crossed(self) -> Rule:
        return Rule(BOTH, {"age": FREE_AGE, f"{self.back}_queue": CROSS_TRAFFIC})

    def _turned(self, **also: float) -> Rule:
        full = {f"{self.back}_use": FULL, f"{self.back}_queue": TURNED}
        return Rule(TURN, {**full, **also}, {f"{self.way}_use": SPARE})

    def _segment(self, name: str, rate: int, ms: int, then: str, rules: list[Rule]) -> Segment:
        rates = {self.way: rate, self.back: max(self.least_back, rate // BACK_SHARE)}
        return Segment(name, rates["down"], rates["up"], ms, [then], rules)


DOWNLOAD = Ladder("down", "up", 50, "down", f"down {FLOOR}")
# An upload is often answered with a page.
UPLOAD = Ladder("up", "down", 100, "requests", TURN)


def transfers() -> list[Segment]:
    return [*DOWNLOAD.segments(), *UPLOAD.segments(), _turn(), *_both_ways()]


def _turn() -> Segment:
    old = {"age": FREE_AGE}
    rules = [
        Rule(TAIL, {"idleness": 1.5}),
        Rule(DOWNLOAD.floor, old, {"up_use": 0.1}),
        Rule(UPLOAD.floor, old, {"down_use": 0.1}),
        Rule(BOTH, old),
    ]
    return Segment(TURN, FLOOR, FLOOR, TURN_MS, [TURN], rules)


def _both_ways() -> Iterator[Segment]:
    fast = "both 10000"
    one_way = [
        Rule(DOWNLOAD.floor, {"idleness": 0.5}),
        Rule(DOWNLOAD.first_step, at_most={"up_real": 800, "up_queue": 30}),
        Rule(UPLOAD.first_step, at_most={"down_real": 800, "down_queue": 30}),
    ]
    full = [Rule(fast, {use: FULL}) for use in ("down_use", "up_use")]
    yield Segment(BOTH, 2500, 2500, SLOW_MS, [BOTH], [*one_way, *full])
    spare = Rule(BOTH, at_most={"down_use": 0.2, "up_use": 0.2})
    yield Segment(fast, 10_000, 10_000, SLOW_MS, [fast], [*one_way, spare])
