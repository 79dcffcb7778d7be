"""Accuracy against data and time: the table, the verdict and the plot."""

from collections.abc import Iterator, Sequence

from sadlab import figures
from sadlab.contest.field import CLOSE, CLOSER_ATTACK, EQUAL, MORE_VISITS, Field, Row, nearest_rival
from sadlab.overhead import Overhead
from sadlab.report.cost_plot import Point, cost_plot
from sadlab.report.page import NOTHING, Section, added, percent, table, with_interval
from sadlab.scoring import strongest


def costs(field: Field) -> Section:
    rows = field.rows
    closer = (
        f" Where they stay under {CLOSE:.0%}, `{CLOSER_ATTACK}` trains again on "
        f"{MORE_VISITS * field.visits}."
    )
    method = (
        f"{len(field.world.pages)} sites, with {field.test_visits} test visits each. Every defense "
        f"meets the same attackers who read the wire, with {field.visits} training visits a site."
        f"{'' if field.attacks else closer} Only ours also meets those who read its picks, with "
        f"{field.table_visits:,}. The plot has the highest of all, and intervals are 95%."
    )
    header = ["Defense", "Needs", "Data", "Time", "Accuracy from the wire", "By", "From picks"]
    paragraphs = [method, table(header, map(_cells, rows))]
    if ours := [row for row in rows if row.is_ours]:
        header = ["Ours", "Best live rival at its costs", "Ours over theirs", "From the wire alone"]
        paragraphs += [
            f"A rival is at our costs if neither its bytes nor its seconds pass ours by over "
            f"{EQUAL - 1:.0%}. One that needs only the site counts as live.",
            table([*header, "Better on all three"], ([*_verdict(row, rows)] for row in ours)),
        ]
    points = [
        Point(row.contender.title, Overhead(*row.price[:2]), row.best, row.contender.mark)
        for row in rows
    ]
    exact = [
        figures.of_defense(row.contender, *row.price[:2], [*row.on_wire, *row.on_picks], {})
        for row in rows
    ]
    return Section("Accuracy, data and time", paragraphs, cost_plot(points), {"defenses": exact})


def _cells(row: Row) -> list[str]:
    wire, picks = (strongest(each) if each else None for each in (row.on_wire, row.on_picks))
    return [
        row.contender.title,
        row.contender.needs.value or NOTHING,
        added(row.price.data),
        added(row.price.time),
        *([with_interval(wire), f"`{wire.attack}`"] if wire else [NOTHING] * 2),
        with_interval(picks) if picks else NOTHING,
    ]


def _verdict(ours: Row, rows: Sequence[Row]) -> Iterator[str]:
    yield ours.contender.title
    if rival := nearest_rival(ours, rows):
        theirs = rival.best.accuracy
        yield f"{rival.contender.title}: {percent(theirs)}"
        for results in ([ours.best], ours.on_wire):
            yield f"{strongest(results).accuracy / theirs:.2f}" if results and theirs else NOTHING
    else:
        yield from [NOTHING] * 3
    cheaper = (row for row in rows if row.is_live_rival and row.costs_at_most(ours))
    winners = [row.contender.title for row in cheaper if row.best.accuracy < ours.best.accuracy]
    yield "; ".join(winners) or "none"
