"""A forest on each direction's rate over time, which for `paced` is the picks."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from sadlab.attacks.base import Classifier, Lesson, Table
from sadlab.attacks.forest import Forest
from sadlab.traces import DOWN, UP, Traces

STEP_SECONDS = 0.5
TREES = 300
# Of today's pages under `paced`, 99% of the visits are over by then.
LONGEST_VISIT = 120.0


class Rates:
    needs_times = True

    @staticmethod
    def extract(traces: Traces) -> Table:
        """The totals cover what lies past the last step."""
        up = np.add.reduceat(traces.direction == UP, traces.offsets[:-1], dtype=np.int64)
        columns = [rates(traces, LONGEST_VISIT), up, traces.lengths - up]
        return np.column_stack(columns).astype(np.float32)

    def fit(self, lesson: Lesson) -> Classifier:
        (table,) = lesson.tables(self.extract, 1, False)
        trees = ExtraTreesClassifier(TREES, min_samples_leaf=2)
        forest = Forest(trees, table, lesson.training_targets, lesson.classes)
        return lambda traces: forest(self.extract(traces))


def rates(traces: Traces, seconds: float) -> NDArray[np.float64]:
    """The duration, and frames in each step and up to it, from the start and from the end."""
    time = traces.require_time("the attack on rates")
    edges = np.arange(0, seconds + 2 * STEP_SECONDS, STEP_SECONDS)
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
