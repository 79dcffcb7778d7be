"""What every reader takes and gives, so that a set can be read a load at a time."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.formats.endpoint import Endpoint

log = logging.getLogger(__name__)


class Load(NamedTuple):
    direction: NDArray[np.int8]
    time: NDArray[np.float32] | None = None
    real: NDArray[np.bool_] | None = None


class Sites(NamedTuple):
    """Each load's label, and the names of those labels that have one."""

    label: NDArray[np.int32]
    names: Mapping[int, str]


@dataclass(frozen=True)
class Source:
    """One input, of which only the labels need have been read."""

    path: Path
    sites: Sites
    # The loads that a mask picks, in order.
    loads: Callable[[NDArray[np.bool_]], Iterator[Load]]
    marks_unmonitored: bool = True
    # A matrix's padding included. 0 where only reading would tell.
    cells: int = 0


@dataclass(frozen=True)
class Reading:
    """What the user says about packets, and what the readers had to assume."""

    client: Endpoint | None = None
    bridges: tuple[Endpoint, ...] = ()
    cell_bytes: int | None = None
    header_bytes: int | None = None
    _counts: Counter[str] = field(default_factory=Counter, init=False)
    _examples: dict[str, str] = field(default_factory=dict, init=False)

    def note(self, assumption: str, example: object) -> None:
        self._counts[assumption] += 1
        self._examples.setdefault(assumption, str(example))

    def show_notes(self) -> None:
        """Each once, however many loads it concerns."""
        for assumption, count in self._counts.items():
            log.warning("%s: %d load(s), such as %s", assumption, count, self._examples[assumption])
        self._counts.clear()
        self._examples.clear()
