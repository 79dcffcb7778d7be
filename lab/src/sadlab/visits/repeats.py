"""An attacker who sees several visits, and knows that they are all to one site."""

from typing import NamedTuple

import numpy as np

from sadlab.scoring import Guesses, Result, wilson

# Added to each score, since a forest's zero is no proof. A large one comes to averaging the scores.
FLOORS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
SHUFFLES = 20


class Repeated(NamedTuple):
    attack: str
    accuracy: float
    interval: tuple[float, float]


def on_repeats(result: Result, sites: int, visits: int) -> Repeated:
    """Visits are independent, so their likelihoods multiply. The result's take turns by site."""
    floor = max(FLOORS, key=lambda floor: _accuracy(result.validation, sites, visits, floor))
    accuracy = _accuracy(result.test, sites, visits, floor)
    # Shuffling steadies the figure, but only groups that share no visit count as trials.
    trials = len(result.test.labels) // sites // visits * sites
    return Repeated(result.attack, accuracy, wilson(accuracy * trials, trials))


def _accuracy(guesses: Guesses, sites: int, visits: int, floor: float) -> float:
    assert guesses.scores is not None
    evidence = np.log(guesses.scores[:, :sites] + floor).reshape(-1, sites, sites)
    visits = min(visits, len(evidence))
    targets = guesses.labels[:sites].argsort().argsort()
    rng, right = np.random.default_rng(0), []
    for _ in range(SHUFFLES):
        rounds = rng.permutation(len(evidence))[: len(evidence) // visits * visits]
        right.append(evidence[rounds.reshape(-1, visits)].sum(axis=1).argmax(axis=2) == targets)
    return float(np.mean(right))
