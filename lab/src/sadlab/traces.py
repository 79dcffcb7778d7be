"""A set of page loads, and the project's own trace file."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sadlab.archive import MAX_CELLS, Archive, TraceError

__all__ = ["DOWN", "MAX_CELLS", "MAX_LOAD_CELLS", "UNMONITORED", "UP", "TraceError", "Traces"]

UP = 1
DOWN = -1
UNMONITORED = -1
FORMAT_VERSION = 1
MAX_LOAD_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Traces:
    """Loads laid end to end: trace i is the cells `offsets[i]:offsets[i + 1]`."""

    direction: NDArray[np.int8]
    time: NDArray[np.float32] | None
    offsets: NDArray[np.int64]
    label: NDArray[np.int32]
    real: NDArray[np.bool_] | None = None
    # By label, for sites that came with a name.
    names: Mapping[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.label)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def span(self, index: int) -> slice:
        """Where one trace lies in `direction`, `time` and `real`."""
        return slice(int(self.offsets[index]), int(self.offsets[index + 1]))

    def require_time(self, user: str) -> NDArray[np.float32]:
        """The times, or a refusal that names who needed them."""
        if self.time is None:
            raise TraceError(f"{user} needs cell times, and this set has directions only")
        return self.time

    def select(self, indices: ArrayLike) -> Traces:
        """The traces at `indices` (numbers, which may repeat, or a mask), in that order."""
        chosen = np.asarray(indices)
        chosen = np.arange(len(self))[chosen if chosen.size else slice(0)]
        spans = [self.span(index) for index in chosen]

        def gather(cells: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate([cells[:0], *(cells[span] for span in spans)])

        return Traces(
            direction=gather(self.direction),
            time=None if self.time is None else gather(self.time),
            offsets=offsets_of(self.lengths[chosen]),
            label=self.label[chosen],
            real=None if self.real is None else gather(self.real),
            names=self.names,
        )

    @staticmethod
    def concatenate(sets: Sequence[Traces]) -> Traces:
        """One set after another. The result has times only if every part has."""
        times = [part.time for part in sets if part.time is not None]
        real = None
        if any(part.real is not None for part in sets):
            real = np.concatenate([part.real_mask() for part in sets])
        return Traces(
            direction=np.concatenate([part.direction for part in sets]),
            time=np.concatenate(times) if len(times) == len(sets) else None,
            offsets=offsets_of(np.concatenate([part.lengths for part in sets])),
            label=np.concatenate([part.label for part in sets]),
            real=real,
        )

    def real_mask(self) -> NDArray[np.bool_]:
        """`real`, with every cell of an undefended set counted as real."""
        return np.ones(len(self.direction), np.bool_) if self.real is None else self.real

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Traces:
        """Reads and checks a trace file. Raises `TraceError` with its name and the cause."""
        with Archive(Path(path)) as archive:
            layout = Layout.of(archive)
            (traces,) = layout.pieces(archive, [0, len(layout.label)])
        return traces

    def save(self, path: str | os.PathLike[str], *, compress: bool = False) -> None:
        """Writes a trace file. An interrupted write leaves any earlier file as it was."""
        arrays: dict[str, Any] = {
            "format": np.int32(FORMAT_VERSION),
            "direction": self.direction.astype(np.int8, copy=False),
            "offsets": self.offsets.astype(np.int64, copy=False),
            "label": self.label.astype(np.int32, copy=False),
            **name_arrays(self.names),
        }
        if self.time is not None:
            arrays["time"] = self.time.astype(np.float32, copy=False)
        if self.real is not None:
            arrays["real"] = self.real.astype(np.bool_, copy=False)
        partial = Path(f"{os.fspath(path)}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                (np.savez_compressed if compress else np.savez)(file, **arrays)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def check(self) -> None:
        """Raises `TraceError` unless the arrays describe a set of loads."""
        arrays = {"direction": self.direction, "time": self.time, "real": self.real}
        shapes = {name: array.shape for name, array in arrays.items() if array is not None}
        _check_layout(self.offsets, self.label, shapes)
        self._check_cells(0)

    def _check_cells(self, first: int) -> None:
        """`first` is the first trace's number in its file."""

        def refuse(wrong: NDArray[np.bool_], cause: str) -> None:
            if wrong.any():
                cell = int(np.argmax(wrong))
                trace = int(np.searchsorted(self.offsets, cell, side="right")) - 1
                raise TraceError(
                    f"trace {first + trace}, cell {cell - self.offsets[trace]}: {cause}"
                )

        refuse(np.abs(self.direction) != 1, "its direction is neither +1 nor -1")
        if self.time is not None:
            refuse(~np.isfinite(self.time), "its time is not a finite number")
            backwards = np.zeros(len(self.time), np.bool_)
            np.less(self.time[1:], self.time[:-1], out=backwards[1:])
            backwards[self.offsets[:-1]] = False
            refuse(backwards, "its time is earlier than the cell before it")


