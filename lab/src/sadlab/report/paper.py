"""The experiments of the SAD paper's section 5.3. Success is one minus the attacker's accuracy."""

from dataclasses import dataclass

import numpy as np

from sadlab.arena import Arena, Attacker
from sadlab.catalogue import CONTENDERS
from sadlab.defenses import dfd
from sadlab.report import published_figures as published
from sadlab.report.page import NOTHING, Section, added, percent, table, with_interval
from sadlab.report.plots import panels
from sadlab.report.study import TITLES, Study
from sadlab.traces import Traces, offsets_of

SUCCESS = "Defense success"
BANDWIDTH = "Bandwidth overhead"


def success(attacker: Attacker, arena: Arena) -> float:
    return 1 - attacker.against(arena).accuracy


@dataclass(frozen=True)
class FirstCells:
    count: int

    def __call__(self, traces: Traces, seed: int) -> Traces:
        position = np.arange(len(traces.direction)) - np.repeat(traces.offsets[:-1], traces.lengths)
        offsets = offsets_of(traces.lengths.clip(max=self.count))
        return Traces(traces.direction[position < self.count], None, offsets, traces.label)


def input_length(study: Study) -> Section:
    lengths, rows = study.preset.input_lengths, []
    for attack in study.preset.networks:
        budget = study.preset.budget
        cut = [Attacker(study.arena(FirstCells(length)), attack, budget) for length in lengths]
        for world, paper in zip(study.worlds, published.ACCURACY[attack], strict=False):
            attackers = cut if world == "closed" else [study.in_open_world(each) for each in cut]
            attackers = [*attackers, study.unaware(attack, world)]
            accuracies = [percent(each.against(each.arena).accuracy) for each in attackers]
            rows.append([f"{TITLES[attack]}, {world} world", *accuracies, paper])
    header = ["Attack", *(f"{length:,} cells" for length in lengths), "Whole load", "Paper's best"]
    method = "Accuracy on undefended loads, each network trained on that many leading cells."
    return Section("Accuracy by input length (5.3.1)", [method, table(header, rows)])


def success_by_overhead(study: Study) -> Section:
    overheads, rows = study.preset.overheads, []
    figure, row = panels([f"{world.title()} world" for world in study.worlds], BANDWIDTH, SUCCESS)
    for world, axes in zip(study.worlds, row, strict=True):
        for attack in study.preset.networks:
            victim = study.unaware(attack, world)
            rates = [study.best_rates(attack, overhead) for overhead in overheads]
            shares = [success(victim, study.sad(victim, *pair)) for pair in rates]
            axes.plot(overheads, shares, marker="o", label=TITLES[attack])
            cells = [
                f"{percent(share)} ({rate:g} x {head:.2g})"
                for share, (rate, head) in zip(shares, rates, strict=True)
            ]
            rows.append([f"{TITLES[attack]}, {world} world", *cells])
    row[0].plot([0.3, 0.4], [0.9, 0.96], "k*", markersize=10, label="Paper")
    row[0].legend(loc="lower right")
    rows.append(["Paper, closed world", *(published.SUCCESS.get(o, NOTHING) for o in overheads)])
    method = (
        "The paper's offline form, trained against the attack that it then meets. In brackets are "
        "the injection and head rate that did best on closed-world validation loads. In the open "
        "world the attacker also has an unmonitored class; success counts monitored loads."
    )
    header = ["Attack", *map(added, overheads)]
    return Section("Defense success by overhead (5.3.2)", [method, table(header, rows)], figure)


def rate_grid(study: Study) -> Section:
    victim, grid, rows = study.unaware("df"), study.preset.grid, []
    for head in grid:
        cells = []
        for rate in grid:
            ours = success(victim, study.sad(victim, rate, head))
            paper = published.GRID[head][round(10 * rate) - 1]
            cells.append(f"{ours:.0%}" + ("" if paper is None else f" ({paper}%)"))
        rows.append([f"Head rate {head:g}", *cells])
    method = (
        "Success against DF, with the paper's figure in brackets. Overhead is the product of the "
        "two rates. Each injection rate has one set of submodels, trained at a head rate of 1."
    )
    header = ["Injection rate", *(f"{rate:g}" for rate in grid)]
    return Section("Injection rate and head rate (Table 3)", [method, table(header, rows)])


