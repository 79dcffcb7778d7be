"""What every attack is given, and what it returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import UNMONITORED, Traces

Scores = NDArray[np.float32]
# One row of features for each trace.
Table = NDArray[np.float32]
Extract = Callable[[Traces], Table]


def targets_of(labels: NDArray[np.int32], sites: NDArray[np.int32]) -> NDArray[np.int64]:
    """Each label's position in `sites`, or the next one if it is unmonitored."""
    return np.where(labels == UNMONITORED, len(sites), np.searchsorted(sites, labels))


@dataclass(frozen=True)
class Budget:
    """How much an attacker may compute.

    `epochs` of None means each network's own number. The epochs cycle through `copies` defended
    copies of the training loads; None means a new copy for every epoch.
    """

    size: Literal["slim", "published"] = "slim"
    epochs: int | None = None
    copies: int | None = 4


@dataclass(frozen=True)
class Lesson:
    """All that an attacker may learn from. The test loads are not here."""

    # The copy of the training loads with this number, in batches.
    training: Callable[[int], Iterable[Traces]]
    # The features of at most so many copies. With True, each load of a later copy is sped up or
    # slowed a little before it is defended. Fresh visits need no copies, and give one table.
    tables: Callable[[Extract, int, bool], list[Table]]
    # Of the training loads, the same in every copy.
    labels: NDArray[np.int32]
    validation: Traces
    sites: NDArray[np.int32]
    budget: Budget
    checkpoint: Path
    warm_start: Path | None = None
    # For first weights and the order of batches. It is below 2**32.
    seed: int = 0

    @property
    def classes(self) -> int:
        return len(self.sites) + 1

    @property
    def training_targets(self) -> NDArray[np.int64]:
        return targets_of(self.labels, self.sites)

    def accuracy(self, scores: Scores) -> float:
        """Of scores for the validation loads."""
        targets = targets_of(self.validation.label, self.sites)
        return float(np.mean(scores.argmax(axis=1) == targets))


class Classifier(Protocol):
    def __call__(self, traces: Traces, /) -> Scores:
        """For each trace and class, a confidence from 0 to 1."""


class Attack(Protocol):
    @property
    def needs_times(self) -> bool: ...

    def fit(self, lesson: Lesson) -> Classifier: ...
