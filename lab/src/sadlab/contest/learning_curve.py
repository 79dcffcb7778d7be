"""Accuracy against the visits that an attacker trained on, under the exact table's ceiling."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from sadlab.attacks.network import Ensemble, Network
from sadlab.catalogue import Contender
from sadlab.contest.field import Field
from sadlab.errors import LabError
from sadlab.own.attacks import Chosen
from sadlab.picks.attacks import PICKS_ATTACKS
from sadlab.report.page import NOTHING, Section, percent, table, with_interval
from sadlab.report.plots import style
from sadlab.scoring import Result
from sadlab.traces import Traces
from sadlab.visits.arena import VISIT_ATTACKS, VisitArena
from sadlab.visits.captured import CapturedArena

ATTACKS = ("table", "picks", "outline", "rf", "laserbeak")
STEPS = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)
# An attacker has stopped improving when two steps in a row gain less on validation.
LEAST_GAIN = 0.003
# With fewer visits a site, a network has taken so few steps that its curve may have yet to rise.
FEWEST_TO_STOP = 1000
# Visits a site in one epoch of a network.
EPOCH = 100
CAPTURED = ", on captured packets"

# By the visits to each site.
Curve = dict[int, Result]


def learning_curve(field: Field, most_visits: int, captured: Traces | None) -> Section:
    if len(field.contenders) > 1 or not field.contenders[0].has_picks:
        raise LabError("the learning curve is for one level of paced")
    (contender,) = field.contenders
    arena, attacks = field.arena(contender), field.attacks or ATTACKS
    curves = {str(each): _curve(field, contender, arena, each, most_visits) for each in attacks}
    ceiling = arena.leak().accuracy
    method = (
        f"Against {contender.title}, with {field.test_visits} test visits a site. No training "
        "visit is used twice. An attacker stops at `--most-visits` or `--table-visits`, or, from "
        f"{FEWEST_TO_STOP:,} a site, once two steps in a row gain under {100 * LEAST_GAIN:.1f} "
        f"points on validation. The ceiling, {percent(ceiling)}, is "
        f"what the table names of its own {field.table_visits:,} training visits a site. That "
        "overstates what any attacker can learn from the path."
    )
    if captured is not None:
        on_wire = [each for each in attacks if each not in PICKS_ATTACKS]
        real = CapturedArena(arena, captured)
        curves |= {f"{each}{CAPTURED}": _on_captured(field, real, each) for each in on_wire}
        method += (
            f" The {len(captured):,} captured visits are split as traces are, with "
            f"{len(real.test.traces):,} for the test, and networks meet them again each epoch."
        )
    header = ["Attacker", "Visits a site", "Highest accuracy", "Last gain on validation"]
    rows = ([name, *_cells(curve)] for name, curve in curves.items())
    over = [
        name
        for name, curve in curves.items()
        if any(result.interval[0] > ceiling for result in curve.values())
    ]
    verdict = f"Over the ceiling by more than its interval: {'; '.join(over) or 'no attacker'}."
    exact = {
        name: {n: each.accuracy for n, each in curve.items()} for name, curve in curves.items()
    }
    return Section(
        "More visits for the attacker",
        [method, table(header, rows), verdict],
        _plot(curves, ceiling),
        {"ceiling": ceiling, "curves": exact, "over_the_ceiling": over},
    )


def _curve(
    field: Field, contender: Contender, arena: VisitArena, attack: Chosen, most: int
) -> Curve:
    curve: Curve = {}
    is_network = isinstance(VISIT_ATTACKS.get(str(attack)), Network | Ensemble)
    for visits in _up_to(field.table_visits if attack in PICKS_ATTACKS else most):
        epochs = -(-visits // EPOCH) if is_network else 1
        budget = replace(field.budget, epochs=epochs) if is_network else field.budget
        sized = arena.with_visits(visits // epochs, table_visits=visits)
        curve[visits] = replace(field, budget=budget).retrain(contender, sized, attack)
        if visits >= FEWEST_TO_STOP and max(_gains(curve)[-2:]) < LEAST_GAIN:
            break
    return curve


def _on_captured(field: Field, arena: CapturedArena, attack: Chosen) -> Curve:
    return {n: arena.with_visits(n).retrain(attack, field.budget) for n in _up_to(arena.visits)}


def _up_to(most: int) -> list[int]:
    return [*(step for step in STEPS if 2 * step <= most), most]


def _gains(curve: Curve) -> list[float]:
    return [b.validation.accuracy - a.validation.accuracy for a, b in pairwise(curve.values())]


def _cells(curve: Curve) -> Iterator[str]:
    yield f"{max(curve):,}"
    yield with_interval(max(curve.values(), key=lambda result: result.accuracy))
    yield f"{100 * _gains(curve)[-1]:+z.1f}" if len(curve) > 1 else NOTHING


def _plot(curves: Mapping[str, Curve], ceiling: float) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    attacks = [name for name in curves if not name.endswith(CAPTURED)]
    for name, curve in curves.items():
        attack = name.removesuffix(CAPTURED)
        look = "o-" if name == attack else "s--"
        accuracies = [each.accuracy for each in curve.values()]
        axes.plot([*curve], accuracies, look, color=f"C{attacks.index(attack)}", label=name)
    axes.axhline(ceiling, color="black", label="the table's ceiling")
    style(axes, xscale="log", xlabel="Training visits a site", ylabel="Accuracy", ylim=(0, None))
    axes.xaxis.set_major_formatter(ScalarFormatter())
    figure.legend(loc="outside right center", frameon=False)
    return figure
