"""Reads the columns of a CSV file by the names in its header."""

import csv
import io
import math
import re
import reprlib
from array import array
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sadlab.formats.files import opened
from sadlab.traces import DOWN, UP, TraceError

DELIMITERS = ",;\t|"
# A title or a spreadsheet's `sep=` may stand above the header.
LINES_BEFORE_HEADER = 20
UNITS = {"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 1e3, "us": 1e6, "μs": 1e6, "ns": 1e9}
TIME = rf"(?:rel_|relative_)?(?:time(?:_?stamp)?|ts|t|seconds)(?:_({'|'.join(UNITS)}))?"
# What a column means, and its names in order of preference, with _ for any punctuation.
ROLES = {
    "time": (TIME, "frame_time_relative", "frame_time_epoch"),
    "direction": ("direction", "dir"),
    "payload": ("tcp_len", "payload(_len|_length|_size|_bytes)?"),
    "size": ("(packet_|pkt_|signed_)?(size|length|len|bytes)(_bytes)?", "ip_len", "frame_len"),
    "real": ("(is_)?real",),
    "dummy": ("(is_)?(dummy|padding)",),
    "site": ("(web)?site(_name|_id)?", "label", "class", "domain", "url"),
    "load": ("(load|visit|trace|instance|sample|run|session|capture)(_id|_no|_number)?", "file"),
    "sender": ("ip_src", "(source|src)(_ip)?"),
    "receiver": ("ip_dst", "(destination|dst)(_ip)?"),
    "sender6": ("ipv6_src",),
    "receiver6": ("ipv6_dst",),
    "sender_port": ("tcp_srcport", "(source|src|s)_?port"),
    "receiver_port": ("tcp_dstport", "(destination|dst|d)_?port"),
    "sequence": ("tcp_seq(_raw)?",),
    "flags": ("tcp_flags",),
    "syn": ("tcp_flags_syn",),
    "ack": ("tcp_flags_ack",),
    "info": ("info",),
}
TEXTS = ("site", "load", "sender", "receiver", "sender6", "receiver6")
DIRECTIONS = {
    **dict.fromkeys(("out", "outgoing", "outbound", "up", "sent", "send", "s", "+"), UP),
    **dict.fromkeys(("in", "incoming", "inbound", "down", "received", "recv", "r", "-"), DOWN),
}
# For Wireshark's Info column: TCP's own two flags, and one beyond them.
SYN, SYN_ACK, REPEATED = 0x02, 0x12, 0x1000


class Columns:
    """Numbers by role. A column of text holds indices into `texts`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.titles: dict[str, str] = {}
        self._codes: dict[str, int] = {}
        with opened(path) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as text:  # type: ignore[type-var]
            try:
                self._read(text)
            except UnicodeDecodeError:
                raise TraceError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
            except csv.Error as error:
                raise TraceError(f"{path}: not CSV ({error})") from None
        self.texts = list(self._codes)

    def __contains__(self, role: str) -> bool:
        return role in self._values

    def __getitem__(self, role: str) -> NDArray[np.float64]:
        return np.frombuffer(self._values[role])

    def refuse(self, rows: NDArray[np.int64], cause: str) -> None:
        """Raises for the first of `rows`, if there is one."""
        if len(rows):
            raise TraceError(f"{self.path}, line {self.lines[rows[0]]}: {cause}")

    def _read(self, text: Iterator[str]) -> None:
        start = list(islice(text, LINES_BEFORE_HEADER))
        skipped, delimiter, header = _find_header(self.path, start)
        places = _places(self.path, header)
        self.titles = {role: header[at] for role, at in places.items()}
        self.unused = [title for title in header if title and title not in self.titles.values()]
        self._values = {role: array("d") for role in places}
        plan = [(at, self._parser(role), self._values[role].append) for role, at in places.items()]
        self.lines = array("q")
        rows = csv.reader(chain(start[skipped:], text), delimiter=delimiter, skipinitialspace=True)
        for row in rows:
            line = skipped + rows.line_num
            if not "".join(row).strip() or row[0].startswith("# "):
                continue
            if len(row) <= max(places.values()) or "".join(row[len(header) :]).strip():
                cause = f"{len(row)} fields under {len(header)} columns"
                if len(row) > len(header) and delimiter == ",":
                    cause += "; with decimal commas, put semicolons between the fields"
                raise TraceError(f"{self.path}, line {line}: {cause}")
            self.lines.append(line)
            for at, parse, append in plan:
                try:
                    append(parse(row[at].strip()))
                except ValueError as error:
                    value = f"`{header[at]}` is {reprlib.repr(row[at])}"
                    raise TraceError(f"{self.path}, line {line}: {value}: {error}") from None
        if not self.lines:
            raise TraceError(f"{self.path}: the file holds no cells; remove it")

    def _parser(self, role: str) -> Callable[[str], float]:
        if role in TEXTS:
            return lambda text: self._codes.setdefault(text, len(self._codes))
        if role == "time":
            named = re.fullmatch(TIME, _plain(self.titles[role]))
            per_second = UNITS[(named and named[1]) or ""]
            return lambda text: _number(text) / per_second
        if role == "info":
            return _flags_in_info
        return _whole if role == "sequence" else cache(_PARSERS.get(role, _whole))


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines come before the data, the delimiter, and the columns' titles."""
    seen: list[str] = []
    for at, line in enumerate(lines):
        for delimiter in DELIMITERS:
            fields = [each.strip() for each in next(csv.reader([line], delimiter=delimiter), [])]
            roles = {_role(field)[0] for field in fields}
            if roles & {"direction", "size", "payload"} and len(roles) > 1:
                return at + 1, delimiter, fields
            # Only the commonest layout can do without a header. 0,5;1 must not split at its comma.
            if not seen and len(fields) == 2 and all(map(_is_number, fields)):
                return at, delimiter, ["time", "direction"]
        if line.strip() and not line.startswith("# "):
            seen.append(line.strip())
    raise TraceError(
        f"{path}: expected a header with `time`, and `direction` or a signed `size`, a row for "
        f"each packet (for tshark, add -E header=y); it begins {seen[0][:80] if seen else ''!r}"
    )


def _places(path: Path, header: list[str]) -> dict[str, int]:
    """Each role's column."""
    best: dict[str, tuple[int, int]] = {}
    for at, title in enumerate(header):
        role, rank = _role(title)
        if role in best and best[role][0] == rank:
            other = header[best[role][1]]
            raise TraceError(
                f"{path}: both `{other}` and `{title}` could be the {role}; rename one"
            )
        if role and (role not in best or rank < best[role][0]):
            best[role] = rank, at
    return {role: at for role, (_, at) in best.items()}


@cache
def _role(title: str) -> tuple[str, int]:
    for role, names in ROLES.items():
        for rank, name in enumerate(names):
            if re.fullmatch(name, _plain(title)):
                return role, rank
    return "", 0


def _plain(title: str) -> str:
    return re.sub(r"[\W_]+", "_", title.casefold()).strip("_").removeprefix("ws_col_")


def _number(text: str) -> float:
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("expected a plain number")
    return number


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?", text, re.IGNORECASE))


def _whole(text: str) -> float:
    """NaN for an empty field, which tshark leaves in a packet that is not TCP."""
    if not text:
        return math.nan
    if re.fullmatch(r"[-+]?(?!1[.,]000)[1-9][0-9]?[.,][0-9]{3}", text):
        raise ValueError("expected a whole number, with no mark between its thousands")
    number = int(text, 16) if text.startswith("0x") else _number(text)
    if number != round(number) or abs(number) >= 2**32:
        raise ValueError("expected a whole number of up to 32 bits")
    return number


def _size(text: str) -> float:
    if re.fullmatch(r"[-+]?1[.,]000", text):
        raise ValueError("that could be 1 or 1000; write it without a mark")
    return _whole(text)


def _direction(text: str) -> float:
    if text.lower() in DIRECTIONS:
        return DIRECTIONS[text.lower()]
    if not _is_number(text.replace("\N{MINUS SIGN}", "-")):
        raise ValueError("expected +1 or `out` from the client, and -1 or `in` to it")
    return _whole(text)


def _truth(text: str) -> float:
    truths = {"true": 1, "1": 1, "1.0": 1, "yes": 1, "false": 0, "0": 0, "0.0": 0, "no": 0, "": 0}
    if text.lower() not in truths:
        raise ValueError("expected true or false")
    return truths[text.lower()]


def _flags_in_info(text: str) -> float:
    flags = SYN_ACK if "[SYN, ACK" in text else SYN if "[SYN" in text else 0
    return flags | REPEATED * ("Retransmission]" in text)


_PARSERS: dict[str, Callable[[str], float]] = {
    "direction": _direction,
    **dict.fromkeys(("size", "payload"), _size),
    **dict.fromkeys(("real", "dummy", "syn", "ack"), _truth),
}
