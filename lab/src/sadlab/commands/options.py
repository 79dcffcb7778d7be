"""Arguments that several commands share."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from sadlab.commands.inputs import add_reading, select_loads, show_names
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.formats import within_memory
from sadlab.presets import PRESETS
from sadlab.traces import MAX_CELLS, UNMONITORED, Traces

AnyDefense = TypeVar("AnyDefense")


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
