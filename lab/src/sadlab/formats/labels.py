"""Class labels as other tools store them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import UNMONITORED, TraceError


def parse_labels(stored: NDArray[Any], loads: int, where: str) -> NDArray[np.int32]:
    """One label per load, from numbers or from names, which are numbered in sorted order."""
    if stored.ndim == 2 and stored.shape[1] == 1:
        stored = stored[:, 0]
    if stored.ndim != 1:
        raise TraceError(
            f"{where}: the labels have shape {stored.shape}; give one per trace "
            "(multi-tab and one-hot labels are not supported)"
        )
    if len(stored) != loads:
        raise TraceError(f"{where}: {len(stored)} labels for {loads} traces")
    if stored.dtype.kind == "O":
        if not all(isinstance(label, str | bytes | int | float | np.generic) for label in stored):
            raise TraceError(f"{where}: each label must be one number or one name")
        stored = np.array(stored.tolist())
    if stored.dtype.kind in "SU":
        return np.unique(stored, return_inverse=True)[1].astype(np.int32)
    if stored.dtype.kind not in "biuf":
        raise TraceError(f"{where}: each label must be one number or one name")
    valid = (stored >= UNMONITORED) & (stored < 2**31) & (stored == np.rint(stored))
    if not valid.all():
        row = np.argmin(valid)
        raise TraceError(f"{where}, row {row}: {stored[row]} is neither a site's number nor -1")
    return stored.astype(np.int32)


def without_gaps(label: NDArray[np.int32]) -> NDArray[np.int32]:
    """Sites renumbered from 0 in their order, as other tools expect. Unmonitored stays -1."""
    monitored = label != UNMONITORED
    renumbered = label.copy()
    renumbered[monitored] = np.unique(label[monitored], return_inverse=True)[1]
    return renumbered
