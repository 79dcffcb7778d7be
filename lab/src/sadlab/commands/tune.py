"""`sad-lab tune`: a rival's least leaky setting at the costs of each of our levels."""

import argparse
from pathlib import Path

import numpy as np

from sadlab.catalogue import find_rival
from sadlab.commands.options import add_cache, add_pages, between
from sadlab.defenses.tuned import LEVELS, add_tuned, as_name
from sadlab.engine import Engine
from sadlab.tuning.search import Search
from sadlab.tuning.trials import Trials, log_costs
from sadlab.visits.world import USUAL_SITES, Conditions, World, read_pages, without_worlds

STEPS_A_KNOB = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_pages(parser)
    add = parser.add_argument
    add(
        "--defense",
        action="append",
        required=True,
        metavar="NAME",
        help="a rival with parameters, or your own Rival as MODULE:NAME; may be repeated",
    )
    add("--level", choices=LEVELS, action="append", help="may be repeated (default: all)")
    add(
        "--leave-out",
        type=between(0, 1000),
        default=2,
        metavar="WORLDS",
        help="skip so many worlds of sites; the first is the one that `compare` takes (default: 2)",
    )
    add(
        "--steps",
        type=between(1, 100_000),
        help=f"settings to try for each level (default: {STEPS_A_KNOB} for each parameter)",
    )
    add("--seed", type=between(0, 2**64 - 1), default=0, help="another searches otherwise")
    add("--out", type=Path, help="a JSON file to which the settings are added")
    add_cache(parser)


def run(args: argparse.Namespace) -> None:
    rivals, sites = {name: find_rival(name) for name in args.defense}, args.sites or USUAL_SITES
    pages = read_pages(args.pages, sites * (args.leave_out + 1))
    pages = without_worlds(pages, args.leave_out, sites, args.year).choose(sites, args.year)
    world = World.of(pages, Conditions(), args.cache)
    # Most rivals start near the default's costs, and the other levels are reached from there.
    levels = sorted(set(args.level or LEVELS), key=lambda level: (level != "standard", level))
    budgets = {level: log_costs(world, Engine("paced", level)) for level in levels}
    for name, rival in rivals.items():
        search = Search(Trials(world, rival, args.cache), args.seed)
        settings = search.best(budgets, args.steps or STEPS_A_KNOB * len(rival.knobs))
        print(f"{name}: priced {len(search.tried)} settings, and attacked {len(search.leaks)}")
        for level, setting in settings.items():
            (data, time), ours = np.expm1([search.trials.costs(setting), budgets[level]])
            print(
                f"  data {data:+.0%} and time {time:+.0%}, beside {level}'s {ours[0]:+.0%} and "
                f"{ours[1]:+.0%}: --defense {as_name(name, setting)}",
                flush=True,
            )
        if args.out:
            add_tuned(args.out, name, settings)