def against_dfd(study: Study) -> Section:
    figure, row = panels([f"{world.title()} world" for world in study.worlds], BANDWIDTH, SUCCESS)
    overheads, rows = study.preset.overheads, []
    for world, axes in zip(study.worlds, row, strict=True):
        victim = study.unaware("df", world)
        arenas = (study.sad(victim, *study.best_rates("df", each)) for each in overheads)
        axes.plot(overheads, [success(victim, arena) for arena in arenas], marker="o", label="SAD")
    for label, up in (("DFD, client switch", False), ("DFD, both switches", True)):
        points = []
        for rate in sorted({*overheads, 1.0}):
            arena = study.arena(dfd(rate, up=up))
            shares = [success(study.unaware("df", world), arena) for world in study.worlds]
            points.append([arena.overhead.bandwidth, *shares])
            rows.append([label, f"{rate:g}", added(points[-1][0]), *map(percent, shares)])
        bandwidths, *by_world = zip(*points, strict=True)
        for axes, curve in zip(row, by_world, strict=True):
            axes.plot(bandwidths, curve, "--", marker="s", label=label)
    row[0].legend(loc="lower right")
    method = (
        "Success against a DF that has seen only undefended loads. The paper used DFD's client "
        "switch, which in its authors' code adds downstream dummies. It gives no figure but its "
        "plot, where SAD leads at every overhead."
    )
    header = ["Defense", "Rate", "Bandwidth", *(f"{world.title()} world" for world in study.worlds)]
    return Section("Compared with DFD (5.3.4)", [method, table(header, rows)], figure)


def adversarial_training(study: Study) -> Section:
    victim, budget, overheads = study.unaware("df"), study.preset.budget, study.preset.overheads
    figure, (axes,) = panels(["DF retrained on SAD"], "The defender's overhead", "Accuracy")
    rows = []
    for trained_at in study.preset.retrained_overheads:
        attacker = Attacker(study.sad(victim, trained_at), "df", budget)
        accuracies = [attacker.against(study.sad(victim, each)).accuracy for each in overheads]
        axes.plot(overheads, accuracies, marker="o", label=f"Trained at {added(trained_at)}")
        rows.append([f"Trained at {added(trained_at)}", *map(percent, accuracies)])
    axes.legend(loc="lower left")
    others = []
    for name, paper in published.RETRAINED.items():
        contender = CONTENDERS[name]
        if study.closed.time is not None or not contender.needs_times:
            arena = study.arena(contender.defense)
            ours = [added(arena.overhead.bandwidth), with_interval(arena.retrain("df", budget))]
            others.append([contender.title + contender.mark, *ours, *paper])
    paragraphs = [
        "Accuracy of a DF that trains on SAD's output at one overhead and meets another (head rate "
        "1). The paper finds over 90% where the two match, and less the further apart they are.",
        table(["Tested at", *map(added, overheads)], rows),
        table(["Defense", "Bandwidth", "Retrained DF", "Paper: bandwidth", "Paper: DF"], others),
    ]
    return Section("Adversarial training (5.3.5)", paragraphs, figure)


def black_box(study: Study) -> Section:
    networks, overheads, rows = study.preset.networks, study.preset.overheads, []
    figure, row = panels([f"Against {TITLES[name]}" for name in networks], BANDWIDTH, SUCCESS)
    for source in networks:
        victim = study.unaware(source)
        arenas = [study.sad(victim, *study.best_rates(source, each)) for each in overheads]
        for target, axes in zip(networks, row, strict=True):
            shares = [success(study.unaware(target), arena) for arena in arenas]
            style = ":" if source == target else "-"
            axes.plot(overheads, shares, style, marker="o", label=f"Trained on {TITLES[source]}")
            if source != target:
                rows.append([f"{TITLES[source]}, then {TITLES[target]}", *map(percent, shares)])
    row[0].legend(loc="lower right")
    method = (
        "Success when SAD is trained against one network and then meets another. Dotted lines are "
        "the white-box results. The paper gives only a plot, with little between the two."
    )
    header = ["Networks", *map(added, overheads)]
    return Section("Black-box transfer (5.3.6)", [method, table(header, rows)], figure)
