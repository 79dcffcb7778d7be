"""What every attack is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import UNMONITORED, Traces

Scores = NDArray[np.float32]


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
    """All that an attacker may learn from. The test loads are not here.

    Classes are the positions in `sites`, and one more for everything unmonitored.
    """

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
        known = np.searchsorted(self.sites, traces.label)
        return np.where(traces.label == UNMONITORED, len(self.sites), known)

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
