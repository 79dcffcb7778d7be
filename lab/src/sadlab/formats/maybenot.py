"""The Maybenot simulator's logs: a folder per class, with lines of nanoseconds and an event."""

import re
from pathlib import Path

import numpy as np

from sadlab.formats.builder import Builder
from sadlab.formats.text import Table, each_file, note_strays
from sadlab.traces import DOWN, UNMONITORED, UP, Traces

NAME = "Maybenot logs"
CLASS_NAME = re.compile(r"([0-9]{1,9})|unmonitored", re.IGNORECASE)
FILE_NAME = re.compile(r"([0-9]+(?:-[0-9]+)*)\.log", re.IGNORECASE)
SENT = ("s", "sn", "sp")
RECEIVED = ("r", "rn", "rp")
PADDING = ("sp", "rp")


def recognises(folder: Path) -> bool:
    return bool(_list_files(folder)[0])


def read(folder: Path) -> Traces:
    files, strays = _list_files(folder)
    note_strays(folder, strays)
    builder = Builder(folder)
    for table in each_file([path for _, _, path in files], _read_load):
        direction = np.where(np.isin(table.value, SENT), UP, DOWN)
        seconds = (table.time - table.time[0]) / 1e9
        builder.add(direction, seconds, ~np.isin(table.value, PADDING))
    return builder.finish([site for site, _, _ in files])


def _list_files(folder: Path) -> tuple[list[tuple[int, list[int], Path]], list[Path]]:
    """The logs in order, each with its class and its name's numbers, and everything else."""
    files, strays = [], []
    for inner in folder.iterdir():
        site = CLASS_NAME.fullmatch(inner.name)
        if site is None or not inner.is_dir():
            strays.append(inner)
            continue
        for path in inner.iterdir():
            if name := FILE_NAME.fullmatch(path.name):
                numbers = [int(number) for number in name[1].split("-")]
                files.append((int(site[1] or UNMONITORED), numbers, path))
            else:
                strays.append(path)
    return sorted(files, key=lambda file: (file[0] == UNMONITORED, file)), strays


def _read_load(path: Path) -> Table:
    # One letter more than any event, so that a longer word is not cut down to a valid one.
    table = Table(path, "U3", "nanoseconds and an event, such as 2500,s", commas=True)
    events = SENT + RECEIVED
    table.refuse(~np.isin(table.value, events), f"the event must be one of {', '.join(events)}")
    table.refuse(table.time != np.rint(table.time), "the time must be whole nanoseconds")
    return table
