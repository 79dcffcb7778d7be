"""Reading the picks of recorded traces."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sadlab import store
from sadlab.arena import (
    FIRST_TRAINING_SEED,
    TEST_SEED,
    VALIDATION_SEED,
    Arena,
    at_other_speeds,
    remembered_result,
)
from sadlab.attacks import ATTACKS
from sadlab.attacks.base import Budget, targets_of
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.own.attacks import Chosen
from sadlab.picks.attacks import PICKS, HeldOut, PicksAttacker
from sadlab.picks.symbols import Picks, read_picks_file
from sadlab.picks.table import PathTable
from sadlab.scoring import Result
from sadlab.store import scratch
from sadlab.traces import Traces

# The picks of some loads under a seed.
Source = Callable[[Traces, int], list[Picks]]
# Picks are small, so this attacker gets several defended copies for each of another's.
COPIES_PER_COPY = 3
UNLIMITED_COPIES = 48
TRACE_ATTACKS = (*ATTACKS, PICKS)


def retrain(arena: Arena, attack: Chosen, budget: Budget) -> Result:
    """An attacker who reads the wire, or the one who reads `paced`'s picks in its place."""
    return read_picks(arena, budget) if attack == PICKS else arena.retrain(attack, budget)


def read_picks(arena: Arena, budget: Budget) -> Result:
    engine = arena.defense
    if not isinstance(engine, Engine) or not engine.has_picks:
        raise LabError("only the paced profile has picks to read")

    def source(traces: Traces, seed: int) -> list[Picks]:
        with scratch() as folder:
            traces.save(plain := folder / "plain.npz")
            replace(engine, picks=folder / "picks.npz").simulate(plain, None, seed)
            return [load.since(load.time[0]) for load in read_picks_file(folder / "picks.npz")]

    more = budget.copies and COPIES_PER_COPY * budget.copies
    return remembered_attack(arena, "recorded", source, replace(budget, copies=more))


def simulate_picks(engine: Engine, traces: Traces, seed: int) -> tuple[Traces, list[Picks]]:
    with scratch() as folder:
        path = folder / "picks.npz"
        return replace(engine, picks=path)(traces, seed), read_picks_file(path)


def remembered_attack(arena: Arena, name: str, source: Source, budget: Budget) -> Result:
    stem = store.entry(arena.cache, PICKS, arena.key, name, budget)
    return remembered_result(stem, PICKS, lambda: _attack(arena, source, budget))


def _attack(arena: Arena, source: Source, budget: Budget) -> Result:
    training, validation, test = map(arena.traces.select, arena.split)
    targets = targets_of(training.label, arena.sites).tolist()

    def copies() -> Iterator[tuple[Picks, int]]:
        for copy in range(budget.copies or UNLIMITED_COPIES):
            # A model picks much the same for the same load, so a new seed alone would teach little.
            picks = source(
                at_other_speeds(training, copy), arena.seed_of(FIRST_TRAINING_SEED + copy)
            )
            yield from zip(picks, targets, strict=True)

    return PicksAttacker(
        PathTable(copies(), len(arena.sites) + 1),
        arena.sites,
        HeldOut(source(validation, arena.seed_of(VALIDATION_SEED)), validation.label),
        HeldOut(source(test, arena.seed_of(TEST_SEED)), test.label),
        arena.seed_of(0),
    ).run(PICKS, budget.epochs)
