"""The attack on rates, fitted to a capture's own length and folds."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from sadlab.attacks.forest import Forest
from sadlab.attacks.rates import TREES, rates
from sadlab.scoring import Guesses
from sadlab.split import Split
from sadlab.traces import Traces

STEP_SECONDS = 0.5


def features(traces: Traces) -> NDArray[np.float64]:
    time = traces.require_time("the attack on rates")
    spans = map(traces.span, range(len(traces)))
    return rates(traces, max(float(np.ptp(time[span])) for span in spans), STEP_SECONDS)


def guess(table: NDArray[np.float64], labels: NDArray[np.int32], parts: Split) -> Guesses:
    """It has nothing to tune, so it also learns from the validation loads."""
    known = np.concatenate([parts.train, parts.validation])
    rows, sites = table.astype(np.float32), np.unique(labels[known])
    targets = np.searchsorted(sites, labels[known])
    forest = Forest(ExtraTreesClassifier(TREES), rows[known], targets, len(sites))
    return Guesses.of(labels[parts.test], sites, forest(rows[parts.test]))
