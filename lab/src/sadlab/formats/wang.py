"""Wang-style text: one file per load, with lines of seconds and a signed value."""

from collections import Counter
from pathlib import Path

import numpy as np

from sadlab.formats import cells
from sadlab.formats.source import Load, Reading, Sites
from sadlab.formats.spool import Spool
from sadlab.formats.text import Table
from sadlab.traces import UNMONITORED, TraceError

NAME = "Wang-style text"


def read_load(path: Path, reading: Reading) -> Load:
    table = Table(path, "f8", "two numbers, such as 0.25 and -1, between spaces or tabs")
    value = table.value
    wrong = ~np.isfinite(value) | (value != np.rint(value))
    if not value.all() and cells.holds_directions(np.abs(value)):
        wrong |= value == 0
    table.refuse(wrong, "the second number must be +1, -1 or a signed size in whole bytes")
    return cells.from_values(value, table.time, reading, path)


def write(spool: Spool, sites: Sites, folder: Path) -> None:
    """Writes what an observer sees: dummies are not marked."""
    folder.mkdir()
    written: Counter[int] = Counter()
    for site, load in zip(sites.label.tolist(), spool, strict=True):
        if load.time is None:
            raise TraceError(f"{NAME} needs cell times, and this set has directions only")
        name = f"{written[site]}" if site == UNMONITORED else f"{site}-{written[site]}"
        written[site] += 1
        rows = zip(load.time.tolist(), load.direction.tolist(), strict=True)
        lines = "".join(f"{seconds:.6f}\t{direction}\n" for seconds, direction in rows)
        (folder / f"{name}.cell").write_text(lines, newline="\n")
