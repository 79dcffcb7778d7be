"""The attackers who read picks. Each learns from one table, and is tuned on validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.attacks.base import Scores, targets_of
from sadlab.picks import readers
from sadlab.picks.readers import Sample
from sadlab.picks.symbols import Picks
from sadlab.picks.table import PathTable
from sadlab.scoring import Guesses, Result, log_loss

TABLE, PICKS = PICKS_ATTACKS = "table", "picks"
FOREST_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
# How many visits the classifiers' opinion weighs against those that took the very same path.
WEIGHTS = (10, 30, 100, 300, 1000)


class HeldOut(NamedTuple):
    picks: Sequence[Picks]
    labels: NDArray[np.int32]


@dataclass(frozen=True)
class PicksAttacker:
    table: PathTable
    sites: NDArray[np.int32]
    validation: HeldOut
    test: HeldOut
    seed: int = 0

    def run(self, attack: str, most_epochs: int | None) -> Result:
        if attack == TABLE:
            scores = [self.table.read(part.picks) for part in self._parts]
        else:
            scores = self._blended(most_epochs)
        pairs = zip(self._parts, scores, strict=True)
        validation, test = (Guesses.of(part.labels, self.sites, each) for part, each in pairs)
        return Result(attack, validation, test)

    @property
    def _parts(self) -> tuple[HeldOut, HeldOut]:
        return self.validation, self.test

    def _blended(self, most_epochs: int | None) -> list[Scores]:
        """A forest and a network speak for rare paths, and the table for common ones."""
        paths, counts = Sample.of(self.table.examples), self.table.counts
        samples = [Sample.of(part.picks) for part in self._parts]
        targets = targets_of(self.validation.labels, self.sites)
        forest = readers.forest(paths, counts)
        network = readers.network(paths, counts, samples[0], targets, most_epochs, self.seed)
        opinions = [
            _Opinions(forest(sample), network(sample), self.table.visits_like(part.picks))
            for sample, part in zip(samples, self._parts, strict=True)
        ]
        # On a thousand visits the loss ranks blends far more surely than their accuracy does.
        blends = product(FOREST_SHARES, WEIGHTS)
        best = min(blends, key=lambda blend: log_loss(opinions[0].blend(*blend), targets))
        return [each.blend(*best) for each in opinions]


class _Opinions(NamedTuple):
    forest: Scores
    network: Scores
    visits: NDArray[np.int32]

    def blend(self, forest_share: float, weight: float) -> Scores:
        prior = forest_share * self.forest + (1 - forest_share) * self.network
        counts = self.visits + weight * prior
        return np.asarray(counts / counts.sum(axis=1, keepdims=True), np.float32)
