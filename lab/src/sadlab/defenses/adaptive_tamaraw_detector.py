"""Adaptive Tamaraw's early detection of a load's set, by ECDIRE's rule of safe times."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from sadlab.attacks.forest import Forest
from sadlab.defenses.adaptive_tamaraw_sets import Groups
from sadlab.defenses.anonymity_sets import counts_by_slot, real_cells
from sadlab.traces import Traces

UNDECIDED = -1
# The time up to the latest decision has so many steps, and a decision may follow these.
STEPS = 32
DECISION_STEPS = np.array([4, 8, 12, 16, 24, 32])
# The cells received before these requests say much of the page and little of the circuit.
MARKED_UP_CELLS = np.unique(np.geomspace(2, 2000, 40).astype(int))
TREES = 10


class Detector:
    """Fitted to loads under the global rates. It reads only their real cells, as the client can."""

    def __init__(self, traces: Traces, sets: Groups, latest: float, confidence: float) -> None:
        self._step_seconds = latest / STEPS
        self._forests: list[list[Forest]] = []
        classes, tables = sets.max() + 1, self._tables(traces)
        # Each half's forest is validated on the other half, and the two vote together afterwards.
        odd = np.lexsort((traces.label, sets)).argsort() % 2 == 1
        guesses = np.empty((len(tables), len(sets)), np.int64)
        for table, guess in zip(tables, guesses, strict=True):
            self._forests.append([])
            for half in (odd, ~odd):
                trees = ExtraTreesClassifier(TREES, min_samples_leaf=2, max_features=0.3)
                self._forests[-1].append(Forest(trees, table[half], sets[half], classes))
                guess[~half] = self._forests[-1][-1](table[~half]).argmax(1)
        right = np.array([np.bincount(sets, guess == sets) for guess in guesses])
        self._safe = (right >= confidence * right.max(0)).argmax(0)
        self.safe_seconds = DECISION_STEPS[self._safe] * self._step_seconds
        self.validated = self._decide(len(sets), guesses.__getitem__)

    def __call__(self, traces: Traces) -> Groups:
        """The set that each load switches to, or UNDECIDED."""
        tables = self._tables(traces)

        def guess(decision: int) -> Groups:
            one, other = (forest(tables[decision]) for forest in self._forests[decision])
            return np.asarray((one + other).argmax(1))

        return self._decide(len(traces), guess)

    def _decide(self, loads: int, guess_at: Callable[[int], Groups]) -> Groups:
        """The first guess that comes at its set's own safe time, so that the time tells no more."""
        chosen = np.full(loads, UNDECIDED)
        for decision in np.unique(self._safe):
            guess = guess_at(decision)
            accepted = (chosen == UNDECIDED) & (self._safe[guess] == decision)
            chosen[accepted] = guess[accepted]
        return chosen

    def _tables(self, traces: Traces) -> list[NDArray[np.float32]]:
        """For each decision, what the loads have shown before it."""
        counts = counts_by_slot(traces, self._step_seconds, STEPS)
        totals = counts.cumsum(2)
        downs_before = np.zeros((len(traces), len(MARKED_UP_CELLS)))
        for index, row in enumerate(downs_before):
            ups = np.flatnonzero(~real_cells(traces, index)[1])
            marks = MARKED_UP_CELLS[len(ups) > MARKED_UP_CELLS]
            row[: len(marks)] = ups[marks] - marks
        tables = []
        for steps in DECISION_STEPS:
            ups, downs = totals[:, 0, :steps], totals[:, 1, :steps]
            marked = np.where(ups[:, -1:] > MARKED_UP_CELLS, downs_before, downs[:, -1:])
            recent = counts[:, :, steps - 4 : steps].sum(2)
            tables.append(np.hstack([ups, downs, marked, recent], dtype=np.float32))
        return tables
