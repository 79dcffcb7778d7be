"""What a defense costs, summed over a whole set before dividing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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
    bandwidth = len(defended.direction) / real - 1
    if original.time is None or defended.time is None:
        return Overhead(bandwidth, None)
    start = original.time[original.offsets[:-1]].sum(dtype=np.float64)
    recorded = last_real_time(original).sum() - start
    added = (last_real_time(defended) - last_real_time(original)).sum()
    return Overhead(bandwidth, float(added / recorded) if recorded > 0 else None)


def last_real_time(traces: Traces) -> NDArray[np.float64]:
    """When each load's last real cell passed, on the set's own clock."""
    time = traces.require_time("the time overhead")
    if traces.real is not None:
        time = np.where(traces.real, time, np.float32(-np.inf))
    return np.maximum.reduceat(time, traces.offsets[:-1]).astype(np.float64)
