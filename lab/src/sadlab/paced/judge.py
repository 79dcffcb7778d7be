"""Turns data, delay and leaks into one loss, at prices that move until the budgets are met."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sadlab.paced.recipe import Recipe
from sadlab.paced.rollout import Rollout
from sadlab.paced.watcher import Watcher, Worlds

# A price follows the sum of its budget's past errors slowly. Without a quick answer to the present
# one as well, it would swing, since the layout too follows slowly.
PRICE_STEP, PRICE_ANSWER, LARGEST_ERROR = 0.06, 3, 0.15
# Steps that the figures are averaged over, and that pass before prices move.
SMOOTHING, WARM_UP = 10, 40
# A visit turns from early to late over this share of its budget.
LATENESS = 0.4


@dataclass(frozen=True)
class Plain:
    """A batch's costs with no defense, and its random closed worlds."""

    data: NDArray[np.float64]
    seconds: NDArray[np.float64]
    worlds: Mapping[str, Worlds]


class Judge:
    """A batch begins with a standard visit to each page, and then some on circuits alike."""

    def __init__(self, recipe: Recipe, pages: int, alike: int) -> None:
        self.budgets, self.prices = recipe.budgets, dict(recipe.prices)
        self.standard = slice(pages)
        self.watchers = {
            "accuracy": (self.standard, Watcher(pages, 80)),
            "alike": (slice(pages, pages + alike), Watcher(alike, 50)),
        }
        self.reached: dict[str, float] = {}
        self.errors = dict.fromkeys(self.budgets, 0.0)
        self.steps, self.moves_prices = 0, True

    def draw_worlds(self, rng: np.random.Generator) -> dict[str, Worlds]:
        return {name: watcher.draw_worlds(rng) for name, (_, watcher) in self.watchers.items()}

    def loss(self, rollout: Rollout, plain: Plain) -> NDArray[np.float64]:
        """Each link's, in units of a mean page's own bytes."""
        added = rollout.seconds - plain.seconds
        loss: NDArray[np.float64] = rollout.data / plain.data[self.standard].mean()
        loss += self.prices["time"] * added / plain.seconds[self.standard].mean()
        if median := self.budgets.get("median"):
            loss += self.prices["median"] * np.tanh((added - median) / (LATENESS * median))
        for name, (part, watcher) in self.watchers.items():
            loss[part] += self.prices[name] * watcher.blame(rollout.paths[part], plain.worlds[name])
        return loss

    def learn(self, rollout: Rollout, plain: Plain) -> None:
        added = (rollout.seconds - plain.seconds)[self.standard]
        measured = {
            "data": rollout.data[self.standard].sum() / plain.data[self.standard].sum() - 1,
            "time": added.sum() / plain.seconds[self.standard].sum(),
            "median": np.median(added),
        }
        for name, (part, watcher) in self.watchers.items():
            measured[name] = watcher.watch(rollout.paths[part], plain.worlds[name])
        self.steps += 1
        for name, value in measured.items():
            old = self.reached.get(name, 0)
            self.reached[name] = old + (float(value) - old) / min(self.steps, SMOOTHING)
        if self.steps > WARM_UP and self.moves_prices:
            self._move_prices()

    def _move_prices(self) -> None:
        for name, budget in self.budgets.items():
            error = min(max(self.reached[name] / budget - 1, -LARGEST_ERROR), LARGEST_ERROR)
            change, self.errors[name] = error - self.errors[name], error
            factor = math.exp(PRICE_STEP * error + PRICE_ANSWER * change)
            if name == "data":
                # Bytes are the unit, so they grow dearer by leaks growing cheaper.
                for leak in self.watchers:
                    self.prices[leak] /= factor
            else:
                self.prices[name] *= factor
