"""The pickles of Sirinam et al.: X_<part>_<defense>.pkl holds directions, y_... the labels."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.formats import pickles
from sadlab.formats.builder import Builder
from sadlab.formats.labels import parse_labels
from sadlab.formats.matrix import unpadded
from sadlab.traces import UNMONITORED, TraceError, Traces

NAME = "DF pickles"
PARTS = ("train", "valid", "test", "test_Mon", "test_Unmon")
FILE_NAME = re.compile(r"[Xy]_(train|valid|test_Mon|test_Unmon|test)_(\w+)\.pkl")


def recognises(folder: Path) -> bool:
    return any(FILE_NAME.fullmatch(path.name) for path in folder.iterdir())


def read(path: Path) -> Traces:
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

    builder = Builder(path)
    labels = {}
    for part in sorted({name[1] for name in names}, key=PARTS.index):
        x_path, y_path = (folder / f"{axis}_{part}_{defense}.pkl" for axis in "Xy")
        stored, before = _load(y_path), len(builder)
        for cells in unpadded(_load(x_path), str(x_path)):
            builder.add(cells)
        labels[part] = parse_labels(stored, len(builder) - before, str(y_path))

    if "test_Unmon" in labels:
        labels["test_Unmon"][:] = UNMONITORED
    label = np.concatenate(list(labels.values()))
    if "test_Mon" in labels:
        # The open world's other parts give unmonitored loads the label after the last site's.
        label[label > labels["test_Mon"].max(initial=UNMONITORED)] = UNMONITORED
    return builder.finish(label)


def _load(path: Path) -> NDArray[Any]:
    if not path.is_file():
        raise TraceError(f"{path}: no such file; each X_ pickle needs its y_ pickle beside it")
    with path.open("rb") as file:
        return pickles.load(file, path.stat().st_size, str(path))
