"""Walkie-Talkie (Wang and Goldberg, USENIX Security 2017), simulated on ordinary traces.

The real defense needs a half-duplex browser. Molding bursts that were not collected that way
says nothing about timing, so the result has no times.
"""

import numpy as np
from numpy.typing import NDArray

from sadlab.defenses.baseline import Baseline, Directions
from sadlab.traces import DOWN, UNMONITORED, UP, Traces, offsets_of


def walkie_talkie() -> Baseline:
    return Baseline("Walkie-Talkie", needs_time=False, defend=_mold)


def _mold(traces: Traces, rng: np.random.Generator) -> Traces:
    bursts = [_bursts(traces.direction[traces.span(index)]) for index in range(len(traces))]
    directions, reals = [np.empty(0, np.int8)], [np.empty(0, np.bool_)]
    for own, decoy_index in zip(bursts, _decoys(traces.label, rng), strict=True):
        decoy = bursts[decoy_index]
        # One row per burst: its real cells, then its dummies.
        runs = np.zeros((max(len(own), len(decoy)), 2), np.int64)
        runs[: len(own), 0] = own
        runs[: len(decoy), 1] = np.maximum(decoy - runs[: len(decoy), 0], 0)
        sides = np.where(np.arange(len(runs)) % 2 == 0, np.int8(UP), np.int8(DOWN))
        directions.append(np.repeat(sides, runs.sum(axis=1)))
        reals.append(np.repeat(np.tile([True, False], len(runs)), runs.ravel()))
    return Traces(
        direction=np.concatenate(directions),
        time=None,
        offsets=offsets_of([len(direction) for direction in directions[1:]]),
        label=traces.label,
        real=np.concatenate(reals),
    )


def _bursts(direction: Directions) -> NDArray[np.int64]:
    """Burst lengths, alternately up and down. The first is 0 if the load opens downstream."""
    flips = np.flatnonzero(np.diff(direction, prepend=np.int8(UP)))
    return np.diff(flips, prepend=0, append=len(direction))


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
