"""A forest on each direction's rate over time, which for `paced` is the picks, and on totals."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from sadlab.attacks.base import Classifier, Lesson, Table
from sadlab.attacks.features import Row, table_of
from sadlab.attacks.forest import Forest
from sadlab.attacks.levels import levels
from sadlab.traces import DOWN, UP, Traces

TREES = 300
# Of today's pages under `paced`, 99% of the visits are over by then.
LONGEST_VISIT, STEP = 120.0, 2.0
# Downstream cells, and shares of them all, at which a visit's progress is noted.
COUNTS = np.geomspace(50, 150_000, 40).astype(np.int64)
SHARES = np.linspace(0, 1, 21)[1:]
CELLS_PER_SENDME = 31


class Rates:
    needs_times = True

    @staticmethod
    def extract(traces: Traces) -> Table:
        over_time = rates(traces, LONGEST_VISIT, STEP).astype(np.float32)
        return np.hstack([over_time, table_of(_progress, traces, timed=True)])

    def fit(self, lesson: Lesson) -> Classifier:
        (table,) = lesson.tables(self.extract, 1, False)
        trees = ExtraTreesClassifier(TREES, min_samples_leaf=2, max_features=0.2)
        forest = Forest(trees, table, lesson.training_targets, lesson.classes)
        return lambda traces: forest(self.extract(traces))


def rates(traces: Traces, seconds: float, step: float) -> NDArray[np.float64]:
    """The duration, and frames in each step and up to it, from the start and from the end."""
    time = traces.require_time("the attack on rates")
    edges = np.arange(0, seconds + 2 * step, step)
    rows = []
    for span in map(traces.span, range(len(traces))):
        since_start = time[span] - time[span][0]
        row = [since_start[-1:]]
        for direction in (UP, DOWN):
            own = since_start[traces.direction[span] == direction]
            forward, backward = (
                np.diff(np.searchsorted(at, edges)) for at in (own, since_start[-1] - own[::-1])
            )
            row += [forward, forward.cumsum(), backward, np.sort(forward)[-8:]]
        rows.append(np.concatenate(row, dtype=np.float64))
    return np.array(rows)


def _progress(direction: Row, time: Row) -> Row:
    """The totals, and the time and the requests by each mark. Only times depend on the circuit."""
    down = np.append(np.flatnonzero(direction == DOWN), len(direction) - 1)
    downs, ups = len(down) - 1, len(direction) - len(down) + 1
    marks = np.concatenate([np.minimum(COUNTS, downs), (SHARES * downs).astype(np.int64)])
    requests = down[marks] - marks - marks / CELLS_PER_SENDME
    totals = [downs, ups, ups - downs / CELLS_PER_SENDME, ups / (1 + downs)]
    return np.concatenate([totals, time[down[marks]], requests, levels(time)])
