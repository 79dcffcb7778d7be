"""Arguments that several commands share."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.formats import read
from sadlab.presets import PRESETS
from sadlab.traces import UNMONITORED, Traces

AnyDefense = TypeVar("AnyDefense")


def add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "traces", type=Path, nargs="+", help="trace files or folders, read as one set"
    )
    add_effort(parser)


def add_effort(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--preset", choices=PRESETS, default="standard", help="how much work (default: standard)"
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("runs/cache"),
        help="where models and results are kept for later runs (default: runs/cache)",
    )


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--models", type=Path, help="a model folder, in place of the shipped one")


def with_models(defense: AnyDefense, args: argparse.Namespace) -> AnyDefense | Engine:
    if isinstance(defense, Engine):
        return replace(defense, models=args.models)
    if args.models:
        raise LabError(f"--models is for our own profiles, and {args.defense} has none")
    return defense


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
