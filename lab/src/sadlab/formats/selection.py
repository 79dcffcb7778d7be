"""Inputs taken as one set, and which of their loads to read."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from sadlab.formats.labels import joined
from sadlab.formats.source import Load, Reading, Sites, Source
from sadlab.split import FEWEST_LOADS
from sadlab.traces import MAX_CELLS, UNMONITORED, TraceError, Traces, offsets_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    sources: Sequence[Source]
    reading: Reading
    _all: Sites
    _wanted: NDArray[np.bool_]

    @staticmethod
    def of(sources: Sequence[Source], reading: Reading) -> Selection:
        sites = joined([source.sites for source in sources])
        return Selection(sources, reading, sites, np.ones(len(sites.label), np.bool_))

    @property
    def sites(self) -> Sites:
        label = self._all.label[self._wanted]
        present = set(label.tolist())
        return Sites(label, {at: name for at, name in self._all.names.items() if at in present})

    @property
    def cells(self) -> float:
        """As far as the inputs tell before they are read."""
        return sum(source.cells * float(wanted.mean()) for source, wanted in self._parts())

    def thinned(self, per_site: int | None, unmonitored: int | None = None) -> Selection:
        """At most so many loads, evenly spread, since sets are sorted by date or popularity."""
        rows = np.flatnonzero(self._wanted)
        rows = rows[np.argsort(self._all.label[rows], kind="stable")]
        labels, firsts = np.unique(self._all.label[rows], return_index=True)
        wanted = np.zeros_like(self._wanted)
        for label, loads in zip(labels, np.split(rows, firsts[1:]), strict=True):
            count = min(
                len(loads), (unmonitored if label == UNMONITORED else per_site) or len(loads)
            )
            wanted[loads[np.arange(count) * len(loads) // count]] = True
        return replace(self, _wanted=wanted)

    def thinned_to(self, cells: int) -> Selection:
        """Every site, with as many loads as about so many cells allow. It tells the user."""
        label = self.sites.label
        loads = len(label) * cells / self.cells
        others = np.count_nonzero(label == UNMONITORED)
        sites = max(1, len(np.unique(label[label != UNMONITORED])))
        per_site = max(FEWEST_LOADS, int(loads * (1 - others / len(label)) / sites))
        thinned = self.thinned(per_site, max(FEWEST_LOADS, int(loads * others / len(label))))
        log.warning(
            "the set is over the limit of %s cells, so only %d of its %d loads are read, up to %d "
            "a site. An attacker with all would do better; --loads-per-site chooses how many",
            *(f"{MAX_CELLS:,}", len(thinned.sites.label), len(label), per_site),
        )
        return thinned

    def loads(self) -> Iterator[Load]:
        each = (load for source, wanted in self._parts() for load in source.loads(wanted))
        count = np.count_nonzero(self._wanted)
        yield from tqdm(each, "reading", count, unit="load", disable=None, leave=False)
        self.reading.show_notes()

    def gather(self) -> Traces:
        """In little more memory than the set takes. It has times only if every load has."""
        # A bytearray grows in place; a list of arrays would need its size again to be joined.
        direction, time, real = bytearray(), bytearray(), bytearray()
        lengths: list[int] = []
        for load in self.loads():
            before = len(direction)
            if before + len(load.direction) > MAX_CELLS:
                raise TraceError(
                    f"{self.sources[0].path}: the set is over the limit of {MAX_CELLS:,} cells; "
                    "read part of it with --loads-per-site"
                )
            direction += load.direction.tobytes()
            if load.time is not None and len(time) == 4 * before:
                time += load.time.tobytes()
            if load.real is not None and not load.real.all():
                real += b"\1" * (before - len(real)) + load.real.tobytes()
            lengths.append(len(load.direction))
        if real:
            real += b"\1" * (len(direction) - len(real))
        label, names = self.sites
        return Traces(
            direction=np.frombuffer(direction, np.int8),
            time=np.frombuffer(time, np.float32) if len(time) == 4 * len(direction) else None,
            offsets=offsets_of(lengths),
            label=label,
            real=np.frombuffer(real, np.bool_) if real else None,
            names=names,
        )

    def _parts(self) -> Iterator[tuple[Source, NDArray[np.bool_]]]:
        ends = np.cumsum([len(source.sites.label) for source in self.sources])
        return zip(self.sources, np.split(self._wanted, ends[:-1]), strict=True)
