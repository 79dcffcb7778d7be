"""An attack made for `paced`: a forest on each direction's rate over time, which is the picks."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from sadlab.scoring import Guesses
from sadlab.split import Split
from sadlab.traces import DOWN, UP, Traces

STEP_SECONDS = 0.5
TREES = 300


def features(traces: Traces) -> NDArray[np.float64]:
    """Frames in each step and up to it, counted from the start and from the end, and totals."""
    time = traces.require_time("the attack on rates")
    spans = [traces.span(index) for index in range(len(traces))]
    longest = max(float(np.ptp(time[span])) for span in spans)
    edges = np.arange(0, longest + 2 * STEP_SECONDS, STEP_SECONDS)
    rows = []
    for span in spans:
        since_start = time[span] - time[span][0]
        row = [since_start[-1:]]
        for direction in (UP, DOWN):
            own = since_start[traces.direction[span] == direction]
            forward, backward = (np.histogram(at, edges)[0] for at in (own, since_start[-1] - own))
            row += [forward, forward.cumsum(), backward, np.sort(forward)[-8:]]
        rows.append(np.concatenate(row, dtype=np.float64))
    return np.array(rows)


def guess(table: NDArray[np.float64], labels: NDArray[np.int32], parts: Split) -> Guesses:
    """It has nothing to tune, so it also learns from the validation loads."""
    known = np.concatenate([parts.train, parts.validation])
    forest = ExtraTreesClassifier(TREES, random_state=0).fit(table[known], labels[known])
    return Guesses.of(labels[parts.test], forest.classes_, forest.predict_proba(table[parts.test]))
