"""`sad-lab attack`: retrained attackers against one defense."""

import argparse

from sadlab.arena import Arena
from sadlab.attacks import ATTACKS
from sadlab.catalogue import CONTENDERS, retrain
from sadlab.commands.options import add_common, add_models, read_worlds, with_models
from sadlab.picks.attacks import PICKS
from sadlab.presets import PRESETS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common(parser)
    parser.add_argument(
        "--defense",
        choices=CONTENDERS,
        default="none",
        help="the default, none, also suits traces that were recorded under a defense",
    )
    parser.add_argument(
        "--attack", choices=[*ATTACKS, PICKS], action="append", help="may be repeated (default: df)"
    )
    add_models(parser)


def run(args: argparse.Namespace) -> None:
    closed, mixed = read_worlds(args)
    budget = PRESETS[args.preset].budget
    defense = with_models(CONTENDERS[args.defense].defense, args)
    arena = Arena(mixed or closed, defense, args.cache)
    cost = arena.overhead
    time = "" if cost.time is None else f", time {cost.time:+.0%}"
    print(
        f"{args.defense}: bandwidth {cost.bandwidth:+.0%}{time}, {len(arena.split.test)} test loads"
    )
    for attack in args.attack or ["df"]:
        result = retrain(arena, attack, budget)
        low, high = result.interval
        line = f"{attack} ({budget.size}): accuracy {result.accuracy:.1%} ({low:.1%} to {high:.1%})"
        if mixed:
            precision, recall = result.open_world
            line += f", precision {precision:.1%}, recall {recall:.1%}"
        print(line, flush=True)
