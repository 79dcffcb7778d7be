"""Each level's budgets, and the layout and prices that its training starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sadlab.paced.layout import FASTEST_START, Layout


@dataclass(frozen=True)
class Recipe:
    """Budgets are costs on the training pages. A price is in mean pages' own bytes."""

    layout: Layout
    budgets: Mapping[str, float]
    prices: Mapping[str, float]


def _layout(down: int, up: int, shared: Sequence[float], exits: Sequence[float]) -> Layout:
    """From the ages at which the chain's links end: those without an exit, and the others."""
    opening = [FASTEST_START, (190, up), (200, 70), (135, 40)]
    rates = [*opening, *[(down, up)] * (len(shared) + len(exits))]
    seconds = [1, 1, 2, 3.25, *np.diff([2, *shared, *exits])]
    return Layout(np.array(rates, float), np.array(seconds), len(shared), up)


RECIPES = {
    "light": Recipe(
        _layout(585, 80, [3.25, 5.5], [9, 12, 15.5, 20, 25.5, 32, 40, 50, 60, 70, 80]),
        {"data": 0.76, "time": 0.62},
        {"time": 0.25, "accuracy": 1.4, "alike": 0.2},
    ),
    "standard": Recipe(
        _layout(
            1120, 150, [3.25, 5.5], [7.5, 9, 10.5, 12, 14, 16.5, 19, 22, 26, 31, 37, 45, 54, 64]
        ),
        {"data": 1.23, "time": 0.242, "median": 1.45},
        {"time": 1.7, "median": 0.12, "accuracy": 4.3, "alike": 0.5},
    ),
    "strong": Recipe(
        _layout(1330, 165, [3.25, 5.5, 7.5], [15, 21, 29, 39, 49, 59, 69, 79]),
        {"data": 2.14, "time": 0.2},
        {"time": 3.6, "accuracy": 26, "alike": 3},
    ),
}
