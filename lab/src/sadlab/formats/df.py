"""The pickles of Sirinam et al.: X_<part>_<defense>.pkl holds directions, y_... the labels."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.formats import matrix, pickles
from sadlab.formats.labels import joined, parse_labels
from sadlab.formats.source import Load, Reading, Source
from sadlab.traces import UNMONITORED, TraceError

NAME = "DF pickles"
PARTS = ("train", "valid", "test", "test_Mon", "test_Unmon")
FILE_NAME = re.compile(r"[Xy]_(train|valid|test_Mon|test_Unmon|test)_(\w+)\.pkl")


def recognises(folder: Path) -> bool:
    return any(FILE_NAME.fullmatch(path.name) for path in folder.iterdir())


def source(path: Path, reading: Reading) -> Source:
    """A folder's parts, one after another, or the one part that a file belongs to."""
    folder = path if path.is_dir() else path.parent
    files = path.iterdir() if path.is_dir() else [path]
    names = [name for file in files if (name := FILE_NAME.fullmatch(file.name))]
    if not names:
        raise TraceError(
            f"{path}: DF's pickles are pairs named like X_test_NoDef.pkl and y_test_NoDef.pkl"
        )
    defense, *others = sorted({name[2] for name in names})
    if others:
        raise TraceError(f"{path}: it holds both {defense} and {others[0]}; give one set at a time")

    parts = sorted({name[1] for name in names}, key=PARTS.index)
    labels = []
    for part in parts:
        y_path = folder / f"y_{part}_{defense}.pkl"
        stored = _load(y_path)
        labels.append(parse_labels(stored, len(stored), str(y_path)))
    sites = joined(labels)
    part_of = np.repeat(parts, [len(each.label) for each in labels])
    sites.label[part_of == "test_Unmon"] = UNMONITORED
    if "test_Mon" in parts:
        # The open world's other parts give unmonitored loads the label after the last site's.
        last = sites.label[part_of == "test_Mon"].max(initial=UNMONITORED)
        sites.label[sites.label > last] = UNMONITORED

    def read_part(part: str, wanted: NDArray[np.bool_]) -> Iterator[Load]:
        x_path = folder / f"X_{part}_{defense}.pkl"
        rows = _load(x_path)
        if len(rows) != len(wanted):
            raise TraceError(f"{x_path}: {len(wanted)} labels for {len(rows)} traces")
        yield from matrix.loads(rows, wanted, reading, str(x_path))

    def read(wanted: NDArray[np.bool_]) -> Iterator[Load]:
        for part in parts:
            yield from read_part(part, wanted[part_of == part])

    return Source(path, sites, read, marks_unmonitored=False)


def _load(path: Path) -> NDArray[Any]:
    if not path.is_file():
        raise TraceError(f"{path}: no such file; each X_ pickle needs its y_ pickle beside it")
    with path.open("rb") as file:
        return pickles.load(file, path.stat().st_size, str(path))
