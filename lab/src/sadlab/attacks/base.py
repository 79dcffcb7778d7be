"""What every attack is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from sadlab.traces import UNMONITORED, Traces

Scores = NDArray[np.float32]


def targets_of(traces: Traces, sites: NDArray[np.int32]) -> NDArray[np.int64]:
    """Each trace's position in `sites`, or the next one if it is unmonitored."""
    return np.where(traces.label == UNMONITORED, len(sites), np.searchsorted(sites, traces.label))


def forest_scores(forest: BaseEstimator, rows: ArrayLike, classes: int) -> Scores:
    """A fitted forest's votes, with zeros for the classes that it never met."""
    votes = forest.predict_proba(rows)
    scores = np.zeros((len(votes), classes), np.float32)
    scores[:, forest.classes_] = votes
    return scores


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

    training: Callable[[int], Traces]
    # As `training`, but with each load sped up or slowed a little before it is defended.
    varied: Callable[[int], Traces]
    validation: Traces
    sites: NDArray[np.int32]
    budget: Budget
    checkpoint: Path
    warm_start: Path | None = None

    @property
    def classes(self) -> int:
        return len(self.sites) + 1

    def targets(self, traces: Traces) -> NDArray[np.int64]:
        return targets_of(traces, self.sites)

    def accuracy(self, scores: Scores) -> float:
        """Of scores for the validation loads."""
        return float(np.mean(scores.argmax(axis=1) == self.targets(self.validation)))


class Classifier(Protocol):
    def __call__(self, traces: Traces, /) -> Scores:
        """For each trace and class, a confidence from 0 to 1."""


class Attack(Protocol):
    @property
    def needs_times(self) -> bool: ...

    def fit(self, lesson: Lesson) -> Classifier: ...
