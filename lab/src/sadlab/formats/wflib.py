"""WFlib's .npz files: `X` holds direction times seconds, or directions alone, and `y` labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sadlab.archive import Archive, NewArchive
from sadlab.formats import matrix
from sadlab.formats.source import Load, Reading, Sites, Source
from sadlab.formats.spool import Spool
from sadlab.traces import MAX_CELLS, UNMONITORED, TraceError, name_arrays, names_in

# Our addition, which WFlib ignores: the label of unmonitored loads.
UNMONITORED_KEY = "unmonitored"
# A zero would end the trace, so no cell is written earlier than this.
EARLIEST = 1e-6


def source(archive: Archive, reading: Reading) -> Source:
    found = matrix.source(archive, "X", "y", reading)
    if UNMONITORED_KEY not in archive:
        return found
    label = found.sites.label
    label[np.isin(label, archive.array(UNMONITORED_KEY))] = UNMONITORED
    sites = Sites(label, found.sites.names or names_in(archive))
    return replace(found, sites=sites, marks_unmonitored=True)


def write(spool: Spool, sites: Sites, path: Path, length: int | None = None) -> None:
    """Writes rows of `length` cells, by default enough for the longest trace."""
    rows, width = len(spool.lengths), length or max(spool.lengths)
    if length is None and rows * width > max(MAX_CELLS, 10 * sum(spool.lengths)):
        raise TraceError(f"{rows} rows of {width} cells would be mostly padding; choose a --length")
    label = sites.label.astype(np.int64)
    last = label.max() + 1
    label[label == UNMONITORED] = last
    with NewArchive(path) as archive:
        archive.add_pieces("X", "<f4", (rows, width), (_row(load, width) for load in spool))
        archive.add({"y": label, UNMONITORED_KEY: last, **name_arrays(sites.names)})


def _row(load: Load, width: int) -> NDArray[np.float32]:
    direction = load.direction[:width]
    row = np.zeros(width, np.float32)
    row[: len(direction)] = direction
    if load.time is not None:
        time = load.time[:width]
        row[: len(time)] *= np.maximum(time - time[0], EARLIEST)
    return row
