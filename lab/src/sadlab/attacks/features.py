"""The hand-made features of CUMUL, k-FP and k-NN. All of them describe the whole trace."""

from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

from sadlab.attacks.base import Table
from sadlab.attacks.inputs import elapsed
from sadlab.traces import Traces

Row = NDArray[np.float64]
MISSING = -1.0
# An hour, so that one wild timestamp cannot fill the memory.
LAST_SECOND = 3600


def cumul(traces: Traces) -> Table:
    """Panchenko et al., NDSS 2016. Cells have one size, so the byte totals repeat the counts."""
    return table_of(_cumul, traces, timed=False)


def kfp(traces: Traces) -> Table:
    """Hayes and Danezis, USENIX Security 2016."""
    return table_of(_kfp, traces, timed=True)


def knn(traces: Traces) -> Table:
    """Wang et al., USENIX Security 2014. Without times, its three timing features are zero."""
    return table_of(_knn, traces, timed=traces.time is not None)


def table_of(row: Callable[[Row, Row], Row], traces: Traces, timed: bool) -> Table:
    time = elapsed(traces) if timed else np.zeros(len(traces.direction), np.float32)
    spans = map(traces.span, range(len(traces)))
    rows = [row(traces.direction[s].astype(np.float64), time[s].astype(np.float64)) for s in spans]
    return np.array(rows, dtype=np.float32)


def _cumul(direction: Row, _time: Row) -> Row:
    up, down = np.sum(direction > 0), np.sum(direction < 0)
    cells = np.arange(1, len(direction) + 1)
    curve = np.interp(np.linspace(1, len(direction), 100), cells, np.cumsum(-direction))
    return np.concatenate([[down, up, down, up], curve])


def _knn(direction: Row, time: Row) -> Row:
    up = np.flatnonzero(direction > 0)
    windows = np.bincount(up // 30, minlength=-(-len(direction) // 30))
    # A burst of upstream cells ends at two downstream cells in a row.
    bursts = np.diff(np.flatnonzero(np.diff(up, prepend=-3) > 2), append=len(up))
    sizes = bursts if len(bursts) else np.zeros(1)
    gaps = np.diff(time, prepend=0.0)
    return np.concatenate(
        [
            [len(direction), len(up), len(direction) - len(up), time[-1]],
            _fitted(up, 500),
            _fitted(np.diff(up, prepend=0), 500),
            _fitted(windows, 100),
            [sizes.max(), sizes.mean(), len(bursts)],
            [np.sum(bursts > size) for size in (2, 5, 10, 15, 20, 50)],
            _fitted(bursts, 100),
            _fitted(direction + 1, 10),
            [gaps.mean(), gaps.std()],
        ]
    )


def _fitted(values: NDArray[np.int64] | Row, length: int) -> Row:
    row = np.full(length, MISSING)
    row[: len(values)] = values[:length]
    return row


@numba.njit(cache=True)
def _kfp(direction: Row, time: Row) -> Row:
    row = np.zeros(175)
    cells = len(direction)
    for side in range(3):
        index = np.flatnonzero(direction != (1, -1, 0)[side])
        if len(index) == 0:
            continue
        times = time[index]
        if len(times) > 1:
            gaps = times[1:] - times[:-1]
            row[4 * side], row[4 * side + 1], row[4 * side + 2] = (
                gaps.max(),
                gaps.mean(),
                gaps.std(),
            )
            row[4 * side + 3] = np.sort(gaps)[3 * (len(gaps) - 1) // 4]
        for quarter in range(4):
            row[12 + 4 * side + quarter] = times[(quarter + 1) * (len(times) - 1) // 4]
        row[24 + side] = len(index)
        if side < 2:
            row[27 + side] = np.sum(index < 30)
            row[29 + side] = np.sum(index >= cells - 30)
            row[31 + side] = len(index) / cells
            row[33 + side], row[35 + side] = index.mean(), index.std()

    per_chunk = np.zeros((cells + 19) // 20)
    per_second = np.zeros(min(int(time[-1]), LAST_SECOND) + 1)
    for cell in range(cells):
        per_chunk[cell // 20] += direction[cell] > 0
        per_second[min(int(time[cell]), LAST_SECOND)] += 1
    for at, series in ((37, per_chunk), (42, per_second)):
        ordered = np.sort(series)
        row[at], row[at + 1], row[at + 2] = series.mean(), series.std(), ordered[len(series) // 2]
        row[at + 3], row[at + 4] = ordered[0], ordered[-1]
    for at, groups, series in ((47, 70, per_chunk), (117, 20, per_second)):
        for position in range(len(series)):
            row[at + position * groups // len(series)] += series[position]
    row[137], row[138], row[139] = row[:12].sum(), row[12:24].sum(), row[24:27].sum()
    for position in range(min(35, len(per_chunk))):
        row[140 + position] = per_chunk[position]
    return row
