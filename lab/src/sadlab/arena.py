"""Judging a defense by attackers who retrain on it.

arena = Arena(traces, defense, cache)
best = strongest([arena.retrain(name) for name in ("df", "rf", "k-fp")])
print(best.attack, best.accuracy, best.interval, arena.overhead)
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import trange

from sadlab import store
from sadlab.attacks import ATTACKS
from sadlab.attacks.base import Budget, Classifier, Extract, Lesson, Table
from sadlab.defenses import Defense
from sadlab.defenses.rival import Learning, Rival
from sadlab.errors import LabError
from sadlab.overhead import Overhead, overhead
from sadlab.own.attacks import Chosen, OwnAttack, find_attack
from sadlab.own.defenses import as_defense
from sadlab.scoring import Guesses, Result
from sadlab.simulator import Loads
from sadlab.split import Split, split
from sadlab.traces import UNMONITORED, Traces

FITTING_SEED, VALIDATION_SEED, TEST_SEED, FIRST_TRAINING_SEED = 0, 1, 2, 3
# Between the seeds of two runs lie those of every training copy.
SEED_STRIDE = 1_000_003
DEFAULT_BUDGET = Budget()
SPEED_SPREAD = 0.06


def undefended(traces: Traces, seed: int) -> Traces:
    """Also the defense to name for traces that were recorded with theirs already on."""
    return traces


def at_other_speeds(traces: Traces, copy: int) -> Traces:
    """Each load a little faster or slower, except in copy 0."""
    speeds = np.random.default_rng(copy).lognormal(0, SPEED_SPREAD if copy else 0, len(traces))
    stretch = speeds.astype(np.float32).repeat(traces.lengths)
    return replace(traces, time=traces.require_time("varying a load's speed") * stretch)


def cpu_seconds() -> float:
    """Of this process and the simulators that it has run."""
    return sum(os.times()[:4])


def seed_of(run: int, part: int = 0) -> int:
    """The seed of one part of the run with this seed."""
    return (part + run * SEED_STRIDE) % 2**32


def timed_result(run: Callable[[], Result]) -> Result:
    start = cpu_seconds()
    return replace(run(), cpu_seconds=cpu_seconds() - start)


def remembered_result(stem: Path, attack: str, run: Callable[[], Result]) -> Result:
    """Runs an attack once, and keeps its guesses and the CPU time that it took."""
    names = [field.name for field in fields(Guesses)]

    def compute() -> dict[str, Any]:
        result = timed_result(run)
        parts = {"validation": result.validation, "test": result.test}
        arrays = {f"{part}_{name}": vars(parts[part])[name] for part in parts for name in names}
        return {**arrays, "cpu": result.cpu_seconds}

    saved = store.remembered_arrays(stem, compute)
    validation, test = (
        Guesses(*(saved[f"{part}_{name}"] for name in names)) for part in ("validation", "test")
    )
    return Result(attack, validation, test, float(saved["cpu"]))


@dataclass(frozen=True)
class Attacker:
    """A trained attack, to be tried on traffic that it was not trained on."""

    arena: "Arena"
    attack: Chosen
    budget: Budget = DEFAULT_BUDGET
    warm_start: "Attacker | None" = None

    @cached_property
    def stem(self) -> Path:
        earlier = self.warm_start and self.warm_start.stem.name
        lesson = self.arena.key, store.fingerprint(self.arena.training(0)), self.budget, earlier
        kind = self.attack if isinstance(self.attack, str) else "own"
        return store.entry(self.arena.cache, kind, *lesson)

    @cached_property
    def classifier(self) -> Classifier:
        attack = ATTACKS[self.attack] if isinstance(self.attack, str) else self.attack
        if attack.needs_times:
            self.arena.validation.require_time(str(self.attack))
        if self.warm_start:
            _ = self.warm_start.classifier
        keep = self.budget.copies is not None

        def tables(extract: Extract, copies: int, varied: bool) -> list[Table]:
            numbers = trange(copies, desc=str(self.attack), disable=None, leave=False)
            return [
                extract(self.arena.varied(copy) if varied else self.arena.training(copy, keep))
                for copy in numbers
            ]

        return attack.fit(
            Lesson(
                training=lambda copy: [self.arena.training(copy, keep)],
                tables=tables,
                labels=self.arena.traces.label[self.arena.split.train],
                validation=self.arena.validation,
                sites=self.arena.sites,
                budget=self.budget,
                checkpoint=self.stem,
                warm_start=self.warm_start.stem if self.warm_start else None,
                seed=seed_of(self.arena.seed),
            )
        )

    def guess(self, traces: Traces) -> Guesses:
        return Guesses.of(traces.label, self.arena.sites, self.classifier(traces))

    def against(self, arena: "Arena") -> Result:
        """The result on the held-out loads of `arena`, which has the same traces."""

        def run() -> Result:
            return Result(str(self.attack), self.guess(arena.validation), self.guess(arena.test))

        if isinstance(self.attack, OwnAttack):
            return timed_result(run)
        depends_on = self.stem.name, arena.key, store.fingerprint(arena.test)
        return remembered_result(store.entry(arena.cache, "result", *depends_on), self.attack, run)


class Arena:
    """One set of loads under one defense. Each part of the split is defended on its own.

    `parts` replaces the usual split, as for one fold of a cross-validation. `seed` changes the
    split, the defense's draws and the training of networks.
    """

    def __init__(
        self,
        traces: Traces,
        defense: Defense | Learning | Rival,
        cache: Path,
        parts: Split | None = None,
        seed: int = 0,
    ) -> None:
        self.traces, self.defense, self.cache = traces, as_defense(defense), Path(cache)
        self.seed, self.split = seed, parts or split(traces, seed)
        self._own_parts = repr([part.tolist() for part in parts]) if parts else ""
        self.sites = np.unique(traces.label[traces.label != UNMONITORED])
        if len(np.unique(traces.label)) < 2:
            raise LabError("these traces have one label, so there is nothing to tell apart")
        self._copies: dict[int, Traces] = {}

    def retrain(self, attack: object, budget: Budget = DEFAULT_BUDGET) -> Result:
        """Trains and tests an attack of the lab's, whose work is kept, or a researcher's own."""
        return Attacker(self, find_attack(attack, ATTACKS), budget).against(self)

    def seed_of(self, part: int) -> int:
        return seed_of(self.seed, part)

    @cached_property
    def _fitted(self) -> Defense:
        if not isinstance(self.defense, Learning):
            return self.defense
        rng = np.random.default_rng(self.seed_of(FITTING_SEED))
        train, most = self.split.train, self.defense.loads_per_site
        by_site = (train[self.traces.label[train] == site] for site in self.sites)
        chosen = np.sort(np.concatenate([rng.permutation(loads)[:most] for loads in by_site]))
        self.traces.require_time(self.defense.name)
        return self.defense.fit(Loads.recorded(self.traces.select(chosen)), rng)

    def _defend(self, traces: Traces, part: int) -> Traces:
        return self._fitted(traces, self.seed_of(part))

    @cached_property
    def key(self) -> str:
        """A defense is known by what it does, so a changed model never meets a stale result."""
        loads = store.fingerprint(self.traces), store.fingerprint(self.validation)
        return repr((loads, self._own_parts, self.seed))

    @cached_property
    def validation(self) -> Traces:
        return self._defend(self.traces.select(self.split.validation), VALIDATION_SEED)

    @cached_property
    def test(self) -> Traces:
        return self._defend(self.traces.select(self.split.test), TEST_SEED)

    def training(self, copy: int, keep: bool = True) -> Traces:
        """The training loads, defended anew for each number."""
        if copy and self._leaves_nothing_to_chance:
            copy = 0
        if copy in self._copies:
            return self._copies[copy]
        defended = self._defend(self.traces.select(self.split.train), FIRST_TRAINING_SEED + copy)
        if keep or copy == 0:
            self._copies[copy] = defended
        return defended

    def varied(self, copy: int) -> Traces:
        """The training loads at slightly other speeds, defended.

        These are fresh samples even of a defense that leaves nothing to chance.
        """
        if copy == 0:
            return self.training(0)
        loads = at_other_speeds(self.traces.select(self.split.train), copy)
        return self._defend(loads, FIRST_TRAINING_SEED + copy)

    @cached_property
    def _leaves_nothing_to_chance(self) -> bool:
        again = self._defend(self.traces.select(self.split.validation), TEST_SEED)
        return store.fingerprint(again) == store.fingerprint(self.validation)

    @cached_property
    def overhead(self) -> Overhead:
        """On the test loads."""
        return overhead(self.traces.select(self.split.test), self.test)
