"""CUMUL, k-FP and k-NN: attacks that learn from a table of features."""

import numba
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from tqdm import tqdm

from sadlab.attacks import features
from sadlab.attacks.base import Classifier, Extract, Lesson, Scores, Table
from sadlab.attacks.features import MISSING
from sadlab.attacks.forest import Forest
from sadlab.traces import Traces

Targets = NDArray[np.int64]
# These attacks hold all their rows at once, and their time grows faster than the rows do.
MOST_COPIES = {"slim": 2, "published": 4}


def training_table(lesson: Lesson, extract: Extract) -> tuple[Table, Targets]:
    """The distinct rows of several defended copies. A defense without chance gives one copy's."""
    most = MOST_COPIES[lesson.budget.size]
    tables = lesson.tables(extract, min(most, lesson.budget.copies or most), False)
    targets = lesson.training_targets
    parts = [np.column_stack([table, targets]).astype(np.float32) for table in tables]
    first = parts[0]
    rows = np.concatenate([first, *(part[(part != first).any(axis=1)] for part in parts[1:])])
    return np.ascontiguousarray(rows[:, :-1]), rows[:, -1].astype(np.int64)


def votes(classes: int, ballots: Targets) -> Scores:
    """Each class's share of a row's ballots. The first ballot breaks a tie."""
    scores = np.zeros((len(ballots), classes), np.float32)
    for rank, ballot in enumerate(ballots.T):
        scores[np.arange(len(ballots)), ballot] += 1.001 if rank == 0 else 1.0
    return scores / np.float32(ballots.shape[1] + 0.001)


class Cumul:
    needs_times = False

    def fit(self, lesson: Lesson) -> Classifier:
        table, targets = training_table(lesson, features.cumul)
        scaler = MinMaxScaler((-1, 1)).fit(table)
        table = scaler.transform(table)
        validation = scaler.transform(features.cumul(lesson.validation))
        grid = [(2.0**c, 2.0**gamma) for c in (11, 13, 15, 17) for gamma in (-3, -1, 1, 3)]
        if lesson.budget.size == "slim":
            grid = [(2.0**11, 2.0), (2.0**11, 8.0), (2.0**15, 2.0)]
        machines = (
            SVC(C=c, gamma=gamma).fit(table, targets)
            for c, gamma in tqdm(grid, "CUMUL", disable=None, leave=False)
        )

        def scores(machine: SVC, rows: Table) -> Scores:
            return votes(lesson.classes, machine.predict(rows)[:, None])

        best = max(machines, key=lambda machine: lesson.accuracy(scores(machine, validation)))
        return lambda traces: scores(best, scaler.transform(features.cumul(traces)))


class Kfp:
    """Scores are the forest's vote. In the open world a threshold on it stands for unanimity."""

    needs_times = True

    def fit(self, lesson: Lesson) -> Classifier:
        table, targets = training_table(lesson, features.kfp)
        trees = {"slim": 100, "published": 1000}[lesson.budget.size]
        forest = Forest(RandomForestClassifier(trees), table, targets, lesson.classes)
        return lambda traces: forest(features.kfp(traces))


class Knn:
    needs_times = False
    NEIGHBOURS = 2

    def fit(self, lesson: Lesson) -> Classifier:
        table, targets = training_table(lesson, features.knn)
        random = np.random.default_rng(0)
        spread = np.array([_spread(column) for column in table.T], np.float32)
        weights = (0.5 + random.random(len(spread), np.float32)) / spread
        rounds = {"slim": 1500, "published": 6000}[lesson.budget.size]
        points = random.integers(len(table), size=min(rounds, len(table)))
        for point in tqdm(points, "k-NN", disable=None, leave=False):
            _reweigh(weights, table, targets, point)

        def classify(traces: Traces) -> Scores:
            nearest = [
                np.argsort(_distances(row, table, weights))[: self.NEIGHBOURS]
                for row in features.knn(traces)
            ]
            return votes(lesson.classes, targets[np.array(nearest)])

        return classify


def _spread(column: Table) -> float:
    present = column[column != MISSING]
    return (float(present.std()) if len(present) else 0.0) or 1.0


def _reweigh(weights: Table, table: Table, targets: Targets, point: int) -> None:
    """Moves weight off the features that put other sites' loads nearer than the point's own."""
    order = np.argsort(_distances(table[point], table, weights))
    order = order[order != point]
    own = targets[order] == targets[point]
    good, bad = table[order[own][:5]], table[order[~own][:5]]
    if len(good) == 0 or len(bad) == 0:
        return

    def apart(rows: Table) -> Table:
        known = (rows != MISSING) & (table[point] != MISSING)
        return np.where(known, np.abs(rows - table[point]), np.float32(0))

    failures = np.sum(apart(bad) <= apart(good).max(axis=0), axis=0)
    failures[table[point] == MISSING] = 0
    before = apart(bad).sum(axis=0) @ weights
    weights *= 1 - 0.01 * failures / len(bad)
    after = apart(bad).sum(axis=0) @ weights
    if after > 0:
        weights[table[point] != MISSING] *= before / after


@numba.njit(cache=True, fastmath=True)
def _distances(row: Table, table: Table, weights: Table) -> Table:
    distances = np.empty(len(table), np.float32)
    missing = np.float32(MISSING)
    for other in range(len(table)):
        total = np.float32(0)
        for feature in range(len(row)):
            known = (row[feature] != missing) & (table[other, feature] != missing)
            total += (
                weights[feature] * abs(row[feature] - table[other, feature]) * np.float32(known)
            )
        distances[other] = total
    return distances
