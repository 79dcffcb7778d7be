"""From a name or a researcher's object to an attacker, who sees only what the wire shows."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.attacks.base import Classifier, Lesson, Scores, targets_of
from sadlab.errors import LabError
from sadlab.own.code import REFERENCE, load, name_of, running
from sadlab.parameters import read_parameters
from sadlab.traces import UNMONITORED, Traces

# By how much rounding may take a confidence past 0 or 1.
SLACK = 1e-4


def find_attack(given: object, names: Collection[str]) -> "str | OwnAttack":
    """One of `names` as it is, or else `module:name`, `file.py:name` or an object, wrapped."""
    if isinstance(given, OwnAttack):
        return given
    if not isinstance(given, str):
        return OwnAttack.of(name_of(given), given)
    if given in names:
        return given
    if found := REFERENCE.fullmatch(given):
        return OwnAttack.of(given, load(found["source"], found["name"]), found["parameters"])
    raise LabError(
        f"no attack is called {given!r}; choose from {', '.join(names)}, "
        "or give your own as MODULE:NAME or FILE.py:NAME"
    )


@dataclass(frozen=True)
class OwnAttack:
    """Its results are never kept, since no key could cover all that its code depends on."""

    name: str
    make: Callable[[], Any]
    needs_times: bool

    @staticmethod
    def of(name: str, given: object, parameters: str | None = None) -> "OwnAttack":
        """A class gives a new attacker for each training."""
        make: Callable[[], Any] = lambda: given  # noqa: E731
        if isinstance(given, type):
            make = partial(given, **read_parameters(name, parameters, given))
        elif parameters is not None:
            raise LabError(f"{name}: only a class takes parameters")
        with running(name):
            attacker = make()
        if not callable(getattr(attacker, "fit", None)):
            raise LabError(
                f"{name} is not an attacker: it needs fit(traces) with predict(traces) or "
                "predict_proba(traces), or a fit(lesson) that returns a classifier"
            )
        return OwnAttack(name, make, bool(getattr(attacker, "needs_times", False)))

    def __str__(self) -> str:
        return self.name

    def fit(self, lesson: Lesson) -> Classifier:
        what = self.name + " (on loads without times)" * (lesson.validation.time is None)
        folder = TemporaryDirectory(prefix="sadlab-")
        with running(what):
            answer = self._trained(_observed_lesson(lesson, Path(folder.name, "checkpoint")))

        # The folder lasts as long as the classifier, which may read its checkpoint late.
        def classify(traces: Traces, _folder: object = folder) -> Scores:
            # Loads come in the order of their sites, which would give the labels away.
            order = np.random.default_rng(len(traces)).permutation(len(traces))
            unlabelled = replace(traces, label=np.full_like(traces.label, UNMONITORED))
            with running(what):
                return answer(_observed(unlabelled, order))[order.argsort()]

        return classify

    def _trained(self, lesson: Lesson) -> Classifier:
        attacker, sites = self.make(), lesson.sites.copy()
        if not hasattr(attacker, "predict_proba") and not hasattr(attacker, "predict"):
            classifier = attacker.fit(lesson)
            if not callable(classifier):
                raise LabError(
                    f"{self.name} has no predict or predict_proba, so its fit must return a "
                    f"classifier, and it returned {type(classifier).__name__}"
                )
            every = np.append(sites, UNMONITORED)
            return lambda traces: self._scores(classifier(traces), len(traces), every, sites)
        attacker.fit(Traces.concatenate(list(lesson.training(0))))
        if not hasattr(attacker, "predict_proba"):
            return lambda traces: self._votes(attacker.predict(traces), len(traces), sites)
        met = np.unique(lesson.labels)
        columns = self._labels(getattr(attacker, "classes_", met), sites, "has in classes_")
        return lambda traces: self._scores(
            attacker.predict_proba(traces), len(traces), columns, sites
        )

    def _votes(self, given: object, loads: int, sites: NDArray[np.int32]) -> Scores:
        if np.shape(np.asarray(given)) != (loads,):
            raise LabError(
                f"{self.name}: predict must return a label for each of {loads} traces, and it "
                f"returned {type(given).__name__} of shape {np.asarray(given).shape}"
            )
        scores = np.zeros((loads, len(sites) + 1), np.float32)
        scores[np.arange(loads), targets_of(self._labels(given, sites, "predicted"), sites)] = 1
        return scores

    def _labels(self, given: object, sites: NDArray[np.int32], verb: str) -> NDArray[np.int32]:
        labels = np.asarray(given)
        for stranger in set(labels.tolist()) - {UNMONITORED, *sites.tolist()}:
            raise LabError(f"{self.name} {verb} {stranger!r}, which is no site's label and not -1")
        return labels.astype(np.int32)

    def _scores(
        self, given: object, loads: int, columns: NDArray[np.int32], sites: NDArray[np.int32]
    ) -> Scores:
        """`columns` has each column's label. A last one for the unmonitored may be left out."""
        values = np.asarray(given, np.float32)
        if values.shape == (loads, len(sites)) and columns[-1] == UNMONITORED:
            columns = columns[: len(sites)]
        if values.shape != (loads, len(columns)):
            raise LabError(
                f"{self.name} must score {loads} traces for {len(columns)} classes, and it "
                f"returned {type(given).__name__} of shape {values.shape}"
            )
        for wrong in values[~(np.abs(values - 0.5) <= 0.5 + SLACK)][:1]:
            raise LabError(f"{self.name} gave the score {wrong:g}; scores are from 0 to 1")
        scores = np.zeros((loads, len(sites) + 1), np.float32)
        scores[:, targets_of(columns, sites)] = values.clip(0, 1)
        return scores


# An attack of the lab's by its name, or a researcher's own.
Chosen = str | OwnAttack


def find_attacks(given: Iterable[str], names: Collection[str]) -> list[Chosen]:
    return [find_attack(name, names) for name in dict.fromkeys(given)]


def _observed(traces: Traces, order: NDArray[np.int64] | None = None) -> Traces:
    """A copy that does not say which cells are real."""
    return replace(traces, real=None).select(np.arange(len(traces)) if order is None else order)


def _observed_lesson(lesson: Lesson, checkpoint: Path) -> Lesson:
    return replace(
        lesson,
        training=lambda copy: map(_observed, lesson.training(copy)),
        tables=lambda extract, *rest: lesson.tables(lambda some: extract(_observed(some)), *rest),
        labels=lesson.labels.copy(),
        validation=_observed(lesson.validation),
        sites=lesson.sites.copy(),
        checkpoint=checkpoint,
        warm_start=None,
    )