@dataclass(frozen=True)
class Layout:
    """All of a trace file but its cells."""

    offsets: NDArray[np.int64]
    label: NDArray[np.int32]
    names: Mapping[int, str]

    @staticmethod
    def of(archive: Archive) -> Layout:
        if "format" in archive and archive.array("format").tolist() != FORMAT_VERSION:
            raise TraceError(f"{archive.path}: written by a later release; upgrade the lab")
        shapes = {}
        for name in _cell_arrays(archive):
            with archive.member(name) as member:
                shapes[name] = member.shape
        offsets, label = archive.array("offsets"), archive.array("label")
        with _naming(archive.path):
            offsets, label = (
                _exactly("offsets", offsets, np.int64),
                _exactly("label", label, np.int32),
            )
            _check_layout(offsets, label, shapes)
        return Layout(offsets, label, names_in(archive))

    def pieces(self, archive: Archive, bounds: Sequence[int]) -> Iterator[Traces]:
        """The traces from each of `bounds`, which begin at 0, to the next."""
        sizes = np.diff(self.offsets[list(bounds)]).tolist()
        arrays = {name: archive.pieces(name, sizes) for name in _cell_arrays(archive)}
        for first, end in pairwise(bounds):
            cells = {name: next(pieces) for name, pieces in arrays.items()}
            with _naming(archive.path):
                traces = Traces(
                    direction=_exactly("direction", cells["direction"], np.int8),
                    time=cells["time"].astype(np.float32, copy=False) if "time" in cells else None,
                    offsets=self.offsets[first : end + 1] - self.offsets[first],
                    label=self.label[first:end],
                    real=_exactly("real", cells["real"], np.bool_) if "real" in cells else None,
                    names=self.names,
                )
                traces._check_cells(first)
            yield traces


def name_arrays(names: Mapping[int, str]) -> dict[str, NDArray[Any]]:
    """How a file holds its sites' names."""
    if not names:
        return {}
    return {"site_label": np.array(list(names), np.int32), "site_name": np.array([*names.values()])}


def names_in(archive: Archive) -> dict[int, str]:
    if "site_label" not in archive or "site_name" not in archive:
        return {}
    labels, names = archive.array("site_label", "iu"), archive.array("site_name", "U")
    if labels.ndim != 1 or labels.shape != names.shape:
        raise TraceError(f"{archive.path}: `site_label` and `site_name` must pair up")
    return dict(zip(labels.tolist(), names.tolist(), strict=True))


def _cell_arrays(archive: Archive) -> list[str]:
    return ["direction", *(name for name in ("time", "real") if name in archive)]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise TraceError(f"{path}: {error}") from None


def _check_layout(
    offsets: NDArray[np.int64], label: NDArray[np.int32], shapes: Mapping[str, tuple[int, ...]]
) -> None:
    """`shapes` are those of the arrays with a value for each cell."""
    cells, loads = math.prod(shapes["direction"]), label.size
    if loads == 0:
        raise TraceError("it holds no traces")
    for name, shape, size in (
        *((name, shape, cells) for name, shape in shapes.items()),
        ("label", label.shape, loads),
        ("offsets", offsets.shape, loads + 1),
    ):
        if shape != (size,):
            raise TraceError(
                f"`{name}` has shape {shape}, but {loads} traces "
                f"with {cells} cells in all need ({size},)"
            )
    if offsets[0] != 0 or offsets[-1] != cells:
        raise TraceError(f"`offsets` must run from 0 to the number of cells, {cells}")
    empty = offsets[1:] <= offsets[:-1]
    if empty.any():
        raise TraceError(f"trace {np.argmax(empty)} has no cells: `offsets` must rise")
    if (label < UNMONITORED).any():
        raise TraceError(f"label {label.min()} is neither a site (0 or more) nor -1")


def offsets_of(lengths: ArrayLike) -> NDArray[np.int64]:
    """The `offsets` of traces with these lengths."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def _exactly(name: str, array: NDArray[Any], dtype: type[Any]) -> NDArray[Any]:
    """A cast that refuses to wrap or round."""
    if array.dtype == dtype:
        return array
    with np.errstate(invalid="ignore"):
        cast = array.astype(dtype)
    if not np.array_equal(cast, array):
        raise TraceError(f"`{name}` holds values that do not fit {np.dtype(dtype).name}")
    return cast
