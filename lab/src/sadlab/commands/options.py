"""Arguments that several commands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from sadlab.catalogue import defense_names
from sadlab.errors import LabError
from sadlab.formats import read
from sadlab.presets import PRESETS
from sadlab.traces import UNMONITORED, Traces


def add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "traces", type=Path, nargs="+", help="trace files or folders, read as one set"
    )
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
    traces = Traces.concatenate([read(path) for path in args.traces])
    monitored = np.flatnonzero(traces.label != UNMONITORED)
    if len(np.unique(traces.label[monitored])) < 2:
        raise LabError("the traces hold fewer than two monitored sites; add a closed-world set")
    others = np.flatnonzero(traces.label == UNMONITORED)
    if len(others) == 0:
        return traces, None
    # Evenly spread, since lists of unmonitored pages are sorted by popularity.
    count = min(len(others), PRESETS[args.preset].unmonitored or len(others))
    others = others[np.arange(count) * len(others) // count]
    return traces.select(monitored), traces.select(np.concatenate([monitored, others]))
