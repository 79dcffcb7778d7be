"""The table from paths to sites. With enough visits it is the best attacker that there can be."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from sadlab.attacks.base import Scores
from sadlab.picks.symbols import MenuPath, Picks

# How many visits a prefix weighs against the next longer one: enough to break its ties.
TIE_BREAK = 1e-3


class Leak(NamedTuple):
    """What a table tells of its own training visits. Rare paths make both figures too high."""

    paths: int
    accuracy: float
    bits: float


class PathTable:
    def __init__(self, visits: Iterable[tuple[Picks, int]], classes: int) -> None:
        """From each training visit's picks and target."""
        seen: dict[MenuPath, tuple[Picks, list[int]]] = {}
        for load, target in visits:
            seen.setdefault(load.path(), (load, []))[1].append(target)
        # In order, so that the paths with one prefix lie side by side.
        self._paths = sorted(seen)
        self.examples = [seen[path][0] for path in self._paths]
        rows = [np.bincount(seen[path][1], minlength=classes) for path in self._paths]
        self.counts = np.array(rows, np.int32)
        self._before = np.zeros((len(rows) + 1, classes), np.int32)
        np.cumsum(self.counts, axis=0, out=self._before[1:])

    def read(self, loads: Sequence[Picks]) -> Scores:
        """Each site's share of the visits with the longest seen prefix of each load's path."""
        paths = [load.path() for load in loads]
        shares = {path: self._shares(path) for path in set(paths)}
        return np.array([shares[path] for path in paths], np.float32)

    def visits_like(self, loads: Sequence[Picks]) -> NDArray[np.int32]:
        """The visits to each site that took each load's very path."""
        rows = dict(zip(self._paths, self.counts, strict=True))
        unseen = np.zeros_like(self.counts[0])
        return np.array([rows.get(load.path(), unseen) for load in loads])

    def leak(self) -> Leak:
        visits = int(self.counts.sum())

        def entropy(counts: NDArray[np.integer]) -> float:
            shares = counts[counts > 0] / visits
            return float(-xlogy(shares, shares).sum() / np.log(2))

        bits = entropy(self.counts.sum(0)) + entropy(self.counts.sum(1)) - entropy(self.counts)
        return Leak(len(self._paths), int(self.counts.max(1).sum()) / visits, max(0.0, bits))

    def _shares(self, path: MenuPath) -> NDArray[np.float64]:
        shares: NDArray[np.float64] = self._before[-1] / self._before[-1].sum()
        for low, high in self._narrowing(path):
            counts = self._before[high] - self._before[low]
            shares = (counts + TIE_BREAK * shares) / (counts.sum() + TIE_BREAK)
        return shares

    def _narrowing(self, path: MenuPath) -> Iterator[tuple[int, int]]:
        """The rows of each seen prefix that has fewer than the one before it."""
        rows = 0, len(self._paths)
        for place, token in enumerate(path):
            low, high = (
                bisect_left(self._paths, (*path[:place], token + step), *rows) for step in (0, 1)
            )
            if low == high:
                return
            if (low, high) != rows:
                yield (rows := (low, high))
