"""`sad-lab compare`: one page with every defense beside ours, on visits to pages."""

import argparse
from dataclasses import replace
from pathlib import Path

from sadlab.catalogue import find_defenses
from sadlab.commands.options import (
    add_contest,
    add_effort,
    add_pages,
    add_visits,
    between,
    budget_of,
)
from sadlab.commands.output import output
from sadlab.contest.costs import costs
from sadlab.contest.field import Field
from sadlab.contest.learning_curve import learning_curve
from sadlab.contest.open_world import open_world
from sadlab.defenses.tuned import LEVELS, read_tuned
from sadlab.errors import LabError
from sadlab.formats import read
from sadlab.own.attacks import find_attacks
from sadlab.report import page
from sadlab.report.page import Section
from sadlab.visits.arena import ATTACK_NAMES
from sadlab.visits.world import Conditions, World, choose_sites, read_pages

FILE, TITLE = "defenses.md", "Every defense on today's pages"
DEFAULT = "paced-standard"
GENERATED_OTHERS = 900
OPEN_RIVALS = ("palette", "adaptive-tamaraw", "tamaraw-idle")
# These have no parameters, or cannot run live, so they are shown without a search.
UNTUNED = (
    "maybenot-interspace",
    "maybenot-break-pad",
    "maybenot-netflow",
    "wf-gan,overhead=0.8",
    "wf-gan,overhead=2.1",
    "mockingbird,reach=1.8",
    "mockingbird,reach=3.4",
)
SECTIONS = ("costs", "open-world", "learning")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_pages(parser)
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/report"), help="the folder (default: runs/report)")
    add("--only", choices=SECTIONS, action="append", help="one section; may be repeated")
    add_contest(parser, ATTACK_NAMES, "each section's own", "each section's own")
    add_visits(parser)
    add(
        "--most-visits",
        type=between(1, 100_000),
        default=1000,
        help="where the learning curve ends for attackers who read the wire (default: 1000)",
    )
    add("--captured", type=Path, help="traces of the real proxy, for the learning curve")
    add_effort(parser)


def run(args: argparse.Namespace) -> None:
    with output(args) as document:
        names = list(dict.fromkeys(args.only or SECTIONS))
        if args.captured and "learning" not in names:
            raise LabError("--captured is for the learning curve; add --only learning")
        world = World.of(choose_sites(args.pages, args.sites, args.year), Conditions(), args.cache)
        attacks = find_attacks(args.attack or (), ATTACK_NAMES)
        sizes = args.visits, args.test_visits, args.table_visits
        document["sections"] = []
        for name in names:
            contenders = find_defenses(_defenses(name, args), args.models)
            field = Field(
                world, contenders, args.cache, budget_of(args), *sizes, args.seed, attacks
            )
            section = _section(name, field, args)
            section = replace(section, paragraphs=[*section.paragraphs, f"`{args.command}`"])
            page.write(args.out / FILE, TITLE, name, section)
            print(f"Wrote {name} to {args.out / FILE}", flush=True)
            document["sections"].append({"section": name, **section.figures()})


def _defenses(section: str, args: argparse.Namespace) -> list[str]:
    if section == "learning":
        ours = [each.name for each in find_defenses(args.defense or []) if each.has_picks]
        return ours or [DEFAULT]
    if args.defense:
        return list(args.defense)
    if section == "open-world":
        return ["none", DEFAULT, *(f"{name}@standard" for name in OPEN_RIVALS)]
    tuned = read_tuned()
    rivals = [f"{name}@{level}" for name in tuned for level in LEVELS if level in tuned[name]]
    return ["none", *(f"paced-{level}" for level in LEVELS), *rivals, *UNTUNED]


def _section(name: str, field: Field, args: argparse.Namespace) -> Section:
    if name == "costs":
        return costs(field)
    if name == "learning":
        return learning_curve(field, args.most_visits, args.captured and read(args.captured))
    watched = field.world.pages.sites
    pages = read_pages(args.pages, len(watched) + GENERATED_OTHERS)
    if not (count := len(set(pages.sites) - set(watched))):
        raise LabError("the open world needs other sites; give more pages, or fewer --sites")
    others = pages.without(watched).choose(count)
    return open_world(field, World.of(others, Conditions(), args.cache))
