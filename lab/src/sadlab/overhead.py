"""What a defense costs on traces, summed over a whole set before dividing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sadlab import _sim
from sadlab.traces import Traces


@dataclass(frozen=True)
class Overhead:
    """Fractions: 0.4 is +40%. `time` is None where either set has no times."""

    bandwidth: float
    time: float | None


def overhead(original: Traces, defended: Traces) -> Overhead:
    """All dummies over all real cells, and the added time until each last real cell."""
    real = int(np.count_nonzero(defended.real_mask()))
    expected = int(np.count_nonzero(original.real_mask()))
    if len(defended) != len(original) or real != expected:
        raise ValueError(
            f"the defended set has {real} real cells in {len(defended)} traces, "
            f"but the original has {expected} in {len(original)}"
        )
    bandwidth, time = _sim.trace_overhead(_arrays(original), _arrays(defended))
    return Overhead(bandwidth, None if defended.time is None else time)


def _arrays(traces: Traces) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.int64]]:
    time = np.zeros(len(traces.direction), np.float32) if traces.time is None else traces.time
    return (
        np.ascontiguousarray(time, np.float32),
        np.ascontiguousarray(traces.real_mask(), np.bool_),
        np.ascontiguousarray(traces.offsets, np.int64),
    )
