"""Walkie-Talkie (Wang and Goldberg, USENIX Security 2017), simulated on ordinary traces.

The real defense needs a half-duplex browser. Molding bursts that were not collected that way
says nothing about timing, so the result has no times.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sadlab.defenses.baseline import Baseline
from sadlab.defenses.bursts import Bursts, mold
from sadlab.traces import UNMONITORED, Traces

NAME = "Walkie-Talkie"


def walkie_talkie() -> Baseline:
    return Baseline(NAME, needs_time=False, defend=_mold)


def _mold(traces: Traces, rng: np.random.Generator) -> Traces:
    bursts, wanted = Bursts.of(traces), []
    for index, decoy in enumerate(_decoys(traces.label, rng)):
        shorter, longer = sorted((bursts[index], bursts[decoy]), key=len)
        wanted.append(np.maximum(longer, np.pad(shorter, (0, len(longer) - len(shorter)))))
    return mold(NAME, replace(traces, time=None), Bursts.joined(wanted))


def _decoys(label: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
    """For each load, a load of its site's partner. No seed changes who the partners are."""
    monitored = np.flatnonzero(label != UNMONITORED)
    decoys = rng.choice(monitored if len(monitored) else np.arange(len(label)), len(label))
    sites = np.unique(label[monitored])
    for rank, site in enumerate(sites):
        # With an odd number of sites, the last borrows the first.
        partner = sites[(rank ^ 1) % len(sites)]
        own = np.flatnonzero(label == site)
        decoys[own] = rng.choice(np.flatnonzero(label == partner), len(own))
    return decoys
