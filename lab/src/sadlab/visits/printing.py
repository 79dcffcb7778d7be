"""The lines that `sad-lab evaluate` prints."""

from collections.abc import Iterator, Sequence
from math import log2

from sadlab.attacks.base import targets_of
from sadlab.scoring import Result, log_loss
from sadlab.visits.arena import VisitArena
from sadlab.visits.repeats import Repeated, on_repeats
from sadlab.visits.sizes import by_size
from sadlab.visits.visiting import Price
from sadlab.visits.world import TOUR_PERIOD


def cost_lines(arena: VisitArena) -> Iterator[str]:
    price, costs = arena.test.price, arena.test.costs
    if price.time is None or price.added_seconds is None:
        yield f"Data {price.data:+.1%}; this defense gives no times"
        return
    median, p90, _ = price.added_seconds
    added = f"{median:.1f} s added at the median, {p90:.1f} s at the 90th percentile"
    yield f"Time {price.time:+.1%}: {added}"
    yield f"Data {price.data:+.1%}"
    if arena.world.is_tour:
        hours = len(arena.test.traces) * TOUR_PERIOD / 3600
        plain, ours = (each.sum() / 1e6 / hours for each in (costs.plain_bytes, costs.bytes))
        yield f"MB an hour: {plain:.0f} undefended, {ours:.0f} defended"


def accuracy(result: Result | Repeated) -> str:
    low, high = result.interval
    return f"{result.accuracy:.1%} ({low:.1%} to {high:.1%})"


def headline(results: Sequence[Result | Repeated]) -> str:
    """The highest on the test visits, so that it is never below an attacker that ran."""
    best = max(results, key=lambda result: result.accuracy)
    return f"{accuracy(best)}, by {best.attack}, the highest of all that ran"


def leak_lines(arena: VisitArena, results: Sequence[Result]) -> Iterator[str]:
    leak, whole = arena.leak(), log2(len(arena.sites))
    visits = arena.table_visits * len(arena.sites)
    yield f"{leak.paths:,} paths in {visits:,} visits; the table names {leak.accuracy:.1%} of those"

    def loss(result: Result, on_test: bool) -> float:
        guesses = result.test if on_test else result.validation
        assert guesses.scores is not None
        return log_loss(guesses.scores, targets_of(guesses.labels, arena.sites))

    # No attacker can be less surprised by the site than one who knows the true chances.
    least = max(0.0, whole - loss(min(results, key=lambda result: loss(result, False)), True))
    yield f"A path tells {least:.2f} (held out) to {leak.bits:.2f} (plug-in) of {whole:.2f} bits"


def repeats_line(arena: VisitArena, results: Sequence[Result], visits: int) -> str:
    repeated = [on_repeats(result, len(arena.sites), visits) for result in results]
    return f"With {visits} visits to one site: {headline(repeated)}"


def size_lines(arena: VisitArena, results: Sequence[Result]) -> Iterator[str]:
    best = max(results, key=lambda result: result.accuracy)
    yield f"By page size, with the recall of {best.attack}:"
    yield _row("MB", "Data", "Time", "Median s", "90th s", "Recall")
    for group in by_size(arena.test.costs, best.test):
        megabytes = f"{group.least / 1e6:.2f}-{group.most / 1e6:.2f}"
        yield _row(megabytes, *_cells(group.price), f"{group.recall:.1%}")


def _cells(price: Price) -> list[str]:
    if price.time is None or price.added_seconds is None:
        return [f"{price.data:+.0%}", "-", "-", "-"]
    median, p90, _ = price.added_seconds
    return [f"{price.data:+.0%}", f"{price.time:+.0%}", f"{median:.1f}", f"{p90:.1f}"]


def _row(first: str, *others: str) -> str:
    return f"  {first:<12}" + "".join(f"{cell:>10}" for cell in others)
