"""What the submodels of an injection rate cost. Their weights choose directions, never counts."""

import numpy as np

from sadlab.sad import segments
from sadlab.sad.submodels import dummies_after
from sadlab.sad.training import BATCH, Form
from sadlab.traces import Traces


def added_cells(traces: Traces, injection_rate: float, form: Form) -> float:
    """Dummies per real cell, on loads that are cut as in training."""
    random, dummies = np.random.default_rng(0), 0
    for rows in np.array_split(np.arange(len(traces)), -(-len(traces) // BATCH)):
        loads = traces.select(rows)
        cut = segments.live(loads, random) if form == "live" else segments.offline(loads, 1, random)
        dummies += sum(dummies_after(size, injection_rate) for size in cut.size.tolist())
    return dummies / len(traces.direction)
