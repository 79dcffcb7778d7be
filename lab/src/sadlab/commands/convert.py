"""`sad-lab convert`: reads a set in any supported format and writes it in another."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from sadlab import formats
from sadlab.errors import LabError
from sadlab.formats import wang, wflib
from sadlab.traces import UNMONITORED, Traces


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="a trace file or folder")
    parser.add_argument("target", type=Path, metavar="OUT", help="a new file or folder")
    parser.add_argument(
        "--to", choices=("sad", "wflib", "wang"), default="sad", help="default: sad, our own .npz"
    )
    parser.add_argument(
        "--unmonitored",
        type=_unmonitored,
        metavar="LABEL|all|none",
        help="which of IN's loads are unmonitored, if its format does not say",
    )
    parser.add_argument(
        "--length", type=int, metavar="CELLS", help="for wflib: cut or pad rows to this length"
    )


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

    traces = formats.read(args.source, args.unmonitored)
    # OUT appears whole or not at all: half a folder would pass for a smaller set.
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        partial = Path(scratch, target.name)
        if args.to == "wang":
            wang.write(traces, partial)
        elif args.to == "wflib":
            wflib.write(traces, partial, args.length)
        else:
            traces.save(partial, compress=True)
        partial.rename(target)
    print(f"{target}: {_describe(traces)}")
    if args.length is not None:
        print(f"{np.count_nonzero(traces.lengths > args.length)} loads were cut by --length")


def _unmonitored(text: str) -> int | str:
    if text in ("all", "none"):
        return text
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("give a label's number, all or none")
    return int(text)


def _describe(traces: Traces) -> str:
    monitored = traces.label[traces.label != UNMONITORED]
    return (
        f"{len(monitored)} loads of {len(np.unique(monitored))} sites and "
        f"{len(traces) - len(monitored)} unmonitored, {len(traces.direction)} cells, "
        f"{'without' if traces.time is None else 'with'} times"
    )
