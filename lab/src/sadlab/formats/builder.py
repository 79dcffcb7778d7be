"""Gathers loads one at a time, in little more memory than the finished set takes."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sadlab.traces import MAX_CELLS, TraceError, Traces, offsets_of


class Builder:
    def __init__(self, source: Path) -> None:
        self._source = source
        # A bytearray grows in place; a list of arrays would need its size again to be joined.
        self._direction = bytearray()
        self._time = bytearray()
        self._real = bytearray()
        self._lengths: list[int] = []

    def __len__(self) -> int:
        return len(self._lengths)

    def add(
        self,
        signs: NDArray[Any],
        time: NDArray[Any] | None = None,
        real: NDArray[np.bool_] | None = None,
    ) -> None:
        """Adds a load, on a clock that starts at its first cell. Only signs are kept."""
        if len(self._direction) + len(signs) > MAX_CELLS:
            raise TraceError(f"{self._source}: the set is over the limit of {MAX_CELLS:,} cells")
        self._direction += np.sign(signs).astype(np.int8).tobytes()
        if time is not None:
            self._time += (time - time[0]).astype(np.float32).tobytes()
        if real is not None:
            self._real += real.tobytes()
        self._lengths.append(len(signs))

    def finish(self, label: ArrayLike) -> Traces:
        real = np.frombuffer(self._real, np.bool_)
        traces = Traces(
            direction=np.frombuffer(self._direction, np.int8),
            time=np.frombuffer(self._time, np.float32) if self._time else None,
            offsets=offsets_of(self._lengths),
            label=np.asarray(label, np.int32),
            real=None if real.all() else real,
        )
        try:
            traces.check()
        except TraceError as error:
            raise TraceError(f"{self._source}: {error}") from None
        return traces
