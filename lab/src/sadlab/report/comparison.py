"""Every defense against attackers who retrain on it."""

import sys
from dataclasses import dataclass

from sadlab import figures
from sadlab.arena import Attacker
from sadlab.attacks import ATTACKS
from sadlab.catalogue import Contender
from sadlab.overhead import Overhead
from sadlab.own.attacks import Chosen
from sadlab.picks.attacks import PICKS
from sadlab.picks.recorded import retrain
from sadlab.report.cost_plot import Point, cost_plot
from sadlab.report.page import NOTHING, Section, added, percent, table, with_interval
from sadlab.report.study import TITLES, Study
from sadlab.scoring import Result, strongest


@dataclass(frozen=True)
class Row:
    contender: Contender
    cost: Overhead
    results: dict[str, Result]
    # The cause, for each attacker that cannot read this defense.
    not_run: dict[str, str]
    open_world: Result | None

    @property
    def best(self) -> Result:
        return strongest(self.results.values())


def _attacks(study: Study, contender: Contender) -> list[Chosen]:
    if study.attacks:
        return list(study.attacks)
    usual = (study.preset.defenses or {}).get(contender.name) or contender.attacks
    return list(dict.fromkeys([*usual, *(ATTACKS if study.preset.every_attack else ())]))


def judge(study: Study, contender: Contender) -> Row:
    arena, budget = study.arena(contender.defense), study.preset.budget
    able, not_run = contender.sort_out(_attacks(study, contender), ATTACKS, arena.validation)
    results = {}
    for attack in able:
        results[str(attack)] = retrain(arena, attack, budget)
        _announce(contender.title + contender.mark, results[str(attack)])
    open_world = None
    if study.mixed is not None and (on_the_wire := [each for each in able if each != PICKS]):
        chosen = max(on_the_wire, key=lambda each: results[str(each)].validation.accuracy)
        attacker = study.in_open_world(Attacker(arena, chosen, budget))
        open_world = attacker.against(attacker.arena)
        _announce(f"{contender.title}{contender.mark}, open world", open_world)
    return Row(contender, arena.overhead, results, not_run, open_world)


def _announce(title: str, result: Result) -> None:
    figures = f"{result.accuracy:.1%} ({result.cpu_seconds:.0f} CPU s)"
    print(f"  {title}, {result.attack}: {figures}", file=sys.stderr)


def comparison(study: Study) -> Section:
    left_out = [each for each in study.rows if each.needs_times and study.closed.time is None]
    rows = [judge(study, each) for each in study.rows if each not in left_out]
    ran = {name: None for row in rows for name in row.results}
    attacks = [name for name in {**TITLES, **ran} if name in ran]
    header = ["Defense", "Bandwidth", "Time", "Accuracy", "Best attacker"]
    paragraphs = [
        "Each attacker trains on the defended training loads. Accuracy is the highest of theirs "
        "on the test loads, with a 95% Wilson interval. "
        f"Chance is {percent(1 / len(study.plain.sites))}. The last column has what a defense "
        "uses that a link does not know."
    ]
    if study.mixed is not None:
        header += ["Open world: precision", "Recall", "By"]
        paragraphs.append(
            "For the open world, the attacker that read the wire best on validation trains again "
            f"with {len(study.mixed) - len(study.closed):,} unmonitored loads added to the set. An "
            "alarm is right only if it names the right site, at the confidence that gave the "
            "best F1 on validation."
        )
    paragraphs += [
        table([*header, "Needs"], (_summary(row, len(header)) for row in rows)),
        "Closed-world accuracy of every attacker that was run:",
        table(
            ["Defense", *map(_title, attacks)],
            ([row.contender.title, *(_accuracy(row, name) for name in attacks)] for row in rows),
        ),
    ]
    if left_out:
        titles = "; ".join(each.title for each in left_out)
        paragraphs.append(f"Not run, because these loads have no times: {titles}.")
    if study.attacks:
        paragraphs += [
            f"Not run on {row.contender.title}: {'; '.join(row.not_run.values())}."
            for row in rows
            if row.not_run
        ]
    points = [
        Point(row.contender.title, row.cost, row.best, row.contender.mark)
        for row in rows
        if row.results
    ]
    plot = cost_plot(points) if points else None
    return Section("Accuracy and cost", paragraphs, plot, {"defenses": [*map(_figures, rows)]})


def _summary(row: Row, columns: int) -> list[str]:
    cells = [row.contender.title, added(row.cost.bandwidth), added(row.cost.time)]
    if row.results:
        cells += [with_interval(row.best), _title(row.best.attack)]
    if row.open_world:
        cells += [*map(percent, row.open_world.open_world), _title(row.open_world.attack)]
    return [*cells, *[NOTHING] * (columns - len(cells)), row.contender.needs.value or NOTHING]


def _figures(row: Row) -> figures.Figures:
    results, cost = list(row.results.values()), row.cost
    closed = figures.of_defense(row.contender, cost.bandwidth, cost.time, results, row.not_run)
    return {**closed, "open_world": row.open_world and figures.of_result(row.open_world)}


def _title(attack: str) -> str:
    return TITLES.get(attack, attack)


def _accuracy(row: Row, attack: str) -> str:
    return percent(row.results[attack].accuracy) if attack in row.results else NOTHING
