"""CSV with a row for each cell or packet: one load, or many with a column that tells them apart."""

import reprlib
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address
from itertools import compress
from pathlib import Path

import numpy as np
from dpkt.tcp import TH_ACK, TH_SYN
from numpy.typing import NDArray

from sadlab.formats import cells, link
from sadlab.formats.columns import REPEATED, Columns
from sadlab.formats.endpoint import Endpoint
from sadlab.formats.labels import numbered, site_of
from sadlab.formats.source import Load, Reading, Source
from sadlab.traces import TraceError

NAME = "CSV"
# A capture's own stamps may be this many seconds out of order.
CAPTURE_DISORDER = 0.1
# A load that lasts longer may be in another unit, and surely is if its times are whole.
LONG_LOAD_SECONDS = 600

Rows = NDArray[np.int64]


def read_load(path: Path, reading: Reading) -> Load:
    columns = Columns(path)
    rows, *others = _rows_of_loads(columns)
    if others:
        raise TraceError(f"{path}: it holds {len(others) + 1} loads; give it by its own name")
    return _load(columns, rows, reading, str(path))


def source(path: Path, site: int | str, reading: Reading) -> Source:
    """`site` is that of a table with no column for it."""
    columns = Columns(path)
    loads = _rows_of_loads(columns)
    sites = [site] * len(loads)
    if "site" in columns:
        sites = [site_of(columns.texts[int(columns["site"][rows[0]])]) for rows in loads]

    def read(wanted: NDArray[np.bool_]) -> Iterator[Load]:
        for rows in compress(loads, wanted):
            where = f"{path}, the load from line {columns.lines[rows[0]]}"
            yield _load(columns, rows, reading, where)

    return Source(path, numbered(sites), read, marks_unmonitored=False)


def _rows_of_loads(columns: Columns) -> list[Rows]:
    keys = [role for role in ("site", "load") if role in columns]
    if not keys:
        return [np.arange(len(columns.lines))]
    for role in keys if "" in columns.texts else []:
        empty = np.flatnonzero(columns[role] == columns.texts.index(""))
        columns.refuse(empty, f"`{columns.titles[role]}` is empty")
    _, load = link.group([columns[role] for role in keys])
    return np.split(np.argsort(load, kind="stable"), np.bincount(load).cumsum()[:-1])


def _load(columns: Columns, rows: Rows, reading: Reading, where: str) -> Load:
    sized = next((role for role in ("payload", "size") if role in columns), None)
    addressed = any(f"sender{v}" in columns and f"receiver{v}" in columns for v in ("", "6"))
    if columns.unused:
        reading.note("ignored some columns", f"{where}: {reprlib.repr(columns.unused)}")
    time: NDArray[np.float64] | None
    values: NDArray[np.float64] | NDArray[np.int64]
    real = None
    if sized and addressed and "direction" not in columns:
        time, values = link.follow(_packets(columns, rows, sized, where), reading, where)
    else:
        values = _signed(columns, rows, sized, where)
        if "real" in columns or "dummy" in columns:
            real = columns["real"][rows] == 1 if "real" in columns else columns["dummy"][rows] == 0
        if "time" not in columns:
            reading.note("found no column for the time", where)
        time = _times(columns, rows, 0) if "time" in columns else None
    if time is not None and time[-1] - time[0] > LONG_LOAD_SECONDS:
        reading.note(f"took the time for seconds, though over {LONG_LOAD_SECONDS} pass", where)
    convert = cells.from_payloads if sized == "payload" else cells.from_values
    return convert(values, time, reading, where, real)


def _times(columns: Columns, rows: Rows, disorder: float) -> NDArray[np.float64]:
    time, title = columns["time"][rows], columns.titles["time"]
    columns.refuse(
        rows[1:][np.diff(time) < -disorder],
        "the time is earlier than on the load's line before; sort each load by time, and tell "
        "loads apart with the columns `site` and `load`",
    )
    if time[-1] - time[0] > LONG_LOAD_SECONDS and (time == np.rint(time)).all():
        columns.refuse(rows, f"`{title}` is not in seconds; name it time_ms, time_us or time_ns")
    if len(time) > 2 and time[0] == time[-1] > 1e9:
        columns.refuse(rows, f"`{title}` was rounded to one value; save it with all its digits")
    return time


def _signed(columns: Columns, rows: Rows, sized: str | None, where: str) -> NDArray[np.float64]:
    if sized is None:
        direction = columns["direction"][rows]
        if cells.holds_directions(np.abs(direction)):
            columns.refuse(rows[direction == 0], "the direction is 0; write +1 for out, -1 for in")
        return direction
    size = columns[sized][rows]
    columns.refuse(rows[np.isnan(size)], f"`{columns.titles[sized]}` is empty")
    if "direction" not in columns:
        if not (columns[sized] < 0).any():
            raise TraceError(
                f"{where}: no size is negative, and no column gives the `direction`, or the "
                "`source` and `destination`"
            )
        return size
    direction = columns["direction"][rows]
    columns.refuse(rows[direction == 0], "the direction is 0; write +1 for out, -1 for in")
    columns.refuse(rows[(size < 0) & (direction > 0)], "the size's sign is against the direction")
    return np.copysign(size, direction)


def _packets(columns: Columns, rows: Rows, sized: str, where: str) -> link.Packets:
    """A capture as tshark or Wireshark exports it."""
    if "time" not in columns:
        raise TraceError(f"{where}: add a column `time` or `frame.time_relative`")
    time = _times(columns, rows, CAPTURE_DISORDER)

    def whole(role: str) -> NDArray[np.int64]:
        if role not in columns:
            return np.zeros(len(rows), np.int64)
        return np.nan_to_num(columns[role][rows]).astype(np.int64)

    def end(side: str, packet: int) -> Endpoint:
        roles = [role for role in (side, f"{side}6") if role in columns]
        text = "".join(columns.texts[int(columns[role][rows[packet]])] for role in roles)
        return Endpoint(_address(text), int(ports[side][packet]) or None)

    ports = {side: whole(f"{side}_port") for side in ("sender", "receiver")}
    addresses = [whole(f"{side}{version}") for side in ports for version in ("", "6")]
    examples, flow = link.group([*addresses, *ports.values()])
    flows = [(end("sender", packet), end("receiver", packet)) for packet in examples]
    is_ip = np.array([all(each.address for each in ends) for ends in flows])[flow]
    if not is_ip.any():
        raise TraceError(f"{where}: it has no IP addresses; export it without name resolution")
    if "sender_port" in columns:
        is_ip &= ports["sender"] > 0
    flags = whole("flags") | whole("info")
    if "syn" in columns and "ack" in columns:
        flags |= TH_SYN * whole("syn") | TH_ACK * whole("ack")
    size = np.abs(whole(sized)) * is_ip
    if sized == "payload" and "sequence" in columns:
        return link.Packets(time, flow, flows, size, flags, whole("sequence"))
    return link.Packets(time, flow, flows, size * (flags & REPEATED == 0), flags, None)


def _address(text: str) -> IPv4Address | IPv6Address | None:
    """None for a frame that is not IP, such as ARP's."""
    try:
        return ip_address(text)
    except ValueError:
        return None
