"""Between the lab's sets of traces and the simulator's loads and outcomes."""

import numpy as np
from numpy.typing import NDArray

from sadlab import _sim
from sadlab.traces import Traces


def recordings(traces: Traces) -> list[_sim.Load]:
    direction = traces.direction.astype(np.int8, copy=False)
    time = traces.require_time("the simulator").astype(np.float32, copy=False)
    spans = map(traces.span, range(len(traces)))
    return [_sim.Load.recorded(direction[span], time[span]) for span in spans]


def observed(outcomes: _sim.Outcomes, label: NDArray[np.int32]) -> Traces:
    direction, time, real, offsets = outcomes.frames()
    return Traces(direction, time, offsets, label, real)
