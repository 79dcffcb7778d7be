"""Seeks a rival's least leak within a budget of data and time.

Gaussian processes model the two costs and the leak over the logarithms of the knobs. Each step
tries the most promising of many variations on the best settings so far. Costs are cheap to learn,
so an attacker is trained only on a setting that comes near the budget.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern

from sadlab.tuning.trials import Setting, Trials

Floats = NDArray[np.float64]
# A setting that passes its budget by 5% must leak half as much to be worth it.
OVERRUN = 14
# Batches of visits for the attacker: during the search, and for its finalists.
BATCHES, FINAL_BATCHES, FINALISTS = 2, 6, 3
# The attacker meets at most one setting in so many.
STEPS_AN_ATTACK = 4
VARIATIONS, PARENTS = 1500, 4
# As shares of a knob's range.
STRIDES = (0.01, 0.03, 0.1, 0.2)
# What a setting that never ends is taken to cost, and the most that a model is told of any.
MOST_LOG_COST = 2.5


class Tried(NamedTuple):
    # Each knob from 0 to 1.
    place: Floats
    costs: Floats


class Search:
    """What was learned for one budget serves the next."""

    def __init__(self, trials: Trials, seed: int) -> None:
        self.trials, self.knobs, self.rng = trials, trials.rival.knobs, np.random.default_rng(seed)
        start, self.least, self.most = np.log(list(self.knobs.values())).T
        self.tried: list[Tried] = []
        self.leaks: dict[int, float] = {}
        first = (start - self.least) / (self.most - self.least)
        for place in (first, *(first + 0.15 * np.eye(len(first)) * np.where(first > 0.8, -1, 1))):
            self._try(place)
        self._attack(0)

    def best(self, budgets: Mapping[str, Floats], steps: int) -> dict[str, Setting]:
        """A setting for each budget, which is as `log_costs` gives it."""
        for budget in budgets.values():
            for step in range(1, steps + 1):
                self._try(self._promising(budget))
                if step % STEPS_AN_ATTACK == 0:
                    self._attack_the_likeliest(budget)
        return {name: self._finalist(budget) for name, budget in budgets.items()}

    def _finalist(self, budget: Floats) -> Setting:
        """A weak attacker flatters some settings, so a stronger one has the last word."""

        def loss(index: int, leak: float) -> float:
            return float(np.log(leak) + _overrun(self.tried[index].costs, budget))

        def final_loss(index: int) -> float:
            return loss(index, self.trials.leak(self._setting_of(index), FINAL_BATCHES))

        losses = {index: loss(index, leak) for index, leak in self.leaks.items()}
        close = [index for index in losses if losses[index] < min(losses.values()) + 0.15]
        finalists = sorted(close, key=losses.__getitem__)[:FINALISTS]
        return self._setting_of(finalists[0] if len(close) == 1 else min(finalists, key=final_loss))

    def _promising(self, budget: Floats) -> Floats:
        places, costs = map(np.array, zip(*self.tried, strict=True))
        leaks = self._leak_model()
        parents = places[(leaks.predict(places) + _overrun(costs, budget)).argsort()[:PARENTS]]
        strides = self.rng.choice(STRIDES, (VARIATIONS, 1))
        noise = strides * self.rng.standard_normal((VARIATIONS, places.shape[1]))
        new = (self.rng.choice(parents, VARIATIONS) + noise).clip(0, 1)
        cost, cost_doubt = _model(places, costs, 1e-4).predict(new, return_std=True)
        leak, leak_doubt = leaks.predict(new, return_std=True)
        hope = self.rng.uniform(0, 1.5)
        losses = leak - hope * leak_doubt + _overrun(cost - hope / 3 * cost_doubt, budget)
        return np.asarray(new[losses.argmin()])

    def _attack_the_likeliest(self, budget: Floats) -> None:
        places, costs = map(np.array, zip(*self.tried, strict=True))
        leak, doubt = self._leak_model().predict(places, return_std=True)
        overrun = _overrun(costs, budget)
        best = min(np.log(known) + overrun[index] for index, known in self.leaks.items())
        losses = leak - 2 * doubt + overrun
        losses[list(self.leaks)] = np.inf
        if losses.min() < best:
            self._attack(int(losses.argmin()))

    def _leak_model(self) -> GaussianProcessRegressor:
        places = np.array([self.tried[index].place for index in self.leaks])
        return _model(places, np.log(list(self.leaks.values())), 3e-3)

    def _try(self, place: Floats) -> None:
        costs = self.trials.costs(self._setting(place))
        self.tried.append(Tried(place, costs.clip(max=MOST_LOG_COST)))

    def _attack(self, index: int) -> None:
        self.leaks[index] = self.trials.leak(self._setting_of(index), BATCHES)

    def _setting_of(self, index: int) -> Setting:
        return self._setting(self.tried[index].place)

    def _setting(self, place: Floats) -> Setting:
        values = np.exp(self.least + place * (self.most - self.least))
        return {
            name: round(value) if isinstance(knob.start, int) else float(f"{value:.4g}")
            for (name, knob), value in zip(self.knobs.items(), values.tolist(), strict=True)
        }


def _overrun(costs: Floats, budget: Floats) -> Floats:
    return np.asarray(OVERRUN * (costs - budget).clip(0).sum(axis=-1))


def _model(places: Floats, values: Floats, noise: float) -> GaussianProcessRegressor:
    """A plane, and bends in it. The large constant stands for an unknown mean."""
    kernel = DotProduct(3) + 0.3 * Matern(0.5, nu=2.5)
    return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(places, values)
