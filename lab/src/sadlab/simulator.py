"""Between the lab's sets of traces and the simulator's loads and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sadlab import _sim
from sadlab.traces import Traces


@dataclass(frozen=True)
class Loads:
    """Visits or recordings with their sites, and the link that they cross."""

    each: Sequence[_sim.Load]
    labels: NDArray[np.int32]
    path: _sim.NetworkPath = field(default_factory=_sim.NetworkPath)

    @staticmethod
    def recorded(traces: Traces) -> "Loads":
        return Loads(recordings(traces), traces.label)

    def __len__(self) -> int:
        return len(self.each)

    def carry(self, schedules: Sequence[_sim.Schedule] | None = None) -> _sim.Outcomes:
        """Each under its own schedule, or with no defense."""
        return _sim.carry(self.each, self.path, schedules)


def recordings(traces: Traces) -> list[_sim.Load]:
    direction = traces.direction.astype(np.int8, copy=False)
    time = traces.require_time("the simulator").astype(np.float32, copy=False)
    spans = map(traces.span, range(len(traces)))
    return [_sim.Load.recorded(direction[span], time[span]) for span in spans]


def observed(outcomes: _sim.Outcomes, label: NDArray[np.int32]) -> Traces:
    direction, time, real, offsets = outcomes.frames()
    return Traces(direction, time, offsets, label, real)
