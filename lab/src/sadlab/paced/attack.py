"""The attacker who reads the picks directly, which is all that a `paced` link's wire depends on."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from sadlab.arena import FIRST_TRAINING_SEED, TEST_SEED, VALIDATION_SEED, Arena
from sadlab.attacks.base import Budget
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.paced import readers
from sadlab.paced.picks import Picks, read_picks_file
from sadlab.paced.readers import Sample
from sadlab.scoring import Guesses, Result, strongest
from sadlab.traces import UNMONITORED, Traces

# The picks of some loads under a seed.
Source = Callable[[Traces, int], list[Picks]]
MOST_COPIES = 16


def read_picks(arena: Arena, budget: Budget) -> Result:
    engine = arena.defense
    if not isinstance(engine, Engine) or engine.profile == "paper":
        raise LabError("only the paced profile has picks to read")

    def source(traces: Traces, seed: int) -> list[Picks]:
        return simulate_picks(engine, traces, seed)[1]

    training, validation, test = map(arena.traces.select, arena.split)
    return attack(lambda copy: varied(training, copy), validation, test, source, budget)


def simulate_picks(engine: Engine, traces: Traces, seed: int) -> tuple[Traces, list[Picks]]:
    with tempfile.TemporaryDirectory(prefix="sadlab-") as folder:
        path = Path(folder, "picks.npz")
        return replace(engine, picks=path)(traces, seed), read_picks_file(path)


def varied(traces: Traces, copy: int) -> Traces:
    """Each load a little faster or slower. A model picks much the same for the same load, so this
    teaches an attacker more than a new seed alone."""
    speeds = np.exp(np.random.default_rng(copy).normal(0, 0.06 if copy else 0, len(traces)))
    stretch = speeds.astype(np.float32).repeat(traces.lengths)
    return replace(traces, time=traces.require_time("the paced profile") * stretch)


def attack(
    training: Callable[[int], Traces], validation: Traces, test: Traces, source: Source, budget: Budget
) -> Result:
    """A forest, a network or their mean: whichever does best on `validation`."""
    sites = np.unique(validation.label[validation.label != UNMONITORED])

    def sample(traces: Traces, seed: int) -> Sample:
        known = np.searchsorted(sites, traces.label)
        targets = np.where(traces.label == UNMONITORED, len(sites), known)
        return Sample.of(source(traces, seed), targets)

    numbers = range(budget.copies or MOST_COPIES)
    copies = [sample(training(copy), FIRST_TRAINING_SEED + copy) for copy in numbers]
    held_out = sample(validation, VALIDATION_SEED), sample(test, TEST_SEED)
    forest = readers.forest(copies, len(sites) + 1)
    network = readers.network(copies, held_out[0], len(sites) + 1, budget.epochs)
    scores = [(forest(part), network(part)) for part in held_out]

    def blend(share: float) -> Result:
        guesses = (
            Guesses.of(traces.label, sites, share * by_forest + (1 - share) * by_network)
            for traces, (by_forest, by_network) in zip((validation, test), scores, strict=True)
        )
        return Result("picks", next(guesses), next(guesses))

    return strongest([blend(share) for share in (0.5, 0.0, 1.0)])
