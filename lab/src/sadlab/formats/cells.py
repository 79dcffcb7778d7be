"""Turns a load's directions, or its packets' signed sizes, into cells."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.formats.source import Load, Reading
from sadlab.traces import DOWN, MAX_LOAD_CELLS, UP, TraceError

CELL_BYTES = 514
# From a cell of tor's first link protocols to today's in a TLS 1.2 record of its own.
LONE_CELL_BYTES = (512, 543)
# How several published simulators write a dummy.
DUMMY_VALUE = 888
# IPv4 and IPv6, with and without TCP timestamps: alone, in Ethernet, and in Linux's cooked links.
BARE_ACK_BYTES = [ip + link for ip in (40, 52, 60, 72) for link in (0, 14, 16, 20)]


def from_values(
    values: NDArray[Any],
    time: NDArray[Any] | None,
    reading: Reading,
    where: object,
    real: NDArray[np.bool_] | None = None,
) -> Load:
    """From whole numbers that a file does not say to be directions or sizes."""
    ones = np.count_nonzero(np.abs(values) == 1)
    if ones == len(values):
        return one_each(values, time, real)
    values = values.astype(np.float64)
    size = np.abs(values)
    if holds_directions(size):
        if not size.all():
            raise TraceError(f"{where}: value {np.argmin(size)} is 0, which is no direction")
        return one_each(values, time, size == 1 if real is None else real & (size == 1))
    if ones >= max(10, len(size) / 10):
        other = size[(size > 1) & (size != DUMMY_VALUE)][0]
        raise TraceError(
            f"{where}: {ones} values are ±1 and one is {other:.0f}, so they are neither directions "
            f"nor packets' sizes; write ±1 for a cell and ±{DUMMY_VALUE} for a dummy"
        )
    least, most = LONE_CELL_BYTES
    if reading.cell_bytes is None and least <= size.min() and size.max() <= most:
        return one_each(values, time, real)
    header = _header_bytes(size) if reading.header_bytes is None else reading.header_bytes
    if header:
        reading.note(f"took {header} bytes of headers off each packet (--header-bytes)", where)
    return from_payloads(np.sign(values) * (size - header).clip(min=0), time, reading, where, real)


def holds_directions(size: NDArray[Any]) -> bool:
    """Among packets' sizes, the dummy's mark is one more size."""
    return bool(np.isin(size, (0, 1, DUMMY_VALUE)).all() and (size <= 1).any())


def from_payloads(
    signed_bytes: NDArray[Any],
    time: NDArray[Any] | None,
    reading: Reading,
    where: object,
    real: NDArray[np.bool_] | None = None,
) -> Load:
    """Each direction's running total is rounded to cells, so no remainder is lost or repeated."""
    cell_bytes = reading.cell_bytes or CELL_BYTES
    size = np.abs(signed_bytes)
    if size.sum() > MAX_LOAD_CELLS * cell_bytes:
        raise TraceError(f"{where}: as bytes, its sizes make over {MAX_LOAD_CELLS:,} cells")
    streams = [signed_bytes > 0, signed_bytes < 0]
    if real is not None:
        streams = [stream & kind for stream in streams for kind in (real, ~real)]
    cells = np.zeros(len(size), np.int64)
    for stream in streams:
        total = size[stream].astype(np.int64).cumsum()
        cells[stream] = np.diff((total + cell_bytes // 2) // cell_bytes, prepend=0)
    if not cells.any():
        raise TraceError(f"{where}: its {size.sum():.0f} bytes make no cell; remove it")
    reading.note(f"turned packets into cells of {cell_bytes} bytes (--cell-bytes)", where)
    packet = np.arange(len(size)).repeat(cells)
    return one_each(
        signed_bytes[packet],
        None if time is None else time[packet],
        None if real is None else real[packet],
    )


def one_each(
    signed: NDArray[Any], time: NDArray[Any] | None, real: NDArray[np.bool_] | None = None
) -> Load:
    """A cell for each sign, that of a zero included, on a clock that starts at the first."""
    direction = np.int8(UP) + np.int8(DOWN - UP) * np.signbit(signed)
    return Load(direction, None if time is None else (time - time[0]).astype(np.float32), real)


def _header_bytes(size: NDArray[np.float64]) -> int:
    """Sizes include headers if many are those of a bare acknowledgement, and none is less."""
    acks = size[np.isin(size, BARE_ACK_BYTES)].astype(np.int64)
    counts = np.bincount(acks, minlength=1)
    common = counts.max() >= max(3, len(size) / 20) and size.min() >= min(BARE_ACK_BYTES)
    return int(counts.argmax()) if common else 0
