"""What the formats with one zero-padded row per load share."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.archive import Archive
from sadlab.formats import pickles
from sadlab.traces import MAX_LOAD_CELLS, TraceError


def whole_array(archive: Archive, name: str) -> NDArray[Any]:
    """An array of numbers, text or objects. NumPy stores the last kind as a pickle."""
    with archive.member(name) as member:
        if member.dtype.hasobject:
            return pickles.load(member.data, member.stored_bytes, f"{archive.path}, `{name}`")
    return archive.array(name, kinds="biufSU")


def rows_of(archive: Archive, name: str) -> Iterator[Any]:
    """A matrix's rows, read one at a time so that its padding is never all in memory."""
    with archive.member(name) as member:
        if len(member.shape) < (1 if member.dtype.hasobject else 2):
            raise TraceError(f"{archive.path}: `{name}` must have one row per trace")
        if member.fortran_order or member.dtype.hasobject:
            yield from whole_array(archive, name)
            return
        width = int(np.prod(member.shape[1:]))
        if width > MAX_LOAD_CELLS:
            raise TraceError(f"{archive.path}: rows are over the limit of {MAX_LOAD_CELLS:,} cells")
        for _ in range(member.shape[0]):
            row = np.frombuffer(member.data.read(width * member.dtype.itemsize), member.dtype)
            yield row.reshape(member.shape[1:])


def unpadded(
    rows: Iterable[Any], where: str, *, timed: bool = False
) -> Iterator[NDArray[np.float64]]:
    """Each row's cells, without the zeros at its end."""
    for index, row in enumerate(rows):
        try:
            yield _cells(row, timed)
        except ValueError as error:
            raise TraceError(f"{where}, row {index}: {error}") from None


def _cells(row: object, timed: bool) -> NDArray[np.float64]:
    if isinstance(row, list | tuple):
        row = np.fromiter((pickles.number(value) for value in row), np.float64, len(row))
    if not isinstance(row, np.ndarray) or row.dtype.kind not in "if" or row.squeeze().ndim > 1:
        raise ValueError("expected one row of signed numbers")
    values = row.ravel()
    filled = np.flatnonzero(values)
    if not len(filled):
        raise ValueError("the trace has no cells; remove it")
    cells = values[: filled[-1] + 1].astype(np.float64)
    if timed and cells[0] == 0 and row.dtype.kind == "f" and (np.abs(cells[1:]) != 1).any():
        # Direction times 0 s is a signed zero, which still tells the direction.
        cells[0] = np.copysign(np.finfo(np.float64).tiny, cells[0])
    if not np.isfinite(cells).all():
        raise ValueError(f"column {np.argmin(np.isfinite(cells))} is not a finite number")
    if not cells.all():
        raise ValueError(
            f"column {np.argmin(cells != 0)} is 0, which ends a trace, but cells follow"
        )
    return cells
