"""What the formats with one text file per load share."""

import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.formats.files import content_of
from sadlab.traces import TraceError

MAX_FILE_BYTES = 64 * 2**20
# As numpy.savetxt begins one. A bare # could be a spreadsheet's error in place of a time.
HEADER = "# "


class Table:
    """The lines of one file that are neither blank nor a header, each a time and a value.

    With `commas` a size may follow, which is NaN where it does not.
    """

    def __init__(self, path: Path, value_type: str, layout: str, *, commas: bool = False) -> None:
        self._path = path
        self._lines = _read_lines(path)
        columns = [("time", "f8"), ("value", value_type)]

        def parse(lines: list[str]) -> NDArray[Any]:
            if not commas:
                return np.loadtxt(lines, columns, comments=None, quotechar='"', ndmin=1)
            spaced = (line.replace(",", " ").replace(";", " ") + " nan" for line in lines)
            sized = [*columns, ("size", "f8")]
            return np.loadtxt(
                spaced, sized, comments=None, quotechar='"', usecols=(0, 1, 2), ndmin=1
            )

        filler = " \t,;" if commas else " \t"
        self._numbers = [
            at
            for at, line in enumerate(self._lines)
            if line.strip().strip(filler) and not line.startswith(HEADER)
        ]
        rows = [self._lines[at] for at in self._numbers]
        if not rows:
            raise TraceError(f"{path}: the file holds no cells; remove it")
        try:
            table = parse(rows)
        except ValueError:
            raise self._fault(_first_unreadable(rows, parse), f"expected {layout}") from None
        self.time: NDArray[np.float64] = table["time"]
        self.value: NDArray[Any] = table["value"]
        self.size: NDArray[np.float64] = table["size"] if commas else np.empty(0)
        self.refuse(~np.isfinite(self.time), "the time is not a finite number")
        self.refuse(
            np.diff(self.time, prepend=-np.inf) < 0,
            "the time is earlier than on the line before; a file holds one load, sorted by time",
        )

    def refuse(self, wrong: NDArray[np.bool_], cause: str) -> None:
        """Raises for the first row that is `wrong`."""
        if wrong.any():
            raise self._fault(int(np.argmax(wrong)), cause)

    def _fault(self, row: int, cause: str) -> TraceError:
        at = self._numbers[row]
        return TraceError(f"{self._path}, line {at + 1}: {cause}: {reprlib.repr(self._lines[at])}")


def _read_lines(path: Path) -> list[str]:
    try:
        return content_of(path, MAX_FILE_BYTES).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TraceError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None


def _first_unreadable(rows: list[str], parse: Callable[[list[str]], object]) -> int:
    low, high = 0, len(rows)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            parse(rows[low:middle])
            low = middle
        except ValueError:
            high = middle
    return low
