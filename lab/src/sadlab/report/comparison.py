"""Every defense against attackers who retrain on it."""

import sys
from dataclasses import dataclass

from sadlab.arena import Attacker
from sadlab.attacks import ATTACKS
from sadlab.catalogue import CONTENDERS, Contender, retrain
from sadlab.overhead import Overhead
from sadlab.picks.attacks import PICKS
from sadlab.report.cost_plot import Point, cost_plot
from sadlab.report.page import NOTHING, Section, added, percent, table, with_interval
from sadlab.report.study import TITLES, Study
from sadlab.scoring import Result, strongest


@dataclass(frozen=True)
class Row:
    title: str
    cost: Overhead
    results: dict[str, Result]
    open_world: Result | None

    @property
    def best(self) -> Result:
        return strongest(list(self.results.values()))


def judge(study: Study, contender: Contender) -> Row:
    arena, budget = study.arena(contender.defense), study.preset.budget
    names = [*contender.attacks, *(ATTACKS if study.preset.every_attack else ())]
    if arena.validation.time is None:
        names = [name for name in names if not ATTACKS[name].needs_times]
    results = {}
    for name in dict.fromkeys(names):
        results[name] = retrain(arena, name, budget)
        _announce(contender.title, results[name])
    open_world = None
    if study.mixed is not None:
        on_the_wire = strongest([result for name, result in results.items() if name != PICKS])
        attacker = study.in_open_world(Attacker(arena, on_the_wire.attack, budget))
        open_world = attacker.against(attacker.arena)
        _announce(f"{contender.title}, open world", open_world)
    return Row(contender.title, arena.overhead, results, open_world)


def _announce(title: str, result: Result) -> None:
    figures = f"{result.accuracy:.1%} ({result.cpu_seconds:.0f} CPU s)"
    print(f"  {title}, {result.attack}: {figures}", file=sys.stderr)


def comparison(study: Study) -> Section:
    chosen = [CONTENDERS[name] for name in study.preset.defenses or CONTENDERS]
    left_out = [each for each in chosen if each.needs_times and study.closed.time is None]
    rows = [judge(study, each) for each in chosen if each not in left_out]
    attacks = [name for name in TITLES if any(name in row.results for row in rows)]
    header = ["Defense", "Bandwidth", "Time", "Accuracy", "Best attacker"]
    paragraphs = [
        "Each attacker trains on the defended training loads. The best one is chosen on the "
        "validation loads, and its figure is from the test loads, with a 95% Wilson interval. "
        f"Chance is {percent(1 / len(study.plain.sites))}."
    ]
    if study.mixed is not None:
        header += ["Open world: precision", "Recall", "By"]
        paragraphs.append(
            "For the open world, the best attacker that reads the wire trains again with "
            f"{len(study.mixed) - len(study.closed):,} unmonitored loads added to the set. An "
            "alarm is right only if it names the right site, at the confidence that gave the "
            "best F1 on validation."
        )
    paragraphs += [
        table(header, map(_summary, rows)),
        "Closed-world accuracy of every attacker that was run:",
        table(
            ["Defense", *(TITLES[name] for name in attacks)],
            ([row.title, *(_accuracy(row, name) for name in attacks)] for row in rows),
        ),
    ]
    if left_out:
        titles = "; ".join(each.title for each in left_out)
        paragraphs.append(f"Not run, because these loads have no times: {titles}.")
    points = [Point(row.title, row.cost, row.best) for row in rows]
    return Section("Accuracy and cost", paragraphs, cost_plot(points) if points else None)


def _summary(row: Row) -> list[str]:
    cost = [added(row.cost.bandwidth), added(row.cost.time)]
    cells = [row.title, *cost, with_interval(row.best), TITLES[row.best.attack]]
    if row.open_world:
        cells += [*map(percent, row.open_world.open_world), TITLES[row.open_world.attack]]
    return cells


def _accuracy(row: Row, attack: str) -> str:
    return percent(row.results[attack].accuracy) if attack in row.results else NOTHING
