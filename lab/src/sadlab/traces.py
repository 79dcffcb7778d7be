"""A set of page loads, and the project's own trace file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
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
            if "format" in archive and archive.array("format").tolist() != FORMAT_VERSION:
                raise TraceError(f"{path}: written by a later release; upgrade the lab")
            direction, offsets, label = map(archive.array, ("direction", "offsets", "label"))
            time = archive.array("time") if "time" in archive else None
            real = archive.array("real") if "real" in archive else None
        try:
            traces = Traces(
                direction=_exactly("direction", direction, np.int8),
                time=None if time is None else time.astype(np.float32, copy=False),
                offsets=_exactly("offsets", offsets, np.int64),
                label=_exactly("label", label, np.int32),
                real=None if real is None else _exactly("real", real, np.bool_),
            )
            traces.check()
        except TraceError as error:
            raise TraceError(f"{path}: {error}") from None
        return traces

    def save(self, path: str | os.PathLike[str], *, compress: bool = False) -> None:
        """Writes a trace file. An interrupted write leaves any earlier file as it was."""
        arrays: dict[str, Any] = {
            "format": np.int32(FORMAT_VERSION),
            "direction": self.direction.astype(np.int8, copy=False),
            "offsets": self.offsets.astype(np.int64, copy=False),
            "label": self.label.astype(np.int32, copy=False),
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
        self._check_shapes()
        self._refuse_cells(np.abs(self.direction) != 1, "its direction is neither +1 nor -1")
        if (self.label < UNMONITORED).any():
            raise TraceError(f"label {self.label.min()} is neither a site (0 or more) nor -1")
        if self.time is not None:
            self._refuse_cells(~np.isfinite(self.time), "its time is not a finite number")
            backwards = np.zeros(len(self.time), np.bool_)
            np.less(self.time[1:], self.time[:-1], out=backwards[1:])
            backwards[self.offsets[:-1]] = False
            self._refuse_cells(backwards, "its time is earlier than the cell before it")

    def _check_shapes(self) -> None:
        cells, loads = self.direction.size, self.label.size
        if loads == 0:
            raise TraceError("it holds no traces")
        for name, array, size in (
            ("direction", self.direction, cells),
            ("time", self.time, cells),
            ("real", self.real, cells),
            ("label", self.label, loads),
            ("offsets", self.offsets, loads + 1),
        ):
            if array is not None and array.shape != (size,):
                raise TraceError(
                    f"`{name}` has shape {array.shape}, but {loads} traces "
                    f"with {cells} cells in all need ({size},)"
                )
        if self.offsets[0] != 0 or self.offsets[-1] != cells:
            raise TraceError(f"`offsets` must run from 0 to the number of cells, {cells}")
        empty = self.offsets[1:] <= self.offsets[:-1]
        if empty.any():
            raise TraceError(f"trace {np.argmax(empty)} has no cells: `offsets` must rise")

    def _refuse_cells(self, wrong: NDArray[np.bool_], cause: str) -> None:
        if wrong.any():
            cell = int(np.argmax(wrong))
            trace = int(np.searchsorted(self.offsets, cell, side="right")) - 1
            raise TraceError(f"trace {trace}, cell {cell - self.offsets[trace]}: {cause}")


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
