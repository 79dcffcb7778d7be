"""Visits that were captured on a real link, for the attackers that meet simulated ones."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sadlab import store
from sadlab.arena import TEST_SEED, VALIDATION_SEED
from sadlab.errors import LabError
from sadlab.split import split
from sadlab.traces import Traces
from sadlab.visits.arena import VisitArena
from sadlab.visits.visiting import Costs, Visits


class CapturedArena(VisitArena):
    """There are no fresh visits, so every epoch has the same ones."""

    def __init__(self, simulated: VisitArena, traces: Traces) -> None:
        parts, sites = split(traces, simulated.seed), np.unique(traces.label)
        if len(sites) != len(simulated.sites):
            raise LabError(
                f"{len(sites)} sites were captured, and the ceiling is of {len(simulated.sites)}"
            )
        self._traces_by_site = [parts.train[traces.label[parts.train] == site] for site in sites]
        visits = max(map(len, self._traces_by_site))
        super().__init__(simulated.world, None, simulated.cache, visits, 0, simulated.seed)
        self.sites, self._captured = sites, traces
        unknown = Costs(*[np.empty(0)] * 4)
        for part, loads in ((VALIDATION_SEED, parts.validation), (TEST_SEED, parts.test)):
            self._held_out[part] = Visits(traces.select(loads), unknown, [])

    @property
    def key(self) -> str:
        return repr((store.fingerprint(self._captured), self.visits, self.seed))

    def training(self, copy: int) -> Iterator[Traces]:
        yield self._captured.select(self._chosen())

    def _training_labels(self) -> NDArray[np.int32]:
        return self._captured.label[self._chosen()]

    def _chosen(self) -> NDArray[np.int64]:
        return np.concatenate([loads[: self.visits] for loads in self._traces_by_site])
