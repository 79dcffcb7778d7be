"""Baselines that hold cells back. The simulator runs them, so a held request delays its reply."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sadlab import _sim
from sadlab.defenses.baseline import Baseline
from sadlab.simulator import Loads, observed
from sadlab.traces import TraceError, Traces

Carry = Callable[[Loads, np.random.Generator], _sim.Outcomes]


@dataclass(frozen=True)
class Delaying(Baseline):
    carry: Carry


def delaying(name: str, carry: Carry) -> Delaying:
    def defend(traces: Traces, rng: np.random.Generator) -> Traces:
        try:
            return observed(carry(Loads.recorded(traces), rng), traces.label)
        except _sim.SimError as error:
            raise TraceError(f"{name}: {error}") from None

    return Delaying(name, True, defend, carry)
