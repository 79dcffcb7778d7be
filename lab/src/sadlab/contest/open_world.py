"""What an alarm is worth when few of the visits are to watched sites."""

from collections.abc import Iterator

from sadlab.catalogue import Contender
from sadlab.contest.field import Field
from sadlab.report.page import Section, percent, table
from sadlab.visits.open_world import OpenArena, alarms
from sadlab.visits.world import World

ONE_IN = (100, 1000)


def open_world(field: Field, others: World) -> Section:
    header = ["Defense"]
    for odds in ONE_IN:
        header += [f"1 in {odds:,}: precision", "Recall", "False alarms", "By"]
    method = (
        f"{len(field.world.pages)} watched sites, with {field.test_visits} test visits each, and "
        f"about as many in all to {len(others.pages):,} other sites, of any year. The attacker has "
        "trained on other visits to those same sites, which favours it. The base rate is the share "
        "of all visits that go to watched sites. An alarm is right if it names the right one. The "
        "attacker and its threshold have the best F1 on validation. Intervals cover the luck of "
        "the false alarms, which are counted among the visits to other sites."
    )
    rows = ([*_cells(field, each, others)] for each in field.contenders)
    return Section("The open world", [method, table(header, rows)])


def _cells(field: Field, contender: Contender, others: World) -> Iterator[str]:
    arena = OpenArena(field.arena(contender), others)
    results = [field.retrain(contender, arena, each) for each in field.attacks_on(contender, arena)]
    yield contender.title + contender.mark
    for odds in ONE_IN:
        attack, (precision, (low, high), recall, false) = alarms(results, 1 / odds)
        yield f"{percent(precision)} ({100 * low:.1f}-{100 * high:.1f})"
        yield from (percent(recall), f"{false:,}", f"`{attack}`")
