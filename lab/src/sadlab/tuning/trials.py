"""What one setting of a rival costs, and how much it leaks. All settings meet the same visits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from sadlab import _sim, store
from sadlab.attacks.base import targets_of
from sadlab.attacks.forest import Forest
from sadlab.defenses.rival import Learning, Rival
from sadlab.visits.arena import CHEAP
from sadlab.visits.visiting import PageDefense, visit, visit_for_traces
from sadlab.visits.world import World

Setting = Mapping[str, float]
FITTING_SEED, COST_SEED, FIRST_LEAK_SEED = 0, 1, 2
# Visits a site: for costs, and in each batch for the attacker.
COST_VISITS, BATCH_VISITS = 2, 6
TREES, FOLDS = 20, 3


@dataclass(frozen=True)
class Trials:
    world: World
    rival: Rival
    cache: Path

    def costs(self, setting: Setting) -> NDArray[np.float64]:
        """Those of `log_costs`, or infinite ones if the setting never gets a page through."""

        def compute() -> dict[str, list[float]]:
            try:
                return {"costs": log_costs(self.world, self._defense(setting)).tolist()}
            except _sim.SimError:
                return {"costs": [np.inf, np.inf]}

        return np.array(store.remembered(self._stem("costs", setting), compute)["costs"])

    def leak(self, setting: Setting, batches: int) -> float:
        stem = self._stem("leak", setting, batches)
        found = store.remembered(
            stem, lambda: {"leak": leak(self.world, self._defense(setting), batches)}
        )
        return float(found["leak"])

    def _defense(self, setting: Setting) -> PageDefense:
        built = self.rival.build(**setting)
        if not isinstance(built, Learning):
            return built
        loads = self.world.loads(built.loads_per_site, FITTING_SEED)
        return built.fit(loads, np.random.default_rng(FITTING_SEED))

    def _stem(self, kind: str, setting: Setting, *more: object) -> Path:
        return store.entry(self.cache, f"trial-{kind}", self._key, sorted(setting.items()), more)

    @cached_property
    def _key(self) -> str:
        """A rival is known by what its first setting does."""
        first = self._defense({name: knob.start for name, knob in self.rival.knobs.items()})
        return store.fingerprint(visit_for_traces(self.world, first, 1, COST_SEED))


def log_costs(world: World, defense: PageDefense) -> NDArray[np.float64]:
    """The logarithms of its data and its time, each over the undefended."""
    price = visit(world, defense, COST_VISITS, COST_SEED).price
    return np.log1p([price.data, price.time or 0])


def leak(world: World, defense: PageDefense, batches: int) -> float:
    """A forest's mean vote for the true site, which varies far less than its accuracy does."""
    seeds = range(FIRST_LEAK_SEED, FIRST_LEAK_SEED + batches)
    sets = (visit_for_traces(world, defense, BATCH_VISITS, seed) for seed in seeds)
    table = np.vstack([np.hstack([each.extract(s) for each in CHEAP.values()]) for s in sets])
    labels = world.labels(BATCH_VISITS * batches)
    sites = np.unique(labels)
    targets, fold = targets_of(labels, sites), np.arange(len(labels)) // len(sites) % FOLDS
    votes = []
    for held in (fold == number for number in range(FOLDS)):
        trees = ExtraTreesClassifier(TREES, min_samples_leaf=2, max_features=0.1)
        scores = Forest(trees, table[~held], targets[~held], len(sites))(table[held])
        votes.append(scores[np.arange(len(scores)), targets[held]])
    return float(np.concatenate(votes).mean())
