"""The attackers who read picks. Each learns from one table, and is tuned on validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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

TABLE, SMOOTH_TABLE, PICKS = PICKS_ATTACKS = "table", "smooth-table", "picks"
SMOOTHINGS = (2, 8, 32, 128, 512)
# A blend gives each of its members so many parts of the whole.
PARTS = 5


class HeldOut(NamedTuple):
    picks: Sequence[Picks]
    labels: NDArray[np.int32]


@dataclass(frozen=True)
class PicksAttacker:
    table: PathTable
    sites: NDArray[np.int32]
    validation: HeldOut
    test: HeldOut

    def run(self, attack: str, most_epochs: int | None) -> Result:
        if attack == TABLE:
            scores = [self.table.read(part.picks) for part in self._parts]
        else:
            scores = self._smoothed if attack == SMOOTH_TABLE else self._blended(most_epochs)
        pairs = zip(self._parts, scores, strict=True)
        validation, test = (Guesses.of(part.labels, self.sites, each) for part, each in pairs)
        return Result(attack, validation, test)

    @property
    def _parts(self) -> tuple[HeldOut, HeldOut]:
        return self.validation, self.test

    @cached_property
    def _targets(self) -> NDArray[np.int64]:
        return targets_of(self.validation.labels, self.sites)

    def _loss(self, scores: Scores) -> float:
        """On a thousand visits this ranks attackers far more surely than their accuracy does."""
        return log_loss(scores, self._targets)

    @cached_property
    def _smoothed(self) -> list[Scores]:
        picks = self.validation.picks
        best = min(SMOOTHINGS, key=lambda smoothing: self._loss(self.table.read(picks, smoothing)))
        return [self.table.read(part.picks, best) for part in self._parts]

    def _blended(self, most_epochs: int | None) -> list[Scores]:
        """The best mixture of a forest, a network and the smoothed table."""
        paths, counts = Sample.of(self.table.examples), self.table.counts
        samples = [Sample.of(part.picks) for part in self._parts]
        forest = readers.forest(paths, counts)
        network = readers.network(paths, counts, samples[0], self._targets, most_epochs)
        members: list[Scores] = [
            np.stack([forest(sample), network(sample), by_table], axis=2)
            for sample, by_table in zip(samples, self._smoothed, strict=True)
        ]
        splits = (parts for parts in product(range(PARTS + 1), repeat=3) if sum(parts) == PARTS)
        mixtures: list[Scores] = [np.array(parts, np.float32) / PARTS for parts in splits]
        best = min(mixtures, key=lambda mixture: self._loss(members[0] @ mixture))
        return [each @ best for each in members]
