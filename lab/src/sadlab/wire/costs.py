"""Bytes and load time, as measured and as `simulate` predicts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.traces import DOWN, UP, Traces
from sadlab.wire.visits import FRAME_BYTES, PAYLOAD_BYTES, TAG_BYTES, Visit

Values = NDArray[np.float64]

RESAMPLES = 2000


class Change(NamedTuple):
    """A relative change, 0.4 being +40%, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Costs:
    """One value per visit."""

    link_bytes: Values
    load_seconds: Values


def measured(visits: Sequence[Visit]) -> Costs:
    return Costs(
        np.array([np.abs(visit.signed_bytes).sum() for visit in visits], np.float64),
        np.array([visit.load_seconds for visit in visits]),
    )


def predicted(visits: Sequence[Visit], plain: Traces, simulated: Traces) -> Costs:
    """A load is taken to end as much later as the last cell that came before its load event."""
    load_seconds = []
    for index, visit in enumerate(visits):
        recorded, replayed = (_real_down_times(traces, index) for traces in (plain, simulated))
        last = max(0, int(np.count_nonzero(recorded <= visit.load_seconds)) - 1)
        load_seconds.append(visit.load_seconds + float(replayed[last] - recorded[last]))
    link_bytes = [_record_bytes(simulated.select([index])) for index in range(len(visits))]
    return Costs(np.array(link_bytes, np.float64), np.array(load_seconds))


def _record_bytes(load: Traces) -> int:
    """The slots that leave one end at one time are one record."""
    time = load.require_time("the wire")
    slots = np.concatenate(
        [np.unique(time[load.direction == way], return_counts=True)[1] for way in (UP, DOWN)]
    )
    return int((FRAME_BYTES + PAYLOAD_BYTES * (slots - 1) + TAG_BYTES * (slots > 1)).sum())


def _real_down_times(traces: Traces, index: int) -> NDArray[np.float32]:
    load = traces.select([index])
    return np.extract(load.real_mask() & (load.direction == DOWN), load.require_time("the wire"))


def change(before: Values, after: Values, pages: NDArray[np.int32]) -> Change:
    """Of the sum, for visits in the same order. The interval resamples each page's visits."""
    rng = np.random.default_rng(0)
    by_page = [np.flatnonzero(pages == page) for page in np.unique(pages)]
    draws = np.hstack([rng.choice(visits, (RESAMPLES, len(visits))) for visits in by_page])
    low, high = np.percentile(after[draws].sum(1) / before[draws].sum(1) - 1, [2.5, 97.5])
    return Change(after.sum() / before.sum() - 1, low, high)
