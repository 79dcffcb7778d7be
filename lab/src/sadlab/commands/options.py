"""Arguments that several commands share."""

import argparse
from pathlib import Path

import numpy as np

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
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("runs/cache"),
        help="where models and results are kept for later runs (default: runs/cache)",
    )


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
