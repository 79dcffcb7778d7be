"""Other researchers' trace formats. See docs/trace-formats.md."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from sadlab.archive import Archive
from sadlab.formats import df, folders, matrix, sad, tables, wflib
from sadlab.formats.endpoint import Endpoint
from sadlab.formats.files import plain_name
from sadlab.formats.selection import Selection
from sadlab.formats.source import Reading, Sites, Source
from sadlab.traces import UNMONITORED, TraceError, Traces

__all__ = ["Endpoint", "Reading", "Selection", "read", "select", "within_memory"]

Input = str | os.PathLike[str]

# A last label with this many times the loads of any other is no ordinary site.
OPEN_WORLD_RATIO = 5


def read(
    path: Input | Sequence[Input],
    unmonitored: int | str | None = None,
    reading: Reading | None = None,
) -> Traces:
    """Reads one input, or several as one set. Raises `TraceError` with the place and cause.

    `unmonitored` is the label or name of unmonitored loads, "all" or "none", for formats that
    do not mark them.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else path
    with within_memory(paths):
        return select(paths, unmonitored, reading).gather()


def select(
    paths: Sequence[Input], unmonitored: int | str | None = None, reading: Reading | None = None
) -> Selection:
    """As `read`, but it leaves the loads to be chosen and read."""
    reading = reading or Reading()
    sources = [_open(Path(path), reading) for path in paths]
    for source in sources:
        if not len(source.sites.label):
            raise TraceError(f"{source.path}: it holds no traces")
        if unmonitored is None and not source.marks_unmonitored:
            _refuse_hidden_open_world(source)
    if unmonitored not in (None, "none"):
        marked = [_with_unmonitored(source, unmonitored) for source in sources]
        if not any(marked):
            raise TraceError(f"{paths[0]}: no load has the label {unmonitored}")
        sources = [new or old for new, old in zip(marked, sources, strict=True)]
    return Selection.of(sources, reading)


@contextmanager
def within_memory(paths: Sequence[Input]) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise TraceError(
            f"{paths[0]}: the set does not fit in this machine's memory; "
            "read part of it with --loads-per-site"
        ) from None


def _open(path: Path, reading: Reading) -> Source:
    if not path.exists():
        raise TraceError(f"{path}: no such file or folder")
    if path.is_dir():
        return _open_folder(path, reading)
    if path.suffix.lower() == ".pkl":
        return df.source(path, reading)
    if path.suffix.lower() == ".npz":
        return _open_archive(path, reading)
    if folders.FORMATS.get(plain_name(path).suffix.lower()) is None:
        raise TraceError(
            f"{path}: give an .npz, .pkl, .csv, .pcap or .pcapng file, or a folder of traces"
        )
    file = folders.with_sites([path])
    if folders.format_of(path) is tables:
        return tables.source(path, file[0][0], reading)
    return folders.source(path, file, reading)


def _open_archive(path: Path, reading: Reading) -> Source:
    with Archive(path) as archive:
        if "direction" in archive:
            return sad.source(archive)
        if "X" in archive:
            return wflib.source(archive, reading)
        if "data" in archive:
            return matrix.source(archive, "data", "labels", reading)
        raise TraceError(
            f"{path}: it holds {archive.names}, and none of `direction` (ours), "
            "`X` (WFlib) or `data` (AWF)"
        )


def _open_folder(folder: Path, reading: Reading) -> Source:
    files = folders.files_in(folder)
    if df.recognises(folder):
        if files:
            raise TraceError(
                f"{folder}: it holds both {df.NAME} and {files[0][1].name}; "
                "put each set in a folder of its own"
            )
        return df.source(folder, reading)
    if not files:
        raise TraceError(
            f"{folder}: no traces here; expected files such as example.com/1.pcap, "
            "example.com/1.csv, 0-0.cell (Wang), 0/0.log (Maybenot) or X_train_NoDef.pkl (DF). "
            "Give an .npz file by its own name"
        )
    return folders.source(folder, files, reading)


def _with_unmonitored(source: Source, which: int | str | None) -> Source | None:
    """None if it has no such loads."""
    label, names = source.sites
    named = [at for at, name in names.items() if name == which]
    chosen = np.isin(label, [which] if isinstance(which, int) else named) | (which == "all")
    if not chosen.any():
        return None
    return replace(source, sites=Sites(np.where(chosen, np.int32(UNMONITORED), label), names))


def _refuse_hidden_open_world(source: Source) -> None:
    labels, loads = np.unique(source.sites.label, return_counts=True)
    if len(labels) > 1 and labels[0] >= 0 and loads[-1] >= OPEN_WORLD_RATIO * loads[:-1].max():
        last = source.sites.names.get(labels[-1], labels[-1])
        raise TraceError(
            f"{source.path}: label {last} has {loads[-1]} loads and no other has over "
            f"{loads[:-1].max()}, so it may be the unmonitored class. Say which with "
            f"`--unmonitored {last}` or `--unmonitored none`"
        )
