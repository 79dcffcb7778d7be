"""The attacker whom training plays against: a table from paths to sites, which forgets.

It sees too few visits to judge rare paths, so it suits only a menu with few common ones.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

WORLD = 100
# The table's accuracy sums a maximum over sites. This norm stands in for it, and has a slope.
NORM = 4
# A path that nobody has been seen to take is blamed as if so many other sites took it too.
UNSEEN_RIVALS = 2

Path = NDArray[np.int16]
Worlds = NDArray[np.int64]


class Watcher:
    """Keeps about `memory` visits to each of so many sites. Paths come one for each site."""

    def __init__(self, sites: int, memory: int) -> None:
        self.sites, self.keep = sites, 1 - 1 / memory
        self.counts: dict[bytes, NDArray[np.float64]] = {}

    def draw_worlds(self, rng: np.random.Generator) -> Worlds:
        """A random closed world for each site."""
        return rng.permutation(self.sites) % max(1, round(self.sites / WORLD))

    def blame(self, paths: Sequence[Path], worlds: Worlds) -> NDArray[np.float64]:
        """How much each path adds to the accuracy within its world."""
        counts = self._rivals(paths, worlds)
        others = ((counts**NORM).sum(1) - counts.diagonal() ** NORM).clip(0) + UNSEEN_RIVALS
        own = (counts.diagonal() + 1) ** NORM
        return np.asarray((own / (own + others)) ** (1 - 1 / NORM))

    def watch(self, paths: Sequence[Path], worlds: Worlds) -> float:
        """Guesses the site of each path and then learns it. Returns the accuracy."""
        counts = self._rivals(paths, worlds)
        is_best = (counts == counts.max(1, keepdims=True)) & (worlds == worlds[:, None])
        for site, path in enumerate(paths):
            self.counts.setdefault(path.tobytes(), np.zeros(self.sites))[site] += 1
        self.counts = {key: row * self.keep for key, row in self.counts.items() if row.sum() > 0.1}
        return float((is_best.diagonal() / is_best.sum(1)).mean())

    def _rivals(self, paths: Sequence[Path], worlds: Worlds) -> NDArray[np.float64]:
        """For each site's path, how often each site of its world has taken that."""
        never = np.zeros(self.sites)
        counts = np.stack([self.counts.get(path.tobytes(), never) for path in paths])
        return np.asarray(counts * (worlds == worlds[:, None]))
