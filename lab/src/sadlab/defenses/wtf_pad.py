"""WTF-PAD (Juarez et al., ESORICS 2016): dummies fill pauses that are unlikely in a burst."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from sadlab.defenses.baseline import (
    Baseline,
    Directions,
    Times,
    Wire,
    each_load,
    emit,
    inlined,
    kernel,
)
from sadlab.traces import DOWN, UP

Tokens = NDArray[np.int64]

BURST, GAP, IDLE = 0, 1, 2
SENT, RECEIVED = 0, 1
TOKENS = 10_000
BINS = 30
EDGES = np.append(0.0, 10 / 2.0 ** np.arange(BINS - 1, -1, -1))
# A histogram's columns after its finite bins.
INFINITY, TOTAL = BINS, BINS + 1

# The authors' "normal_rcv" setting. A row is a burst and a gap histogram, as (n, mean, deviation).
NORMAL_RCV = (
    ((9, 0.001564159, 0.052329599), (21, 0.06129599, 0.03995375)),  # client, sent
    ((9, 0.0000128746, 0.0009227229), (21, 0.0001368523, 0.0009233190)),  # client, received
    ((19, 0.00003600121, 0.02753485), (34, 0.01325997, 0.0973761)),  # bridge, sent
    ((19, 0.000004053116, 0.01264329), (34, 0.01325997, 0.0126454036)),  # bridge, received
)


def wtf_pad() -> Baseline:
    histograms = [_histogram(state, *row[state]) for row in NORMAL_RCV for state in (BURST, GAP)]
    return each_load("WTF-PAD", _pad, np.array(histograms))


def _histogram(state: int, n: int, mean: float, deviation: float) -> Tokens:
    law = NormalDist(mean, deviation)
    finite = np.rint(TOKENS * np.diff([law.cdf(edge) for edge in EDGES])).astype(np.int64)
    infinite = math.ceil(finite.sum() / (n if state == BURST else n - 1))
    return np.append(finite, [infinite, finite.sum() + infinite])


@kernel
def _pad(
    wire: Wire, time: Times, direction: Directions, rng: np.random.Generator, full: Tokens
) -> None:
    tokens = full.copy()
    # Per side: its state, its real cells to come, and the timer with who set it and when.
    state = np.full(2, IDLE)
    left = np.array([np.count_nonzero(direction == UP), np.count_nonzero(direction == DOWN)])
    due = np.full(2, np.inf)
    set_by = np.zeros(2, np.int64)
    set_at = np.zeros(2)
    cell = 0
    while cell < len(time):
        sender = 0 if due[0] <= due[1] else 1
        real = time[cell] <= due[sender]
        if real:
            sender, now = int(direction[cell] == DOWN), time[cell]
            cell += 1
            left[sender] -= 1
        else:
            now = due[sender]
        emit(wire, now, DOWN if sender else UP, real)
        if due[sender] < np.inf:
            elapsed_bin = _bin_of(now - set_at[sender])
            _remove_token(tokens, full, set_by[sender], elapsed_bin)
        due[sender] = np.inf
        state[sender] = BURST if real else GAP

        for side in range(2):
            if state[side] == IDLE or left[side] == 0:
                continue
            histogram = 4 * side + 2 * (SENT if side == sender else RECEIVED) + state[side]
            chosen = _draw_bin(tokens, histogram, rng.random())
            if chosen == INFINITY:
                _remove_token(tokens, full, histogram, INFINITY)
                state[side] = BURST if state[side] == GAP else IDLE
                due[side] = np.inf
                continue
            expiry = now + EDGES[chosen] + rng.random() * (EDGES[chosen + 1] - EDGES[chosen])
            if expiry < due[side]:
                due[side], set_by[side], set_at[side] = expiry, histogram, now


@inlined
def _bin_of(delay: float) -> int:
    found = BINS - 1
    while found > 0 and delay < EDGES[found]:
        found -= 1
    return found


@inlined
def _draw_bin(tokens: Tokens, histogram: int, uniform: float) -> int:
    token = int(uniform * tokens[histogram, TOTAL])
    chosen = INFINITY
    while token >= tokens[histogram, chosen]:
        token -= tokens[histogram, chosen]
        chosen -= 1
    return chosen


@inlined
def _remove_token(tokens: Tokens, full: Tokens, histogram: int, wanted: int) -> None:
    """From the wanted bin, else the nearest lower one with tokens, else the lowest with any."""
    while wanted > 0 and tokens[histogram, wanted] == 0:
        wanted -= 1
    while tokens[histogram, wanted] == 0:
        wanted += 1
    tokens[histogram, wanted] -= 1
    tokens[histogram, TOTAL] -= 1
    if tokens[histogram, TOTAL] == 0:
        for column in range(TOTAL + 1):
            tokens[histogram, column] = full[histogram, column]
