"""Wang-style text: one file per load, with lines of seconds and a signed value."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sadlab.formats.builder import Builder
from sadlab.formats.labels import without_gaps
from sadlab.formats.text import Table, each_file, note_strays
from sadlab.traces import UNMONITORED, TraceError, Traces

NAME = "Wang-style text"
FILE_NAME = re.compile(r"(?:([0-9]{1,9})-)?([0-9]+)(?:\.cell)?", re.IGNORECASE)
# How several published simulators write a dummy.
DUMMY_VALUE = 888


def recognises(folder: Path) -> bool:
    return any(FILE_NAME.fullmatch(path.name) and path.is_file() for path in folder.iterdir())


def read(folder: Path) -> Traces:
    files = _list_files(folder)
    order = sorted(files, key=lambda load: (load[0] == UNMONITORED, load))
    builder = Builder(folder)
    values_are_sizes = False
    has_plain_cells = False
    for table in each_file([files[load] for load in order], _read_load):
        size = np.abs(table.value)
        real = size != DUMMY_VALUE
        values_are_sizes |= bool((size[real] != 1).any())
        has_plain_cells |= bool(real.any())
        builder.add(table.value, table.time, real)
    traces = builder.finish([site for site, _ in order])
    # Among packet sizes, 888 is one more size.
    return traces if has_plain_cells and not values_are_sizes else replace(traces, real=None)


def _list_files(folder: Path) -> dict[tuple[int, int], Path]:
    files: dict[tuple[int, int], Path] = {}
    strays = []
    for path in sorted(folder.iterdir()):
        name = FILE_NAME.fullmatch(path.name)
        if name is None or path.is_dir():
            strays.append(path)
            continue
        load = int(name[1] or UNMONITORED), int(name[2])
        if load in files:
            raise TraceError(f"{files[load]} and {path} name the same load; remove one")
        files[load] = path
    note_strays(folder, strays)
    return files


def _read_load(path: Path) -> Table:
    table = Table(path, "f8", "two numbers, such as 0.25 and -1, between spaces or tabs")
    value = table.value
    table.refuse(
        ~np.isfinite(value) | (value == 0) | (value != np.rint(value)),
        "the second number must be a direction or a signed size: whole, and not 0",
    )
    return table


def write(traces: Traces, folder: Path) -> None:
    """Writes what an observer sees: dummies are not marked."""
    time = traces.require_time(NAME)
    folder.mkdir()
    written: Counter[int] = Counter()
    sites = without_gaps(traces.label).tolist()
    for index, site in enumerate(tqdm(sites, "writing", unit="file", disable=None, leave=False)):
        name = f"{written[site]}" if site == UNMONITORED else f"{site}-{written[site]}"
        written[site] += 1
        span = traces.span(index)
        cells = zip(time[span].tolist(), traces.direction[span].tolist(), strict=True)
        lines = "".join(f"{seconds:.6f}\t{direction}\n" for seconds, direction in cells)
        (folder / f"{name}.cell").write_text(lines, newline="\n")
