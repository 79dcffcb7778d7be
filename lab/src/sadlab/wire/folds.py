"""Cross-validation, since a capture is too small to spare a test set."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sadlab.arena import Arena, undefended
from sadlab.errors import LabError
from sadlab.scoring import Guesses
from sadlab.split import Split
from sadlab.traces import Traces
from sadlab.wire import rates

FOLDS = 5
RATES = "rates"


def folds(traces: Traces) -> Iterator[Split]:
    """Every load is tested once. Of each page's other loads, an eighth is for validation."""
    by_page = [np.flatnonzero(traces.label == page) for page in np.unique(traces.label)]
    if min(map(len, by_page)) < FOLDS:
        raise LabError(f"cross-validation needs at least {FOLDS} visits of every page")
    for fold in range(FOLDS):
        parts = []
        for loads in by_page:
            first, end = (len(loads) * edge // FOLDS for edge in (fold, fold + 1))
            others = np.concatenate([loads[end:], loads[:first]])
            held_out = max(1, len(others) // 8)
            parts.append((others[held_out:], others[:held_out], loads[first:end]))
        yield Split(*(np.sort(np.concatenate(part)) for part in zip(*parts, strict=True)))


def cross_validate(traces: Traces, attack: str, cache: Path) -> Guesses:
    """Each load's guess, by an attacker trained on other loads of the same kind."""
    if attack == RATES:
        table = rates.features(traces)
        return pooled([rates.guess(table, traces.label, parts) for parts in folds(traces)])
    arenas = (Arena(traces, undefended, cache, parts) for parts in folds(traces))
    return pooled([arena.retrain(attack).test for arena in arenas])


def pooled(parts: list[Guesses]) -> Guesses:
    return Guesses(
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.predictions for part in parts]),
        np.concatenate([part.confidence for part in parts]),
    )
