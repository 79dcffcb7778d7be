"""What `sad-lab evaluate` prints of visits, as lines and as plain data."""

from collections.abc import Iterator, Sequence
from math import log2

from sadlab.attacks.base import targets_of
from sadlab.figures import Figures
from sadlab.scoring import Result, log_loss
from sadlab.visits.arena import VisitArena
from sadlab.visits.sizes import SizeGroup
from sadlab.visits.visiting import Price
from sadlab.visits.world import TOUR_PERIOD


def cost_lines(arena: VisitArena) -> Iterator[str]:
    price = arena.test.price
    if price.time is None or price.added_seconds is None:
        yield f"Data {price.data:+.1%}; this defense gives no times"
        return
    median, p90, _ = price.added_seconds
    added = f"{median:.1f} s added at the median, {p90:.1f} s at the 90th percentile"
    yield f"Time {price.time:+.1%}: {added}"
    yield f"Data {price.data:+.1%}"
    if arena.world.is_tour:
        plain, ours = megabytes_an_hour(arena).values()
        yield f"MB an hour: {plain:.0f} undefended, {ours:.0f} defended"


def megabytes_an_hour(arena: VisitArena) -> dict[str, float]:
    hours, costs = len(arena.test.traces) * TOUR_PERIOD / 3600, arena.test.costs
    sides = {"undefended": costs.plain_bytes, "defended": costs.bytes}
    return {side: float(each.sum()) / 1e6 / hours for side, each in sides.items()}


def of_price(price: Price) -> Figures:
    ranks = price.added_seconds
    added = ranks and dict(zip(("median", "p90", "most"), ranks, strict=True))
    return {"data": price.data, "time": price.time, "added_seconds": added}


def of_leak(arena: VisitArena, results: Sequence[Result]) -> Figures:
    def loss(result: Result) -> float:
        assert result.test.scores is not None
        return log_loss(result.test.scores, targets_of(result.test.labels, arena.sites))

    leak, whole = arena.leak(), log2(len(arena.sites))
    return {
        "paths": leak.paths,
        "visits": arena.table_visits * len(arena.sites),
        "table_accuracy": leak.accuracy,
        # No attacker can be less surprised by the site than one who knows the true chances.
        "held_out_bits": max(0.0, whole - min(map(loss, results))),
        "plug_in_bits": leak.bits,
        "site_bits": whole,
    }


def leak_lines(leak: Figures) -> Iterator[str]:
    for line in (
        "{paths:,} paths in {visits:,} visits; the table names {table_accuracy:.1%} of those",
        "A path tells {held_out_bits:.2f} (held out) to {plug_in_bits:.2f} (plug-in) "
        "of {site_bits:.2f} bits",
    ):
        yield line.format_map(leak)


def of_size(group: SizeGroup) -> Figures:
    return {"bytes": [group.least, group.most], **of_price(group.price), "recall": group.recall}


def size_lines(groups: Sequence[SizeGroup], attack: str) -> Iterator[str]:
    yield f"By page size, with the recall of {attack}:"
    yield _row("MB", "Data", "Time", "Median s", "90th s", "Recall")
    for group in groups:
        megabytes = f"{group.least / 1e6:.2f}-{group.most / 1e6:.2f}"
        yield _row(megabytes, *_cells(group.price), f"{group.recall:.1%}")


def _cells(price: Price) -> list[str]:
    if price.time is None or price.added_seconds is None:
        return [f"{price.data:+.0%}", "-", "-", "-"]
    median, p90, _ = price.added_seconds
    return [f"{price.data:+.0%}", f"{price.time:+.0%}", f"{median:.1f}", f"{p90:.1f}"]


def _row(first: str, *others: str) -> str:
    return f"  {first:<12}" + "".join(f"{cell:>10}" for cell in others)
