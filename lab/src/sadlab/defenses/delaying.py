"""Baselines that hold cells back. The simulator runs them, so a held request delays its reply."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sadlab import _sim
from sadlab.defenses.baseline import Baseline
from sadlab.simulator import observed, recordings
from sadlab.traces import TraceError, Traces

# One for each of so many loads.
Schedules = Callable[[int, np.random.Generator], list[_sim.Schedule]]


@dataclass(frozen=True)
class Delaying(Baseline):
    schedules: Schedules


def delaying(name: str, schedules: Schedules) -> Delaying:
    def defend(traces: Traces, rng: np.random.Generator) -> Traces:
        try:
            outcomes = _sim.carry(recordings(traces), schedules=schedules(len(traces), rng))
        except _sim.SimError as error:
            raise TraceError(f"{name}: {error}") from None
        return observed(outcomes, traces.label)

    return Delaying(name, True, defend, schedules)
