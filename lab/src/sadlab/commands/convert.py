"""`sad-lab convert`: reads a set in any supported format and writes it in another."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from sadlab.commands.inputs import add_reading, select_loads, show_names
from sadlab.errors import LabError
from sadlab.formats import sad, wang, wflib, within_memory
from sadlab.formats.labels import without_gaps
from sadlab.formats.source import Sites
from sadlab.formats.spool import Spool
from sadlab.traces import UNMONITORED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "traces", type=Path, nargs="+", metavar="IN", help="trace files or folders, read as one set"
    )
    parser.add_argument("target", type=Path, metavar="OUT", help="a new file or folder")
    parser.add_argument(
        "--to", choices=("sad", "wflib", "wang"), default="sad", help="default: sad, our own .npz"
    )
    parser.add_argument(
        "--length", type=int, metavar="CELLS", help="for wflib: cut or pad rows to this length"
    )
    add_reading(parser)


def run(args: argparse.Namespace) -> None:
    target: Path = args.target
    if target.exists():
        raise LabError(f"{target} exists already; remove it or choose another name")
    if not target.parent.is_dir():
        raise LabError(f"{target.parent} is not a folder; create it first")
    if args.to != "wang" and target.suffix != ".npz":
        raise LabError(f"{target}: the name must end in .npz; for a folder of text, add --to wang")
    if args.length is not None and (args.to != "wflib" or args.length < 1):
        raise LabError("--length takes a number above 0, and goes with --to wflib")

    # OUT appears whole or not at all: half a folder would pass for a smaller set.
    with (
        within_memory(args.traces),
        tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch,
    ):
        selection = select_loads(args)
        sites = selection.sites if args.to == "sad" else without_gaps(selection.sites)
        spool = Spool(selection.loads(), Path(scratch))
        partial = Path(scratch, "partial")
        if args.to == "wang":
            wang.write(spool, sites, partial)
        elif args.to == "wflib":
            wflib.write(spool, sites, partial, args.length)
        else:
            sad.write(spool, sites, partial)
        partial.rename(target)
    show_names(sites)
    print(f"{target}: {_describe(spool, sites)}")
    if args.length is not None:
        print(f"{sum(length > args.length for length in spool.lengths)} loads were cut by --length")


def _describe(spool: Spool, sites: Sites) -> str:
    monitored = sites.label[sites.label != UNMONITORED]
    return (
        f"{len(monitored)} loads of {len(np.unique(monitored))} sites and "
        f"{len(sites.label) - len(monitored)} unmonitored, {sum(spool.lengths)} cells, "
        f"{'with' if spool.timed else 'without'} times"
    )
