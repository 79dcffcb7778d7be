"""A defense and an attacker of your own. From this folder:

sad-lab evaluate generated --defense mine:pad,multiple=2000 --attack mine:Nearest --attack rates
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier

from sadlab.defenses.rival import Needs
from sadlab.traces import DOWN, UP, Traces, offsets_of


def pad(traces: Traces, seed: int, multiple: int = 500) -> Traces:
    """Ends each load with dummies in random directions, up to a multiple of so many cells."""
    rng, time = np.random.default_rng(seed), traces.require_time("pad")
    dummies = -traces.lengths % multiple
    ends = traces.offsets[1:].repeat(dummies)
    return Traces(
        direction=np.insert(traces.direction, ends, rng.choice([UP, DOWN], len(ends))),
        time=np.insert(time, ends, time[ends - 1]),
        offsets=offsets_of(traces.lengths + dummies),
        label=traces.label,
        real=np.insert(traces.real_mask(), ends, False),
    )


# The lab cannot tell what a defense relies on that a link does not know, so say it.
pad.needs = Needs.END


class Nearest:
    """Names the site of the training loads with the nearest counts of cells."""

    def __init__(self, neighbours: int = 3) -> None:
        self.model = KNeighborsClassifier(neighbours)

    def fit(self, traces: Traces) -> None:
        self.model.fit(counts(traces), traces.label)

    def predict_proba(self, traces: Traces) -> NDArray[np.float64]:
        """A column for each label that `fit` met, in rising order. Or write `predict`."""
        return self.model.predict_proba(counts(traces))


def counts(traces: Traces) -> list[list[int]]:
    loads = (traces.direction[traces.span(index)] for index in range(len(traces)))
    return [[np.sum(load == UP), np.sum(load == DOWN)] for load in loads]
