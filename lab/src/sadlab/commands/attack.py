"""`sad-lab attack`: retrained attackers against defenses, on recorded traces."""

import argparse
from collections.abc import Sequence

from sadlab import figures
from sadlab.arena import Arena
from sadlab.attacks import ATTACKS
from sadlab.attacks.base import Budget
from sadlab.catalogue import Contender, find_defenses
from sadlab.commands.options import add_common, add_contest, read_worlds
from sadlab.commands.output import output, require_an_attack
from sadlab.engine import find_binary
from sadlab.own.attacks import Chosen, find_attacks
from sadlab.picks.recorded import TRACE_ATTACKS, retrain
from sadlab.presets import PRESETS
from sadlab.scoring import accuracy, headline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common(parser)
    usual = "none, which also suits traces that were recorded under a defense"
    add_contest(parser, TRACE_ATTACKS, usual_defense=usual, usual_attacks="df")


def run(args: argparse.Namespace) -> None:
    with output(args) as document:
        contenders = find_defenses(args.defense or ["none"], args.models)
        attacks = find_attacks(args.attack or ["df"], TRACE_ATTACKS)
        closed, mixed = read_worlds(args)
        for each in contenders:
            if each.needs_times:
                closed.require_time(each.name)
            if each.engine:
                find_binary()
        budget, document["defenses"] = PRESETS[args.preset].budget, []
        for each in contenders:
            arena = Arena(mixed or closed, each.defense, args.cache, seed=args.seed)
            document["test_loads"] = len(arena.split.test)
            document["defenses"].append(_judge(arena, each, attacks, budget, mixed is not None))
        require_an_attack(document["defenses"])


def _judge(
    arena: Arena, contender: Contender, attacks: Sequence[Chosen], budget: Budget, is_open: bool
) -> figures.Figures:
    cost = arena.overhead
    time = "" if cost.time is None else f", time {cost.time:+.0%}"
    costs = f"bandwidth {cost.bandwidth:+.0%}{time}, {len(arena.split.test)} test loads"
    print(f"{contender.name}: {costs}{contender.mark}")
    able, not_run = contender.sort_out(attacks, ATTACKS, arena.validation)
    for name, cause in not_run.items():
        print(f"{name} is not run: {cause}")
    results = []
    for attack in able:
        results.append(result := retrain(arena, attack, budget))
        line = f"{attack} ({budget.size}): accuracy {accuracy(result)}"
        if is_open:
            precision, recall = result.open_world
            line += f", precision {precision:.1%}, recall {recall:.1%}"
        print(line, flush=True)
    if len(results) > 1:
        print(f"Accuracy {headline(results)}")
    return figures.of_defense(contender, cost.bandwidth, cost.time, results, not_run)
