"""Loads that wait on disk, since a file's header needs to know all their lengths."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sadlab.formats.source import Load
from sadlab.traces import DOWN, UP


class Spool:
    """It gives times only if every load has them, and `real` only if any has a dummy."""

    def __init__(self, loads: Iterable[Load], scratch: Path) -> None:
        self._bits, self._times = scratch / "bits", scratch / "times"
        self.lengths: list[int] = []
        self.timed, self.has_dummies = True, False
        with self._bits.open("xb") as bits, self._times.open("xb") as times:
            for direction, time, real in loads:
                self.lengths.append(len(direction))
                dummy = np.zeros(len(direction), np.bool_) if real is None else ~real
                bits.write(np.packbits([direction == DOWN, dummy]).tobytes())
                self.has_dummies |= bool(dummy.any())
                if time is None:
                    self.timed = False
                else:
                    times.write(time.tobytes())

    def __iter__(self) -> Iterator[Load]:
        with self._bits.open("rb") as bits, self._times.open("rb") as times:
            for length in tqdm(self.lengths, "writing", unit="load", disable=None, leave=False):
                packed = np.frombuffer(bits.read(-(-length // 4)), np.uint8)
                down, dummy = np.unpackbits(packed, count=2 * length).view(np.int8).reshape(2, -1)
                yield Load(
                    UP + (DOWN - UP) * down,
                    np.frombuffer(times.read(4 * length), np.float32) if self.timed else None,
                    dummy == 0 if self.has_dummies else None,
                )
