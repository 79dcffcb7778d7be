"""Arguments that several commands share."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from sadlab.attacks.base import Budget
from sadlab.catalogue import defense_names
from sadlab.commands.inputs import add_reading, select_loads, show_names
from sadlab.errors import LabError
from sadlab.formats import within_memory
from sadlab.presets import PRESETS
from sadlab.traces import MAX_CELLS, UNMONITORED, Traces
from sadlab.visits.arena import TABLE_VISITS


def add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "traces", type=Path, nargs="+", help="trace files or folders, read as one set"
    )
    add_reading(parser)
    add_effort(parser)


def add_effort(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--preset", choices=PRESETS, default="standard", help="how much work (default: standard)"
    )
    add_cache(parser)


def add_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("runs/cache"),
        help="where models and results are kept for later runs (default: runs/cache)",
    )


def add_pages(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pages", nargs="+", help="HAR files, page graphs, folders of them, or the word generated")
    add("--sites", type=between(1, 100_000), help="one load each of so many (default: up to 100)")
    add(
        "--year",
        type=between(0, 9999),
        action="append",
        default=[],
        help="take only loads of this year; if repeated, the years share the sites evenly",
    )


def add_visits(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    count = between(1, 100_000)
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
    add("--epochs", type=count, help="for networks, in place of the preset's")


def budget_of(args: argparse.Namespace) -> Budget:
    budget = PRESETS[args.preset].budget
    return replace(budget, epochs=args.epochs or budget.epochs)


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--models", type=Path, help="a model folder, in place of the shipped one")


def add_contest(
    parser: argparse.ArgumentParser, attacks: Iterable[str], usual_defense: str, usual_attacks: str
) -> None:
    """Which defenses meet which attackers, and how the results are given."""
    add, own = parser.add_argument, "or your own as MODULE:NAME or FILE.py:NAME; may be repeated"
    add(
        "--defense",
        action="append",
        metavar="NAME[@LEVEL|,KEY=VALUE...]",
        help=f"{', '.join(defense_names())}, maybenot:FILE, {own} (default: {usual_defense})",
    )
    add(
        "--attack",
        action="append",
        metavar="NAME",
        help=f"{', '.join(attacks)}, {own} (default: {usual_attacks})",
    )
    add_models(parser)
    add(
        "--seed",
        type=between(0, 2**64 - 1),
        default=0,
        help="another gives other splits or visits, draws and training (default: 0)",
    )
    add(
        "--format",
        choices=("text", "json"),
        default="text",
        help="with json, stdout holds one object and the text goes to stderr (default: text)",
    )


def between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"expected {least} to {most}")
        return int(text)

    return number


def read_worlds(args: argparse.Namespace) -> tuple[Traces, Traces | None]:
    """The monitored loads alone, and with the unmonitored ones if there are any."""
    preset = PRESETS[args.preset]
    with within_memory(args.traces):
        selection = select_loads(args).thinned(None, preset.unmonitored)
        if len(np.setdiff1d(selection.sites.label, UNMONITORED)) < 2:
            raise LabError("the traces hold fewer than two monitored sites; add a closed-world set")
        if selection.cells > MAX_CELLS and args.loads_per_site is None:
            # Training holds several copies, and slim attacks are for small machines.
            slim = preset.budget.size == "slim"
            selection = selection.thinned_to(MAX_CELLS // 8 if slim else MAX_CELLS)
        traces = selection.gather()
        show_names(selection.sites)
        monitored = traces.label != UNMONITORED
        if monitored.all():
            return traces, None
        return traces.select(monitored), traces.select(np.argsort(~monitored, kind="stable"))
