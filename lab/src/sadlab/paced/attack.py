"""The attacker who reads the picks directly, which is all that a `paced` link's wire depends on."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sadlab import store
from sadlab.arena import (
    FIRST_TRAINING_SEED,
    TEST_SEED,
    VALIDATION_SEED,
    Arena,
    at_other_speeds,
    remembered_result,
)
from sadlab.attacks.base import Budget, targets_of
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.paced import readers
from sadlab.paced.picks import RECORDED_MARKS, Picks, read_picks_file
from sadlab.paced.readers import Sample
from sadlab.scoring import Guesses, Result, strongest
from sadlab.traces import UNMONITORED, Traces

# The picks of some loads under a seed.
Source = Callable[[Traces, int], list[Picks]]
# Picks are small, so this attacker gets several defended copies for each of another's.
COPIES_PER_COPY = 3
UNLIMITED_COPIES = 48


def read_picks(arena: Arena, budget: Budget) -> Result:
    engine = arena.defense
    if not isinstance(engine, Engine) or not engine.has_picks:
        raise LabError("only the paced profile has picks to read")

    def source(traces: Traces, seed: int) -> list[Picks]:
        return [load.since(load.time[0]) for load in simulate_picks(engine, traces, seed)[1]]

    more = budget.copies and COPIES_PER_COPY * budget.copies
    return remembered_attack(arena, "recorded", source, replace(budget, copies=more))


def simulate_picks(engine: Engine, traces: Traces, seed: int) -> tuple[Traces, list[Picks]]:
    with tempfile.TemporaryDirectory(prefix="sadlab-") as folder:
        path = Path(folder, "picks.npz")
        return replace(engine, picks=path)(traces, seed), read_picks_file(path)


def remembered_attack(arena: Arena, name: str, source: Source, budget: Budget) -> Result:
    stem = store.entry(arena.cache, "picks", arena.key, name, budget)
    return remembered_result(stem, "picks", lambda: _attack(arena, source, budget))


def _attack(arena: Arena, source: Source, budget: Budget) -> Result:
    training, validation, test = map(arena.traces.select, arena.split)
    sites = arena.sites

    def sample(traces: Traces, seed: int) -> Sample:
        return Sample.of(source(traces, seed), targets_of(traces.label, sites), RECORDED_MARKS)

    numbers = range(budget.copies or UNLIMITED_COPIES)
    # A model picks much the same for the same load, so a new seed alone would teach little.
    copies = [
        sample(at_other_speeds(training, copy), FIRST_TRAINING_SEED + copy) for copy in numbers
    ]
    held_out = sample(validation, VALIDATION_SEED), sample(test, TEST_SEED)
    return best_reader(copies, *held_out, sites, budget)


def best_reader(
    copies: Sequence[Sample],
    validation: Sample,
    test: Sample,
    sites: NDArray[np.int32],
    budget: Budget,
) -> Result:
    """A forest, a network or their mean: whichever does best on validation."""
    held_out, labels = (validation, test), np.append(sites, np.int32(UNMONITORED))
    forest = readers.forest(copies, len(sites) + 1)
    network = readers.network(copies, validation, len(sites) + 1, budget.epochs)
    scores = [(forest(part), network(part)) for part in held_out]

    def blend(share: float) -> Result:
        guesses = (
            Guesses.of(
                labels[part.targets.numpy()], sites, share * by_forest + (1 - share) * by_network
            )
            for part, (by_forest, by_network) in zip(held_out, scores, strict=True)
        )
        return Result("picks", next(guesses), next(guesses))

    return strongest([blend(share) for share in (0.5, 0.0, 1.0)])
