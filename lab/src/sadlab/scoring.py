"""An attacker's guesses, and the figures that follow from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import UNMONITORED

DOUBT = 0.003


def wilson(hits: float, trials: int) -> tuple[float, float]:
    """The 95% interval of a proportion."""
    z = 1.959964
    centre = hits + z * z / 2
    margin = z * sqrt(hits * (trials - hits) / trials + z * z / 4)
    return max(0.0, (centre - margin) / (trials + z * z)), (centre + margin) / (trials + z * z)


def log_loss(scores: NDArray[np.float32], targets: NDArray[np.int64]) -> float:
    """Bits of surprise at the true class. A little doubt keeps one confident miss finite."""
    right = scores[np.arange(len(targets)), targets]
    return float(-np.log2((1 - DOUBT) * right + DOUBT / scores.shape[1]).mean())


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / ((precision + recall) or 1)


class OpenWorld(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return f1(self.precision, self.recall)


@dataclass(frozen=True)
class Guesses:
    """For each load: its true site, the attacker's guess and the attacker's confidence in it."""

    labels: NDArray[np.int32]
    predictions: NDArray[np.int32]
    confidence: NDArray[np.float32]
    # For each load and class. Guesses that were pooled from several attackers have none.
    scores: NDArray[np.float32] | None = None

    @staticmethod
    def of(
        labels: NDArray[np.int32], sites: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> "Guesses":
        """From one score for each of `sites`, and perhaps a last one for the unmonitored."""
        names = np.append(sites, np.int32(UNMONITORED))
        return Guesses(labels, names[scores.argmax(axis=1)], scores.max(axis=1), scores)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.labels == self.predictions))

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(int(np.sum(self.labels == self.predictions)), len(self.labels))

    def open_world(self, threshold: float) -> OpenWorld:
        """An alarm is a monitored guess at or over `threshold`. It is right if the site is."""
        alarms = (self.predictions != UNMONITORED) & (self.confidence >= threshold)
        right = int(np.sum(alarms & (self.predictions == self.labels)))
        monitored = int(np.sum(self.labels != UNMONITORED))
        return OpenWorld(right / max(1, int(alarms.sum())), right / max(1, monitored))


@dataclass(frozen=True)
class Result:
    """One attack on one defense. Choices use `validation`; the figures are those of `test`."""

    attack: str
    validation: Guesses
    test: Guesses
    cpu_seconds: float = 0.0

    @property
    def accuracy(self) -> float:
        return self.test.accuracy

    @property
    def interval(self) -> tuple[float, float]:
        return self.test.interval

    @property
    def open_world(self) -> OpenWorld:
        """At the threshold that gives the best F1 on validation."""
        thresholds = np.linspace(0, 0.99, 100).tolist()
        return self.test.open_world(max(thresholds, key=lambda t: self.validation.open_world(t).f1))


class Scored(Protocol):
    @property
    def attack(self) -> str: ...
    @property
    def accuracy(self) -> float: ...
    @property
    def interval(self) -> tuple[float, float]: ...


AnyScored = TypeVar("AnyScored", bound=Scored)


def strongest(results: Iterable[AnyScored]) -> AnyScored:
    """The highest on the test loads, so that a headline is never below an attacker that ran."""
    return max(results, key=lambda result: result.accuracy)


def accuracy(result: Scored) -> str:
    low, high = result.interval
    return f"{result.accuracy:.1%} ({low:.1%} to {high:.1%})"


def headline(results: Iterable[Scored]) -> str:
    best = strongest(results)
    return f"{accuracy(best)}, by {best.attack}, the highest of all that ran"
