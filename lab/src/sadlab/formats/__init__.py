"""Other researchers' trace formats. See docs/trace-formats.md."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from sadlab.archive import Archive
from sadlab.formats import awf, df, maybenot, wang, wflib
from sadlab.traces import UNMONITORED, TraceError, Traces

Unmonitored = int | Literal["all", "none"]

# A last label with this many times the loads of any other is no ordinary site.
OPEN_WORLD_RATIO = 5


def read(path: str | os.PathLike[str], unmonitored: Unmonitored | None = None) -> Traces:
    """Reads a set in any supported format, or raises `TraceError` with the place and cause.

    `unmonitored` names the label of unmonitored loads, for formats that do not mark them.
    """
    path = Path(path)
    try:
        traces, marks_unmonitored = _read_any(path)
    except MemoryError:
        raise TraceError(f"{path}: the set does not fit in this machine's memory") from None
    if unmonitored is None:
        if not marks_unmonitored:
            _refuse_hidden_open_world(path, traces)
        return traces
    if unmonitored == "none":
        return traces
    chosen = np.ones(len(traces), np.bool_) if unmonitored == "all" else traces.label == unmonitored
    if not chosen.any():
        raise TraceError(f"{path}: no load has the label {unmonitored}")
    return replace(traces, label=np.where(chosen, np.int32(UNMONITORED), traces.label))


def _read_any(path: Path) -> tuple[Traces, bool]:
    """The set, and whether its format tells unmonitored loads from the rest."""
    if not path.exists():
        raise TraceError(f"{path}: no such file or folder")
    if path.is_dir():
        return _read_folder(path)
    if path.suffix.lower() == ".pkl":
        return df.read(path), False
    if path.suffix.lower() != ".npz":
        raise TraceError(f"{path}: give an .npz or .pkl file, or the folder that holds the traces")
    with Archive(path) as archive:
        if "direction" in archive:
            return Traces.load(path), True
        if "X" in archive:
            return wflib.read(archive), wflib.UNMONITORED_KEY in archive
        if "data" in archive:
            return awf.read(archive), False
        raise TraceError(
            f"{path}: it holds {archive.names}, and none of `direction` (ours), "
            "`X` (WFlib) or `data` (AWF)"
        )


def _read_folder(folder: Path) -> tuple[Traces, bool]:
    found = [module for module in (wang, maybenot, df) if module.recognises(folder)]
    if not found:
        raise TraceError(
            f"{folder}: no traces here; expected files such as 0-0 or 0-0.cell (Wang), "
            "0/0.log (Maybenot) or X_train_NoDef.pkl (DF). Give an .npz file by its own name"
        )
    if len(found) > 1:
        names = " and ".join(module.NAME for module in found)
        raise TraceError(f"{folder}: it holds both {names}; put each set in a folder of its own")
    return found[0].read(folder), found[0] is not df


def _refuse_hidden_open_world(path: Path, traces: Traces) -> None:
    labels, loads = np.unique(traces.label, return_counts=True)
    if len(labels) > 1 and labels[0] >= 0 and loads[-1] >= OPEN_WORLD_RATIO * loads[:-1].max():
        raise TraceError(
            f"{path}: label {labels[-1]} has {loads[-1]} loads and no other has over "
            f"{loads[:-1].max()}, so it may be the unmonitored class. Say which with "
            f"`sad-lab convert IN OUT.npz --unmonitored {labels[-1]}` or `--unmonitored none`"
        )
