"""Our own trace file, read and written in pieces so that it may be larger than memory."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sadlab.archive import Archive, NewArchive
from sadlab.formats.source import Load, Sites, Source
from sadlab.formats.spool import Spool
from sadlab.traces import FORMAT_VERSION, Layout, name_arrays, offsets_of

PIECE_CELLS = 2**22


def source(archive: Archive) -> Source:
    layout = Layout.of(archive)
    firsts = np.unique(layout.offsets[:-1] // PIECE_CELLS, return_index=True)[1].tolist()
    bounds = [*firsts, len(layout.label)]

    def read(wanted: NDArray[np.bool_]) -> Iterator[Load]:
        with Archive(archive.path) as again:
            for (first, end), piece in zip(
                pairwise(bounds), layout.pieces(again, bounds), strict=True
            ):
                for span in map(piece.span, np.flatnonzero(wanted[first:end]).tolist()):
                    yield Load(
                        piece.direction[span],
                        None if piece.time is None else piece.time[span],
                        None if piece.real is None else piece.real[span],
                    )

    sites = Sites(layout.label, layout.names)
    return Source(archive.path, sites, read, cells=int(layout.offsets[-1]))


def write(spool: Spool, sites: Sites, path: Path) -> None:
    offsets = offsets_of(spool.lengths)
    shape = (int(offsets[-1]),)
    with NewArchive(path) as archive:
        archive.add({"format": np.int32(FORMAT_VERSION), "offsets": offsets, "label": sites.label})
        archive.add(name_arrays(sites.names))
        archive.add_pieces("direction", "i1", shape, (load.direction for load in spool))
        if spool.timed:
            archive.add_pieces("time", "<f4", shape, (load.time for load in spool))
        if spool.has_dummies:
            archive.add_pieces("real", "?", shape, (load.real for load in spool))
