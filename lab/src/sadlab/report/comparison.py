"""Every defense against attackers who retrain on it."""

import sys
from dataclasses import dataclass

from matplotlib.figure import Figure

from sadlab.arena import Attacker
from sadlab.attacks import ATTACKS
from sadlab.catalogue import CONTENDERS, Contender
from sadlab.overhead import Overhead
from sadlab.report.page import NOTHING, Section, added, percent, table, with_interval
from sadlab.report.plots import panels
from sadlab.report.study import TITLES, Study
from sadlab.scoring import OpenWorld, Result, strongest


@dataclass(frozen=True)
class Row:
    contender: Contender
    cost: Overhead
    results: dict[str, Result]
    best: Result
    open_world: OpenWorld | None


def judge(study: Study, contender: Contender) -> Row:
    arena, budget = study.arena(contender.defense), study.preset.budget
    attackers, results = {}, {}
    for name in ATTACKS if study.preset.every_attack else contender.attacks:
        if arena.validation.time is not None or not ATTACKS[name].needs_times:
            attackers[name] = Attacker(arena, name, budget)
            results[name] = result = attackers[name].against(arena)
            progress = f"{contender.title}, {name}: {result.accuracy:.1%}"
            print(f"  {progress} ({result.cpu_seconds:.0f} CPU s)", file=sys.stderr)
    best, open_world = strongest(list(results.values())), None
    if study.mixed is not None:
        attacker = study.in_open_world(attackers[best.attack])
        open_world = attacker.against(attacker.arena).open_world
    return Row(contender, arena.overhead, results, best, open_world)


def comparison(study: Study) -> Section:
    chosen = [CONTENDERS[name] for name in study.preset.defenses or CONTENDERS]
    left_out = [each for each in chosen if each.needs_times and study.closed.time is None]
    rows = [judge(study, each) for each in chosen if each not in left_out]
    attacks = [name for name in TITLES if any(name in row.results for row in rows)]
    paragraphs = [
        "Each attacker trains on the defended training loads. The best one is chosen on the "
        "validation loads, and its figure is from the test loads, with a 95% Wilson interval. It "
        "then trains again with unmonitored loads; precision and recall count an alarm as right "
        "only if it names the right site, at the confidence that gave the best F1 on validation.",
        table(
            ["Defense", "Bandwidth", "Time", "Accuracy", "Best attacker", "Precision", "Recall"],
            map(_summary, rows),
        ),
        "Closed-world accuracy of every attacker that was run:",
        table(
            ["Defense", *(TITLES[name] for name in attacks)],
            ([row.contender.title, *(_accuracy(row, name) for name in attacks)] for row in rows),
        ),
    ]
    if left_out:
        titles = "; ".join(each.title for each in left_out)
        paragraphs.append(f"Not run, because these loads have no times: {titles}.")
    return Section("Accuracy and cost", paragraphs, _plot(rows))


def _summary(row: Row) -> list[str]:
    return [
        row.contender.title,
        added(row.cost.bandwidth),
        added(row.cost.time),
        with_interval(row.best),
        TITLES[row.best.attack],
        *(map(percent, row.open_world) if row.open_world else [NOTHING, NOTHING]),
    ]


def _accuracy(row: Row, attack: str) -> str:
    return percent(row.results[attack].accuracy) if attack in row.results else NOTHING


def _plot(rows: list[Row]) -> Figure:
    figure, (by_bandwidth, by_time) = panels(["", ""], "", "Best retrained attacker's accuracy")
    figure.set_size_inches(11, 4.6)
    by_bandwidth.set_xlabel("Bandwidth overhead")
    by_time.set_xlabel("Time overhead")
    families: dict[str, list[Row]] = {}
    for row in rows:
        families.setdefault(row.contender.title.split(",")[0].replace("`", ""), []).append(row)
    for index, (family, members) in enumerate(families.items()):
        ours = family == "paced"
        for axes, costs in (
            (by_bandwidth, [row.cost.bandwidth for row in members]),
            (by_time, [row.cost.time for row in members]),
        ):
            if None in costs:
                continue
            axes.plot(
                [cost or 0.0 for cost in costs],
                [row.best.accuracy for row in members],
                marker="*" if ours else "osD^v<>PXph"[index % 11],
                markersize=12 if ours else 6,
                color="black" if ours else f"C{index}",
                linewidth=1 if len(members) > 1 else 0,
                label=family if axes is by_bandwidth else None,
            )
    figure.legend(loc="outside right upper", frameon=False)
    return figure
