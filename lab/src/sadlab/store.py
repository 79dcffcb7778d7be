"""Finished work on disk, named by everything that it depends on."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import Traces

# Raise this when a change to the lab makes earlier results or checkpoints stale.
REVISION = 2


_fingerprints: WeakKeyDictionary[Traces, str] = WeakKeyDictionary()


def fingerprint(traces: Traces) -> str:
    if traces not in _fingerprints:
        digest = hashlib.sha256()
        for array in (traces.direction, traces.time, traces.offsets, traces.label):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        _fingerprints[traces] = digest.hexdigest()
    return _fingerprints[traces]


def entry(folder: Path, kind: str, *depends_on: object) -> Path:
    """A path without a suffix, which changes whenever anything in `depends_on` does."""
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(repr((REVISION, depends_on)).encode()).hexdigest()
    return folder / f"{kind}-{digest[:16]}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write that takes the place of `path` once whole, so an interruption is harmless."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sadlab-") as folder:
        yield Path(folder)


def remembered(stem: Path, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    path = stem.with_suffix(".json")
    if not path.exists():
        text = json.dumps(compute())
        with replacing(path) as partial:
            partial.write_text(text)
    found: dict[str, Any] = json.loads(path.read_text())
    return found


def remembered_arrays(stem: Path, compute: Callable[[], dict[str, Any]]) -> dict[str, NDArray[Any]]:
    path = stem.with_suffix(".npz")
    if not path.exists():
        arrays = compute()
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
    with np.load(path) as found:
        return dict(found)
