"""`sad-lab evaluate`: defenses' time, data and accuracy on a file of pages."""

import argparse
import re
from collections.abc import Sequence

from sadlab import figures
from sadlab.arena import cpu_seconds
from sadlab.catalogue import Contender, find_defenses
from sadlab.commands.options import (
    add_contest,
    add_effort,
    add_pages,
    add_visits,
    between,
    budget_of,
)
from sadlab.commands.output import output, require_an_attack
from sadlab.engine import find_binary
from sadlab.own.attacks import Chosen, find_attacks
from sadlab.picks.attacks import PICKS_ATTACKS
from sadlab.scoring import Result, accuracy, headline, strongest
from sadlab.visits import printing
from sadlab.visits.arena import ATTACK_NAMES, CHEAP, VISIT_ATTACKS, VisitArena
from sadlab.visits.repeats import on_repeats
from sadlab.visits.sizes import by_size
from sadlab.visits.world import Conditions, World, choose_sites

USUAL = "paced-standard"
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
    add_pages(parser)
    usual = "rates, outline and, for paced, table and picks"
    add_contest(parser, ATTACK_NAMES, usual_defense=USUAL, usual_attacks=usual)
    add_visits(parser)
    count = between(1, 100_000)
    add("--repeats", type=count, default=5, help="also guess from so many visits (default: 5)")
    add(
        "--tour",
        action="store_true",
        help="visit the pages on one link, one every 30 s; the attacker is told when each began",
    )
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
    with output(args) as document:
        began, contenders = cpu_seconds(), find_defenses(args.defense or [USUAL], args.models)
        attacks = find_attacks(args.attack or (), ATTACK_NAMES)
        if any(each.engine for each in contenders):
            find_binary()
        pages = choose_sites(args.pages, args.sites, args.year)
        world = World.of(pages, _conditions(args), args.cache, args.tour)
        document |= {"sites": len(pages), "visits": args.visits, "test_visits": args.test_visits}
        document["defenses"] = [_judge(world, each, attacks, args) for each in contenders]
        require_an_attack(document["defenses"])
        print(f"{cpu_seconds() - began:.0f} CPU seconds")


def _judge(
    world: World, contender: Contender, attacks: Sequence[Chosen], args: argparse.Namespace
) -> figures.Figures:
    arena = VisitArena(
        world,
        contender.defense,
        args.cache,
        args.visits,
        args.test_visits,
        args.seed,
        args.table_visits,
    )
    print(
        f"{contender.name} on {len(arena.sites)} sites, "
        f"each with {args.visits} training and {args.test_visits} test visits{contender.mark}"
    )
    print(*printing.cost_lines(arena), sep="\n", flush=True)

    price, budget = arena.test.price, budget_of(args)
    usual = ["df"] if price.time is None else [*CHEAP, *PICKS_ATTACKS * contender.has_picks]
    able, not_run = contender.sort_out(attacks or usual, VISIT_ATTACKS, arena.test.traces)
    for name, cause in not_run.items():
        print(f"  {name} is not run: {cause}")
    results = []
    for attack in able:
        results.append(result := arena.retrain(attack, budget))
        shares = f"{accuracy(result)}, validation {result.validation.accuracy:.1%}"
        print(f"  {attack} ({budget.size}): {shares}, {result.cpu_seconds:.0f} CPU s", flush=True)
    found = figures.of_defense(contender, price.data, price.time, results, not_run)
    found |= printing.of_price(price)
    return found | _details(arena, results, args.repeats) if results else found


def _details(arena: VisitArena, results: Sequence[Result], repeats: int) -> figures.Figures:
    found: figures.Figures = {}
    print(f"Accuracy {headline(results)}")
    if 1 < repeats <= arena.test_visits:
        repeated = [on_repeats(result, len(arena.sites), repeats) for result in results]
        print(f"With {repeats} visits to one site: {headline(repeated)}")
        found["repeats"] = {"visits": repeats, **strongest(repeated)._asdict()}
    if any(result.attack in PICKS_ATTACKS for result in results):
        found["leak"] = printing.of_leak(arena, results)
        print(*printing.leak_lines(found["leak"]), sep="\n")
    if arena.world.is_tour:
        found["megabytes_an_hour"] = printing.megabytes_an_hour(arena)
    else:
        best = strongest(results)
        groups = by_size(arena.test.costs, best.test)
        print(*printing.size_lines(groups, best.attack), sep="\n")
        found["by_size"] = [*map(printing.of_size, groups)]
    return found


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
