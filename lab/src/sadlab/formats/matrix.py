"""What the formats with one zero-padded row per load share."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.archive import Archive
from sadlab.formats import cells, pickles
from sadlab.formats.labels import parse_labels
from sadlab.formats.source import Load, Reading, Source
from sadlab.traces import MAX_LOAD_CELLS, TraceError

# These tell whether a matrix holds times.
SAMPLE_ROWS = 64
# More zeros than this at a row's start are padding.
MAX_CELLS_AT_ZERO = 500


def source(archive: Archive, rows: str, labels: str, reading: Reading) -> Source:
    """From the names of two arrays. The rows are read one at a time, however many there are."""
    path = archive.path
    with archive.member(rows) as member:
        shape, whole = member.shape, member.fortran_order or member.dtype.hasobject
        if len(shape) < (1 if member.dtype.hasobject else 2):
            raise TraceError(f"{path}: `{rows}` must have one row per trace")
    width = math.prod(shape[1:])
    if width > MAX_LOAD_CELLS:
        raise TraceError(f"{path}: rows are over the limit of {MAX_LOAD_CELLS:,} cells")

    def read(wanted: NDArray[np.bool_]) -> Iterator[Load]:
        with Archive(path) as again:
            pieces = again.pieces(rows, repeat(width, shape[0]))
            each = (
                _whole_array(again, rows) if whole else (row.reshape(shape[1:]) for row in pieces)
            )
            yield from loads(each, wanted, reading, f"{path}, `{rows}`")

    sites = parse_labels(_whole_array(archive, labels), shape[0], f"{path}, `{labels}`")
    return Source(path, sites, read, marks_unmonitored=False, cells=shape[0] * width)


def loads(
    rows: Iterable[Any], wanted: NDArray[np.bool_], reading: Reading, where: str
) -> Iterator[Load]:
    """From rows of directions, of signed sizes, or of direction times seconds."""
    places = ((f"{where}, row {at}", row) for at, row in compress(enumerate(rows), wanted))
    unpadded = ((place, _unpadded(row, place)) for place, row in places)
    sample = list(islice(unpadded, SAMPLE_ROWS))
    timed = _hold_times([row for _, row in sample])
    for place, row in chain(sample, unpadded):
        yield _timed(row, place) if timed else _untimed(row, reading, place)


def _whole_array(archive: Archive, name: str) -> NDArray[Any]:
    """An array of numbers, text or objects. NumPy stores the last kind as a pickle."""
    with archive.member(name) as member:
        if member.dtype.hasobject:
            return pickles.load(member.data, member.stored_bytes, f"{archive.path}, `{name}`")
    return archive.array(name, kinds="biufSU")


def _unpadded(row: object, where: str) -> NDArray[Any]:
    if isinstance(row, list | tuple) and all(map(pickles.is_number, row)):
        row = np.array(row, np.float64)
    if not isinstance(row, np.ndarray) or row.dtype.kind not in "if" or row.squeeze().ndim > 1:
        raise TraceError(f"{where}: expected one row of signed numbers")
    values = row.ravel()
    length = (values != 0).tobytes().rfind(1) + 1
    if not length:
        raise TraceError(f"{where}: the trace has no cells; remove it")
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        raise TraceError(f"{where}: column {np.argmin(finite)} is not a finite number")
    return values[:length]


def _hold_times(rows: list[NDArray[Any]]) -> bool:
    """Times have fractions, or else rise as no packets' sizes would."""
    if any((row != np.rint(row)).any() for row in rows):
        return True
    return all((np.diff(np.abs(row)) >= 0).all() for row in rows) and any(
        not cells.holds_directions(size)
        and len(np.unique(size)) > (1 if size[0] < min(cells.BARE_ACK_BYTES) else 8)
        for size in map(np.abs, rows)
    )


def _timed(row: NDArray[Any], where: str) -> Load:
    time = np.abs(row.astype(np.float64))
    backwards = np.diff(time, prepend=0) < 0
    if backwards.any():
        raise TraceError(
            f"{where}: the time in column {np.argmax(backwards)} is earlier than the one before; "
            "values must be directions, signed sizes, or direction times seconds"
        )
    # Direction times 0 s is a signed zero, which still tells the direction.
    at_zero = np.count_nonzero(time == 0)
    if at_zero and row.dtype.kind != "f":
        raise TraceError(f"{where}: column 0 is an integer 0, which has no direction; store floats")
    if at_zero > MAX_CELLS_AT_ZERO:
        raise TraceError(f"{where}: it begins with {at_zero} zeros; pad rows at their end")
    return cells.one_each(row, time)


def _untimed(row: NDArray[Any], reading: Reading, where: str) -> Load:
    if row.dtype.kind == "f" and (fraction := row != np.rint(row)).any():
        raise TraceError(
            f"{where}: column {np.argmax(fraction)} is a fraction, but the first rows have no times"
        )
    # Among sizes, a zero is a packet with no data.
    if not row.all() and cells.holds_directions(np.abs(row)):
        raise TraceError(
            f"{where}: column {np.argmin(row != 0)} is 0, which ends a trace, but cells follow"
        )
    return cells.from_values(row, None, reading, where)
