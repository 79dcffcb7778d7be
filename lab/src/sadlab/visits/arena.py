"""Attackers who train on fresh visits. No visit is in two parts, or in two epochs."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy as shallow_copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sadlab import store
from sadlab.arena import (
    DEFAULT_BUDGET,
    FIRST_TRAINING_SEED,
    TEST_SEED,
    VALIDATION_SEED,
    remembered_result,
    seed_of,
    timed_result,
)
from sadlab.attacks import ATTACKS, RF_ON_VISITS
from sadlab.attacks.base import Attack, Budget, Extract, Lesson, Table, targets_of
from sadlab.attacks.outline import VISIT_MOMENTS, Outline
from sadlab.attacks.rates import Rates
from sadlab.defenses.rival import Learning, Rival
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.own.attacks import Chosen, OwnAttack, find_attack
from sadlab.own.defenses import Checked, as_defense
from sadlab.picks.attacks import PICKS_ATTACKS, HeldOut, PicksAttacker
from sadlab.picks.symbols import Picks
from sadlab.picks.table import Leak, PathTable
from sadlab.scoring import Guesses, Result
from sadlab.traces import Traces
from sadlab.visits.visiting import (
    PageDefense,
    Price,
    Visits,
    visit,
    visit_for_picks,
    visit_for_traces,
)
from sadlab.visits.world import World

# One pass over the training visits serves both.
CHEAP: dict[str, Rates | Outline] = {"rates": Rates(), "outline": Outline(VISIT_MOMENTS)}
VISIT_ATTACKS: dict[str, Attack] = {**ATTACKS, **CHEAP, "rf": RF_ON_VISITS}
ATTACK_NAMES = (*VISIT_ATTACKS, *PICKS_ATTACKS)
# Visits in memory at once, for each batch that is being made. A thousand take some 100 MB.
BATCH = 1000
MOST_BATCHES_AHEAD = 8
# The table's visits leave only their picks, so there can be many, and many at once.
TABLE_VISITS, TABLE_BATCH = 1000, 20_000
TABLE_SEED = 0
# The visits that a defense is fitted to, as a part and a batch that the table never reaches.
FITTING = TABLE_SEED, 2**32 - 1


class VisitArena:
    """One world under one defense, with so many training and test visits to each site."""

    def __init__(
        self,
        world: World,
        defense: PageDefense | Learning | Rival,
        cache: Path,
        visits: int,
        test_visits: int,
        seed: int = 0,
        table_visits: int = TABLE_VISITS,
    ) -> None:
        self.world, self.cache = world, cache
        self._unfitted = None if defense is None else as_defense(defense)
        self.visits, self.test_visits, self.seed = visits, test_visits, seed
        self.sites = np.unique(world.labels(1))
        self.table_visits = table_visits
        self._tables: dict[Extract, Table] = {}
        # Shared with the arenas of `with_visits`.
        self._held_out: dict[int, Visits] = {}

    @cached_property
    def defense(self) -> PageDefense:
        if not isinstance(self._unfitted, Learning):
            return self._unfitted
        seed = self._seed(*FITTING)
        loads = self.world.loads(self._unfitted.loads_per_site, seed)
        return self._unfitted.fit(loads, np.random.default_rng(seed))

    @property
    def validation(self) -> Visits:
        return self._part(VALIDATION_SEED, -(-self.test_visits // 2))

    @property
    def test(self) -> Visits:
        return self._part(TEST_SEED, self.test_visits)

    @property
    def key(self) -> str:
        """A defense is known by what it does, so a changed model never meets a stale result."""
        key = repr((store.fingerprint(self.validation.traces), self.visits, self.test_visits))
        # An edit to a researcher's code may show on few visits.
        is_own = isinstance(self.defense, Checked)
        return key + store.fingerprint(self.test.traces) if is_own else key

    @cached_property
    def price(self) -> Price:
        """Of the test visits."""
        stem = store.entry(self.cache, "price", self.key)
        return Price(**store.remembered(stem, lambda: self.test.price._asdict()))

    def with_visits(self, visits: int, table_visits: int | None = None) -> Self:
        """With another amount of training, and the same visits held out."""
        other = shallow_copy(self)
        other.visits, other.table_visits = visits, table_visits or self.table_visits
        other._tables = {}
        vars(other).pop("_picks_attacker", None)
        return other

    def training(self, copy: int) -> Iterator[Traces]:
        """Other visits for each number, in batches. The next are made while one is in use."""
        ahead = min(MOST_BATCHES_AHEAD, max(1, (os.cpu_count() or 1) // 2))
        coming: deque[Future[Traces]] = deque()
        with ThreadPoolExecutor(ahead) as pool:
            for batch, visits in enumerate(self._batches(self.visits, BATCH)):
                coming.append(
                    pool.submit(self._traces, visits, self._seed(FIRST_TRAINING_SEED + copy, batch))
                )
                if len(coming) > ahead:
                    yield coming.popleft().result()
            while coming:
                yield coming.popleft().result()

    def retrain(self, attack: object, budget: Budget = DEFAULT_BUDGET) -> Result:
        """Trains an attack on this defense and tests it. Finished work is reused or resumed."""
        budget = replace(budget, copies=None)
        attack = find_attack(attack, ATTACK_NAMES)
        if isinstance(attack, OwnAttack):
            return timed_result(lambda: self._fit(attack, budget, self.cache))
        reads_picks = attack in PICKS_ATTACKS
        stem = store.entry(self.cache, attack, self.key, budget, reads_picks and self.table_visits)

        def run() -> Result:
            if reads_picks:
                return self._picks_attacker.run(attack, budget.epochs)
            return self._fit(attack, budget, stem)

        return remembered_result(store.entry(self.cache, "result", stem.name), attack, run)

    def leak(self) -> Leak:
        stem = store.entry(self.cache, "leak", self.key, self.table_visits)
        return Leak(**store.remembered(stem, lambda: self._picks_attacker.table.leak()._asdict()))

    def _fit(self, chosen: Chosen, budget: Budget, stem: Path) -> Result:
        name, attack = str(chosen), VISIT_ATTACKS[chosen] if isinstance(chosen, str) else chosen
        if attack.needs_times:
            self.validation.traces.require_time(name)
        classifier = attack.fit(
            Lesson(
                training=self.training,
                tables=lambda extract, _copies, _varied: [self._table(extract)],
                labels=self._training_labels(),
                validation=self.validation.traces,
                sites=self.sites,
                budget=budget,
                checkpoint=stem,
                seed=seed_of(self.seed),
            )
        )
        held_out = self.validation.traces, self.test.traces
        validation, test = (Guesses.of(at.label, self.sites, classifier(at)) for at in held_out)
        return Result(name, validation, test)

    @cached_property
    def _picks_attacker(self) -> PicksAttacker:
        table = PathTable(self._table_visits(), len(self.sites) + 1)
        validation, test = (
            HeldOut(at.picks, at.traces.label) for at in (self.validation, self.test)
        )
        return PicksAttacker(table, self.sites, validation, test, seed_of(self.seed))

    def _table_visits(self) -> Iterator[tuple[Picks, int]]:
        if not isinstance(self.defense, Engine) or not self.defense.has_picks:
            raise LabError("only the paced profile has picks to read")
        for batch, visits in enumerate(self._batches(self.table_visits, TABLE_BATCH)):
            picks = self._picks(self.defense, visits, self._seed(TABLE_SEED, batch))
            targets = targets_of(self._labels(visits), self.sites)
            yield from zip(picks, targets.tolist(), strict=True)

    def _table(self, extract: Extract) -> Table:
        if extract not in self._tables:
            self._reduce([extract])
        return self._tables[extract]

    def _reduce(self, extracts: Sequence[Extract]) -> None:
        """Keeps these features of the training visits, and the cheap attacks'."""
        timed = self.validation.traces.time is not None
        wanted = [*extracts, *(attack.extract for attack in CHEAP.values() if timed)]
        rows: dict[Extract, list[Table]] = {each: [] for each in wanted if each not in self._tables}
        for batch in self.training(0):
            for extract, tables in rows.items():
                tables.append(extract(batch))
        self._tables |= {extract: np.concatenate(tables) for extract, tables in rows.items()}

    def _batches(self, visits: int, size: int) -> list[int]:
        """So many visits to each site, as the visits to each in batches of about `size` in all."""
        rounds = max(1, size // len(self.sites))
        return [min(rounds, visits - done) for done in range(0, visits, rounds)]

    def _part(self, part: int, visits: int) -> Visits:
        if part not in self._held_out:
            self._held_out[part] = self._visit(visits, self._seed(part, 0))
        return self._held_out[part]

    def _training_labels(self) -> NDArray[np.int32]:
        return np.concatenate([*map(self._labels, self._batches(self.visits, BATCH))])

    def _labels(self, visits: int) -> NDArray[np.int32]:
        return self.world.labels(visits)

    def _visit(self, visits: int, seed: int) -> Visits:
        return visit(self.world, self.defense, visits, seed)

    def _traces(self, visits: int, seed: int) -> Traces:
        return visit_for_traces(self.world, self.defense, visits, seed)

    def _picks(self, engine: Engine, visits: int, seed: int) -> list[Picks]:
        return visit_for_picks(self.world, engine, visits, seed)

    def _seed(self, part: int, batch: int) -> int:
        sequence = np.random.SeedSequence(self.seed, spawn_key=(part, batch))
        return int(sequence.generate_state(1, "u8")[0])
