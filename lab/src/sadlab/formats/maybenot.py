"""The Maybenot simulator's log of one load: lines of nanoseconds, an event and perhaps a size."""

from pathlib import Path

import numpy as np

from sadlab.formats import cells
from sadlab.formats.source import Load, Reading
from sadlab.formats.text import Table
from sadlab.traces import DOWN, UP

NAME = "Maybenot logs"
SENT = ("s", "sn", "sp")
RECEIVED = ("r", "rn", "rp")
PADDING = ("sp", "rp")


def read_load(path: Path, reading: Reading) -> Load:
    # One letter more than any event, so that a longer word is not cut down to a valid one.
    table = Table(path, "U3", "nanoseconds and an event, such as 2500,s or 2500,s,514", commas=True)
    events = SENT + RECEIVED
    table.refuse(~np.isin(table.value, events), f"the event must be one of {', '.join(events)}")
    table.refuse(table.time != np.rint(table.time), "the time must be whole nanoseconds")
    direction = np.where(np.isin(table.value, SENT), UP, DOWN)
    seconds = (table.time - table.time[0]) / 1e9
    real = ~np.isin(table.value, PADDING)
    if np.isnan(table.size).all():
        return cells.one_each(direction, seconds, real)
    size = np.where(np.isnan(table.size), reading.cell_bytes or cells.CELL_BYTES, table.size)
    table.refuse(np.isinf(size) | (size != np.abs(np.rint(size))), "the size must be whole bytes")
    return cells.from_values(direction * size, seconds, reading, path, real)
