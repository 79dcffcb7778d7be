"""The attacker whom training plays against. It learns to name sites from their paths.

A table from paths to sites would be exact, but with the few visits that training can afford it
misses most of what rare paths tell, and training would make every path rare.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

WORLD = 100
# Accuracy sums a maximum over sites. This norm stands in for it, and has a slope.
NORM = 4
HIDDEN, LESSONS, LESSON_ROWS = 96, 16, 512

Path = NDArray[np.int16]


class Watcher:
    """Learns from the last `memory` visits to each of so many sites."""

    def __init__(self, sites: int, memory: int, fitted: int) -> None:
        """The menu's first `fitted` segments are for pages, and the next two are the trickle."""
        self.sites, self.fitted = sites, fitted
        self.seen: deque[Tensor] = deque(maxlen=memory)
        width = self._features([np.zeros(1, np.int16)]).shape[1]
        layers = nn.Linear(width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 24), nn.Linear(24, sites)
        self.network = nn.Sequential(*layers)
        self.optimizer = torch.optim.AdamW(self.network.parameters(), 0.003, weight_decay=0.1)

    def draw_worlds(self) -> Tensor:
        """A random closed world for each site."""
        return torch.randperm(self.sites) % max(1, round(self.sites / WORLD))

    def blame(self, paths: Sequence[Path], worlds: Tensor) -> NDArray[np.float64]:
        """How much a path for each site adds to the accuracy within its world."""
        share = (NORM * self._logits(self._features(paths), worlds)).softmax(1).diagonal()
        return (share ** (1 - 1 / NORM)).double().numpy()

    def watch(self, paths: Sequence[Path], worlds: Tensor) -> float:
        """Guesses the site of each path and then learns it. Returns the accuracy."""
        self.seen.append(features := self._features(paths))
        right = self._logits(features, worlds).argmax(1) == torch.arange(self.sites)
        seen = torch.cat([*self.seen])
        for rows in torch.randint(len(seen), (LESSONS, LESSON_ROWS)):
            loss = nn.functional.cross_entropy(self.network(seen[rows]), rows % self.sites)
            self.optimizer.zero_grad()
            torch.autograd.backward(loss)
            self.optimizer.step()
        return float(right.float().mean())

    @torch.no_grad()
    def _logits(self, features: Tensor, worlds: Tensor) -> Tensor:
        logits: Tensor = self.network(features)
        return logits.masked_fill(worlds != worlds[:, None], -torch.inf)

    def _features(self, paths: Sequence[Path]) -> Tensor:
        """How often each segment came before the first restart, and after it."""
        counts = np.zeros((len(paths), 2, self.fitted + 1), np.float32)
        for row, path in zip(counts, paths, strict=True):
            picks = path[path >= 0]
            has_rested = np.maximum.accumulate(np.isin(picks, [self.fitted, self.fitted + 1]))
            is_busy = (picks < self.fitted) | (picks > self.fitted + 1)
            np.add.at(row, (has_rested[is_busy] * 1, picks[is_busy].clip(max=self.fitted)), 1)
        rests = [np.sum((path == self.fitted) | (path == self.fitted + 1)) for path in paths]
        return torch.from_numpy(np.hstack([np.sqrt(counts.reshape(len(paths), -1)), np.float32(rests)[:, None] / 10 - 1]))
