"""What classifiers make of a load's picks, on any menu."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sadlab.picks.symbols import BRIDGE_START, CLIENT_START, SPECIAL_CODES, STOP, Picks

# The seconds, and the frames sent, at which a summary looks at the rate. No segment ends on one.
TIMES = 0.125 + np.r_[0.5:12:0.5, 12:30, 30:70:2, 70:130:6]
TOTALS = np.geomspace(200, 150_000, 24)
# Frames a second. The link trickles after a page, so the page's end is where it last passed one.
LEVELS = np.array([20, 250, 700, 1500])


def steps(load: Picks) -> NDArray[np.float32]:
    """A row of measures for each symbol."""
    gaps = np.diff(load.time, prepend=np.float32(0))
    amounts = np.column_stack([load.rates(), load.totals()[:, 0], load.time, gaps, gaps])
    return np.asarray(np.log1p(amounts / [50, 20, 500, 2, 1, 0.05]), np.float32)


def summary(load: Picks) -> NDArray[np.float32]:
    """A fixed number of measures: the rate by time and by frames sent, and the landmarks."""
    code, time, rates, (totals, up_totals) = (
        load.code,
        load.time,
        load.rates()[:, 0],
        load.totals().T,
    )
    is_start, is_stop = (code == CLIENT_START) | (code == BRIDGE_START), code == STOP
    begun = time[np.argmax(is_start | (rates > rates[0]))]
    at = np.searchsorted(time, begun + TIMES) - 1
    lengths = np.append(np.diff(time), 0)
    reaches = rates >= LEVELS[:, None]
    parts: list[Sequence[float] | NDArray[np.generic]] = [
        rates[at] / 20,
        totals[at[::3]] / 200,
        rates[np.searchsorted(totals, TOTALS) - 1] / 20,
        [begun, time[-1], totals[-1] / 200, up_totals[-1] / 50, rates.max() / 20],
        [time[rates.argmax()]],
        reaches @ lengths,
        (reaches * (time + lengths - begun)).max(axis=1).clip(min=0),
        (reaches[:, 1:] & ~reaches[:, :-1]).sum(axis=1),
        _first(10 * time[1:], 3),
        _first(code[:3] + SPECIAL_CODES, 3),
        _first(time[is_start][1:], 2),
        _first(time[is_stop], 2),
        _first(totals[is_stop] / 200, 2),
        _first(rates[reaches[0]][::-1] / 20, 8),
        np.bincount(code + SPECIAL_CODES, minlength=len(load.rates_by_code)),
    ]
    return np.log1p(np.concatenate(parts, dtype=np.float32))


def _first(values: NDArray[np.generic], count: int) -> NDArray[np.float32]:
    return np.concatenate([values, np.zeros(count)], dtype=np.float32)[:count]
