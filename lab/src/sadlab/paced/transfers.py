"""The part of every menu that follows downloads, uploads and streams. Rules alone steer it."""

from collections.abc import Iterator
from dataclasses import dataclass

from sadlab.paced.menu import Rule, Segment

REST = "rest"
BOTH = "both 2500"
# Until this age a transfer only speeds up or ends, so that its first 30 s have few paths.
FREE_AGE = 30
# A rate is raised when this share of its frames is real, and lowered under the second.
FULL, SPARE = 0.85, 0.4
# Frames that wait against the stream, which no page and no acknowledgements pile up.
CROSS_TRAFFIC = 250
HOLD_MS = 4000


@dataclass(frozen=True)
class Ladder:
    """Rates for a transfer in one direction."""

    way: str
    back: str
    # An ended transfer falls to the third, which carries a 2 Mbit/s player.
    rates: tuple[int, ...]
    # The rates that a beginning transfer passes, in short steps.
    climb: tuple[int, ...]
    least_back: int

    def at(self, rate: int) -> str:
        return f"{self.way} {rate}"

    @property
    def floor(self) -> str:
        return self.at(self.rates[2])

    @property
    def first_step(self) -> str:
        return self._step(self.climb[0])

    def segments(self) -> Iterator[Segment]:
        for rate, following in zip(self.climb, [*self.climb[1:], None], strict=True):
            faster = self._step(following) if following else self.at(self.rates[-1])
            rules = [Rule(faster, {f"{self.way}_use": FULL})]
            yield self._segment(self._step(rate), rate, 500, self.at(rate), rules)
        for rung in range(len(self.rates)):
            yield from self._hold(rung)

    def _step(self, rate: int) -> str:
        return f"{self.way} to {rate}"

    def _hold(self, rung: int) -> Iterator[Segment]:
        """A fast rate is held in parts, since it is dear to keep after the transfer's end."""
        rate, use = self.rates[rung], f"{self.way}_use"
        parts = 1 if rate < 3000 else 2 if rate < 8000 else 4
        ended = Rule(self.floor if rung > 2 else REST, {"idleness": 3 if parts == 1 else 0.5})
        moves = [Rule(BOTH, {"age": FREE_AGE, f"{self.back}_queue": CROSS_TRAFFIC})]
        if rung + 1 < len(self.rates):
            moves.append(Rule(self.at(self.rates[rung + 1]), {use: FULL}))
        if rung > 0:
            slower = self.at(self.rates[rung - 1])
            moves.append(Rule(slower, {"age": FREE_AGE}, {use: SPARE if rung > 2 else 0.25}))
        else:
            moves.append(Rule(REST, {"age": FREE_AGE}, {"down_real": 20, "up_real": 20}))
        names = [self.at(rate), *(f"{self.at(rate)}, {part}" for part in range(2, parts + 1))]
        for name, following in zip(names, [*names[1:], names[0]], strict=True):
            rules = [ended, *moves] if following == names[0] else [ended]
            yield self._segment(name, rate, HOLD_MS // parts, following, rules)

    def _segment(self, name: str, rate: int, ms: int, then: str, rules: list[Rule]) -> Segment:
        rates = {self.way: rate, self.back: max(self.least_back, rate // 22)}
        return Segment(name, rates["down"], rates["up"], ms, [then], rules)


_RATES = (120, 300, 800, 1300, 2100, 3400, 5500, 8500, 12_500, 18_000, 25_000)
DOWNLOAD = Ladder("down", "up", _RATES, (2100, 5500, 12_500), 50)
UPLOAD = Ladder("up", "down", _RATES, (800, 2100, 5500, 12_500), 100)


def transfers() -> list[Segment]:
    return [*DOWNLOAD.segments(), *UPLOAD.segments(), *_both_ways()]


def _both_ways() -> Iterator[Segment]:
    fast = "both 10000"
    one_way = [
        Rule(DOWNLOAD.at(2100), {"age": FREE_AGE}, {"up_real": 800}),
        Rule(UPLOAD.at(2100), {"age": FREE_AGE}, {"down_real": 800}),
    ]
    ended = Rule(DOWNLOAD.floor, {"idleness": 0.5})
    full = [Rule(fast, {"age": FREE_AGE, use: FULL}) for use in ("down_use", "up_use")]
    yield Segment(BOTH, 2500, 2500, HOLD_MS, [BOTH], [ended, *one_way, *full])
    spare = Rule(BOTH, at_most={"down_use": 0.2, "up_use": 0.2})
    yield Segment(fast, 10_000, 10_000, HOLD_MS, [fast], [ended, *one_way, spare])
