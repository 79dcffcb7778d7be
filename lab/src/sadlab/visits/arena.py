"""Attackers who train on fresh visits. No visit is in two parts, or in two epochs."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sadlab import store
from sadlab.arena import FIRST_TRAINING_SEED, TEST_SEED, VALIDATION_SEED, remembered_result
from sadlab.attacks import ATTACKS
from sadlab.attacks.base import Attack, Budget, Extract, Lesson, Table, targets_of
from sadlab.attacks.outline import VISIT_MOMENTS, Outline
from sadlab.attacks.rates import Rates
from sadlab.catalogue import PICKS
from sadlab.errors import LabError
from sadlab.paced.attack import best_reader
from sadlab.paced.picks import VISIT_MARKS, Picks
from sadlab.paced.readers import Sample
from sadlab.scoring import Guesses, Result
from sadlab.visits.visiting import PageDefense, Visits, visit
from sadlab.visits.world import World

# One pass over the training visits serves these and the attacker who reads the picks.
CHEAP: dict[str, Rates | Outline] = {"rates": Rates(), "outline": Outline(VISIT_MOMENTS)}
VISIT_ATTACKS: dict[str, Attack] = {**ATTACKS, **CHEAP}
# Visits in memory at once, for each batch that is being made. A thousand take some 100 MB.
BATCH = 1000
MOST_BATCHES_AHEAD = 8


class VisitArena:
    """One world under one defense, with so many training and test visits to each site."""

    def __init__(
        self,
        world: World,
        defense: PageDefense,
        cache: Path,
        visits: int,
        test_visits: int,
        seed: int = 0,
    ) -> None:
        self.world, self.defense, self.cache = world, defense, cache
        self.visits, self.test_visits, self.seed = visits, test_visits, seed
        self.sites = np.unique(world.labels(1))
        rounds = max(1, BATCH // len(self.sites))
        self._batches = [min(rounds, visits - done) for done in range(0, visits, rounds)]
        self._tables: dict[Extract, Table] = {}
        self._picks: list[Picks] = []

    @cached_property
    def validation(self) -> Visits:
        return self._visit(-(-self.test_visits // 2), VALIDATION_SEED, 0)

    @cached_property
    def test(self) -> Visits:
        return self._visit(self.test_visits, TEST_SEED, 0)

    @cached_property
    def key(self) -> str:
        """A defense is known by what it does, so a changed model never meets a stale result."""
        return repr((store.fingerprint(self.validation.traces), self.visits, self.test_visits))

    def training(self, copy: int) -> Iterator[Visits]:
        """Other visits for each number, in batches. The next are made while one is in use."""
        ahead = min(MOST_BATCHES_AHEAD, max(1, (os.cpu_count() or 1) // 2))
        coming: deque[Future[Visits]] = deque()
        with ThreadPoolExecutor(ahead) as pool:
            for batch, visits in enumerate(self._batches):
                coming.append(pool.submit(self._visit, visits, FIRST_TRAINING_SEED + copy, batch))
                if len(coming) > ahead:
                    yield coming.popleft().result()
            while coming:
                yield coming.popleft().result()

    def retrain(self, attack: str, budget: Budget) -> Result:
        """Trains an attack on this defense and tests it. Finished work is reused or resumed."""
        budget = replace(budget, copies=None)
        stem = store.entry(self.cache, attack, self.key, budget)

        def run() -> Result:
            return self._read_picks(budget) if attack == PICKS else self._fit(attack, budget, stem)

        return remembered_result(store.entry(self.cache, "result", stem.name), attack, run)

    def _fit(self, name: str, budget: Budget, stem: Path) -> Result:
        attack = VISIT_ATTACKS[name]
        if attack.needs_times:
            self.validation.traces.require_time(name)
        classifier = attack.fit(
            Lesson(
                training=lambda copy: (batch.traces for batch in self.training(copy)),
                tables=lambda extract, _copies, _varied: [self._table(extract)],
                labels=self.world.labels(self.visits),
                validation=self.validation.traces,
                sites=self.sites,
                budget=budget,
                checkpoint=stem,
            )
        )
        held_out = self.validation.traces, self.test.traces
        validation, test = (Guesses.of(at.label, self.sites, classifier(at)) for at in held_out)
        return Result(name, validation, test)

    def _read_picks(self, budget: Budget) -> Result:
        if not self.validation.picks:
            raise LabError("only the paced profile has picks to read")
        if not self._picks:
            self._reduce([])

        def sample(picks: list[Picks]) -> Sample:
            labels = self.world.labels(len(picks) // len(self.sites))
            return Sample.of(picks, targets_of(labels, self.sites), VISIT_MARKS)

        parts = self._picks, self.validation.picks, self.test.picks
        training, validation, test = map(sample, parts)
        return best_reader([training], validation, test, self.sites, budget)

    def _table(self, extract: Extract) -> Table:
        if extract not in self._tables:
            self._reduce([extract])
        return self._tables[extract]

    def _reduce(self, extracts: Sequence[Extract]) -> None:
        """Keeps these features of the training visits, the cheap attacks' and the picks."""
        timed = self.validation.traces.time is not None
        wanted = [*extracts, *(attack.extract for attack in CHEAP.values() if timed)]
        rows: dict[Extract, list[Table]] = {each: [] for each in wanted if each not in self._tables}
        picks = []
        for batch in self.training(0):
            picks += batch.picks
            for extract, tables in rows.items():
                tables.append(extract(batch.traces))
        self._picks = picks
        self._tables |= {extract: np.concatenate(tables) for extract, tables in rows.items()}

    def _visit(self, visits: int, part: int, batch: int) -> Visits:
        seed = np.random.SeedSequence(self.seed, spawn_key=(part, batch)).generate_state(1, "u8")
        return visit(self.world, self.defense, visits, int(seed[0]))
