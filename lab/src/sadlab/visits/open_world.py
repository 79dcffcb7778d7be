"""Visits to other sites among those to the watched ones, and what an alarm is then worth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.engine import Engine
from sadlab.picks.symbols import Picks
from sadlab.scoring import Guesses, Result, f1, wilson
from sadlab.traces import UNMONITORED, Traces
from sadlab.visits.arena import VisitArena
from sadlab.visits.visiting import Visits, visit, visit_for_picks, visit_for_traces
from sadlab.visits.world import World

THRESHOLDS = 200


class OpenArena(VisitArena):
    """The others together get about as many visits as the watched sites, and one class."""

    def __init__(self, closed: VisitArena, others: World) -> None:
        sizes = closed.visits, closed.test_visits, closed.seed, closed.table_visits
        super().__init__(closed.world, closed.defense, closed.cache, *sizes)
        self.others = others

    def _labels(self, visits: int) -> NDArray[np.int32]:
        unwatched = np.full(self._rounds(visits) * len(self.others.pages), UNMONITORED, np.int32)
        return np.concatenate([super()._labels(visits), unwatched])

    def _visit(self, visits: int, seed: int) -> Visits:
        watched = super()._visit(visits, seed)
        other = visit(self.others, self.defense, self._rounds(visits), seed ^ 1)
        traces = self._joined(watched.traces, other.traces, visits)
        return Visits(traces, watched.costs, watched.picks + other.picks)

    def _traces(self, visits: int, seed: int) -> Traces:
        other = visit_for_traces(self.others, self.defense, self._rounds(visits), seed ^ 1)
        return self._joined(super()._traces(visits, seed), other, visits)

    def _picks(self, engine: Engine, visits: int, seed: int) -> list[Picks]:
        other = visit_for_picks(self.others, engine, self._rounds(visits), seed ^ 1)
        return super()._picks(engine, visits, seed) + other

    def _joined(self, watched: Traces, other: Traces, visits: int) -> Traces:
        return replace(Traces.concatenate([watched, other]), label=self._labels(visits))

    def _rounds(self, visits: int) -> int:
        return -(-visits * len(self.sites) // len(self.others.pages))


class Alarms(NamedTuple):
    """An alarm is right if it names the right site. The interval covers the false alarms' luck."""

    precision: float
    interval: tuple[float, float]
    recall: float
    # The visits to other sites that raised one.
    false: int


def alarms(results: Sequence[Result], base_rate: float) -> tuple[str, Alarms]:
    """Of the attacker and threshold with the best F1 on validation, if this share of all visits
    is to watched sites."""

    def merit(choice: tuple[Result, float]) -> float:
        found = _at(choice[0].validation, choice[1], base_rate)
        return f1(found.precision, found.recall)

    choices = ((each, level) for each in results for level in _thresholds(each.validation))
    result, threshold = max(choices, key=merit)
    return result.attack, _at(result.test, threshold, base_rate)


def _thresholds(guesses: Guesses) -> NDArray[np.float64]:
    """They lie closer where alarms are rare."""
    shares = np.geomspace(1 / len(guesses.labels), 1, THRESHOLDS)
    return np.quantile(_best_site(guesses)[1], 1 - shares)


def _best_site(guesses: Guesses) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """And its odds against the others' class, which outweighs the rest once alarms are rare."""
    assert guesses.scores is not None
    sites = np.unique(guesses.labels[guesses.labels != UNMONITORED])
    scores = guesses.scores.astype(np.float64)
    best = scores[:, :-1].max(axis=1)
    return sites[scores[:, :-1].argmax(axis=1)], best / (best + scores[:, -1] + 1e-3)


def _at(guesses: Guesses, threshold: float, base_rate: float) -> Alarms:
    site, confidence = _best_site(guesses)
    watched, raised = guesses.labels != UNMONITORED, confidence >= threshold
    recall = float(np.mean((raised & (site == guesses.labels))[watched]))
    on_watched = base_rate * float(raised[watched].mean())

    def precision(false_rate: float) -> float:
        return base_rate * recall / ((on_watched + (1 - base_rate) * false_rate) or 1)

    false, others = int(raised[~watched].sum()), int((~watched).sum())
    fewest, most = wilson(false, others)
    return Alarms(precision(false / others), (precision(most), precision(fewest)), recall, false)
