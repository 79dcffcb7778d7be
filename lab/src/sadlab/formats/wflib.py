"""WFlib's .npz files: `X` holds direction times seconds, or directions alone, and `y` labels."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from sadlab.archive import Archive
from sadlab.formats.builder import Builder
from sadlab.formats.labels import parse_labels, without_gaps
from sadlab.formats.matrix import rows_of, unpadded, whole_array
from sadlab.traces import MAX_CELLS, UNMONITORED, TraceError, Traces

# Our addition, which WFlib ignores: the label of unmonitored loads.
UNMONITORED_KEY = "unmonitored"
# A zero would end the trace, so no cell is written earlier than this.
EARLIEST = 1e-6


def read(archive: Archive) -> Traces:
    labels = whole_array(archive, "y")
    where = f"{archive.path}, `X`"
    builder = Builder(archive.path)
    timed = False
    for row, cells in enumerate(unpadded(rows_of(archive, "X"), where, timed=True)):
        time = np.abs(cells)
        backwards = np.diff(time, prepend=0) < 0
        if backwards.any():
            raise TraceError(
                f"{where}, row {row}: the time in column {np.argmax(backwards)} is earlier than "
                "the one before; values must be directions, or direction times seconds"
            )
        timed |= bool(time[0] != time[-1])
        builder.add(cells, time)
    label = parse_labels(labels, len(builder), f"{archive.path}, `y`")
    if UNMONITORED_KEY in archive:
        label[np.isin(label, archive.array(UNMONITORED_KEY))] = UNMONITORED
    traces = builder.finish(label)
    return traces if timed else replace(traces, time=None)


def write(traces: Traces, path: Path, length: int | None = None) -> None:
    """Writes rows of `length` cells, by default enough for the longest trace."""
    width = length or int(traces.lengths.max())
    if len(traces) * width > MAX_CELLS:
        raise TraceError(
            f"{len(traces)} rows of {width} cells are over the limit of {MAX_CELLS:,} values; "
            "choose a shorter --length"
        )
    label = without_gaps(traces.label).astype(np.int64)
    last = label.max() + 1
    label[label == UNMONITORED] = last
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("X.npy", "w", force_zip64=True) as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(traces), width)}
            npy.write_array_header_1_0(file, header)
            for index in range(len(traces)):
                file.write(_row(traces, index, width))
        for name, array in (("y", label), (UNMONITORED_KEY, np.array(last))):
            with archive.open(f"{name}.npy", "w") as file:
                npy.write_array(file, array)


def _row(traces: Traces, index: int, width: int) -> bytes:
    span = traces.span(index)
    direction = traces.direction[span][:width]
    row = np.zeros(width, "<f4")
    row[: len(direction)] = direction
    if traces.time is not None:
        time = traces.time[span][:width]
        row[: len(time)] *= np.maximum(time - time[0], EARLIEST)
    return row.tobytes()
