"""`sad-lab evaluate`: a defense's time, data and accuracy on a file of pages."""

import argparse
import re
from collections.abc import Callable
from dataclasses import replace

from sadlab.arena import cpu_seconds, undefended
from sadlab.catalogue import CONTENDERS
from sadlab.commands.options import add_effort, add_models, with_models
from sadlab.defenses import BASELINES, Baseline
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.picks.attacks import PICKS_ATTACKS
from sadlab.presets import PRESETS
from sadlab.visits import printing
from sadlab.visits.arena import CHEAP, TABLE_VISITS, VISIT_ATTACKS, VisitArena
from sadlab.visits.visiting import PageDefense
from sadlab.visits.world import Conditions, World, choose_sites

DEFENSES: dict[str, PageDefense] = {
    **{
        name: each.defense if isinstance(each.defense, Engine | Baseline) else None
        for name, each in CONTENDERS.items()
        if each.defense is undefended or isinstance(each.defense, Engine | Baseline)
    },
    **BASELINES,
}
SPREADS = {
    "circuit_delay": "seconds from the bridge to the server and back",
    "circuit_rate": "cells a second through the circuit's bottleneck",
    "think_scale": "one factor on all of a page's think times",
    "size_scale": "a factor on each image, media, xhr and document",
    "connect_wait": "seconds that a server takes to accept a connection",
    "server_wait": "seconds that it takes to begin a response",
}
BITS = {"kbit": 1e3, "mbit": 1e6, "gbit": 1e9, "kbyte": 2**13, "mbyte": 2**23, "gbyte": 2**33}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pages", nargs="+", help="HAR files, page graphs, folders of them, or the word generated")
    add("--defense", choices=DEFENSES, default="paced-standard", help="default: paced-standard")
    add_models(parser)
    add("--sites", type=_between(1, 100_000), help="one load each of so many (default: up to 100)")
    add(
        "--year",
        type=_between(0, 9999),
        action="append",
        default=[],
        help="take only loads of this year; if repeated, the years share the sites evenly",
    )
    count = _between(1, 100_000)
    add(
        "--visits",
        type=count,
        default=120,
        help="training visits a site; a network gets so many anew each epoch (default: 120)",
    )
    add(
        "--table-visits",
        type=count,
        default=TABLE_VISITS,
        help=f"training visits a site for the attackers who read picks (default: {TABLE_VISITS})",
    )
    add(
        "--test-visits",
        type=count,
        default=20,
        help="test visits a site; validation gets half as many (default: 20)",
    )
    add("--repeats", type=count, default=5, help="also guess from so many visits (default: 5)")
    add(
        "--tour",
        action="store_true",
        help="visit the pages on one link, one every 30 s; the attacker is told when each began",
    )
    add("--seed", type=_between(0, 2**64 - 1), default=0, help="another gives other visits")
    add(
        "--attack",
        choices=[*VISIT_ATTACKS, *PICKS_ATTACKS],
        action="append",
        help="may be repeated (default: rates, outline and, for paced, table and picks)",
    )
    add("--epochs", type=count, help="for networks, in place of the preset's")
    add_effort(parser)

    add = parser.add_argument_group("how visits differ, as in `sad-pt simulate`").add_argument
    for name, summary in SPREADS.items():
        add(f"--{name.replace('_', '-')}", type=_spread, metavar="MEDIAN,SIGMA", help=summary)
    add("--circuits-alike", action="store_true", help="set the circuit's two sigmas to 0")
    add("--drop-chance", type=float, help="that a later request to a third party is not made")

    add = parser.add_argument_group("the link, as in `sad-pt simulate`").add_argument
    add("--link-rtt", type=float, metavar="SECONDS", help="round trip between client and bridge")
    add("--link-rate", type=_rate, metavar="RATE", help="what it carries each way, such as 8Mbit")
    add("--uplink-rate", type=_rate, metavar="RATE", help="from the client, if that differs")
    add("--link-queue", type=float, metavar="SECONDS", help="how much a link with a rate queues")


def run(args: argparse.Namespace) -> None:
    began, defense = cpu_seconds(), with_models(DEFENSES[args.defense], args)
    has_picks = isinstance(defense, Engine) and defense.has_picks
    if set(PICKS_ATTACKS) & set(args.attack or ()) and not has_picks:
        raise LabError("only the paced profile has picks to read")

    pages = choose_sites(args.pages, args.sites, args.year)
    world = World.of(pages, _conditions(args), args.cache, args.tour)
    arena = VisitArena(
        world, defense, args.cache, args.visits, args.test_visits, args.seed, args.table_visits
    )
    print(
        f"{args.defense} on {len(pages)} sites, "
        f"each with {args.visits} training and {args.test_visits} test visits"
    )
    print(*printing.cost_lines(arena), sep="\n", flush=True)

    budget = PRESETS[args.preset].budget
    budget = replace(budget, epochs=args.epochs or budget.epochs)
    usual = ["df"] if arena.test.price.time is None else [*CHEAP, *PICKS_ATTACKS * has_picks]
    results = []
    for attack in dict.fromkeys(args.attack or usual):
        results.append(result := arena.retrain(attack, budget))
        figures = f"{printing.accuracy(result)}, validation {result.validation.accuracy:.1%}"
        print(f"  {attack} ({budget.size}): {figures}, {result.cpu_seconds:.0f} CPU s", flush=True)
    print(f"Accuracy {printing.headline(results)}")
    if 1 < args.repeats <= args.test_visits:
        print(printing.repeats_line(arena, results, args.repeats))
    if any(result.attack in PICKS_ATTACKS for result in results):
        print(*printing.leak_lines(arena, results), sep="\n")
    if not args.tour:
        print(*printing.size_lines(arena, results), sep="\n")
    print(f"{cpu_seconds() - began:.0f} CPU seconds")


def _conditions(args: argparse.Namespace) -> Conditions:
    return Conditions(
        {name: spread for name in SPREADS if (spread := getattr(args, name))},
        args.circuits_alike,
        args.drop_chance,
        args.link_rtt,
        args.link_rate,
        args.uplink_rate,
        args.link_queue,
    )


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"expected {least} to {most}")
        return int(text)

    return number


def _spread(text: str) -> tuple[float, float]:
    try:
        median, sigma = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError("expected MEDIAN,SIGMA, such as 0.3,0.55") from None
    return median, sigma


def _rate(text: str) -> float:
    found = re.fullmatch(rf"(\d*\.?\d+) *({'|'.join(BITS)})s?(/s)?", text.strip().lower())
    if not found:
        raise argparse.ArgumentTypeError("expected a rate with a unit, such as 8Mbit or 1MByte")
    return float(found[1]) * BITS[found[2]]
