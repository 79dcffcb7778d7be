"""Each level's budgets, and the layout and prices that its training starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sadlab.paced.layout import FASTEST_START, Layout


@dataclass(frozen=True)
class Recipe:
    """`time`, `median` and `p90` are costs. `accuracy` and `alike` are the forgetful table's.

    That table names about a quarter fewer sites than the exact one. A few giant pages make `time`
    and `p90` higher in training than on most sets of 100 sites. A price is in mean pages' bytes.
    """

    layout: Layout
    budgets: Mapping[str, float]
    prices: Mapping[str, float]


def _layout(down: int, up: int, shared: Sequence[float], exits: Sequence[float]) -> Layout:
    """From the ages at which the chain's links end: those without an exit, and the others."""
    opening = [FASTEST_START, (190, up), (200, 70), (135, 40)]
    rates = [*opening, *[(down, up)] * (len(shared) + len(exits))]
    seconds = [1, 1, 2, 3.25, *np.diff([2, *shared, *exits])]
    return Layout(np.array(rates, float), np.array(seconds), len(shared))


RECIPES = {
    "light": Recipe(
        _layout(
            640, 85, [3.25, 5.5], [7.5, 9, 11, 13, 15.5, 18, 21, 25, 29, 34, 40, 47, 55, 64, 74]
        ),
        {"time": 0.56, "accuracy": 0.10},
        {"time": 0.55, "accuracy": 1.3, "alike": 0.3},
    ),
    "standard": Recipe(
        _layout(
            1110, 135, [3.25, 5.5], [7.5, 9, 10.5, 12, 14, 16.5, 19, 22, 26, 30, 35, 41, 48, 56, 65]
        ),
        {"time": 0.26, "median": 1.47, "p90": 7.4, "accuracy": 0.068, "alike": 0.115},
        {"time": 1.5, "median": 0.11, "p90": 0.04, "accuracy": 4.5, "alike": 0.5},
    ),
    "strong": Recipe(
        _layout(1350, 140, [3.25, 5.5, 7.5], [15, 21, 29, 39, 49, 59, 69, 79]),
        {"time": 0.205, "accuracy": 0.033},
        {"time": 7, "accuracy": 28, "alike": 4},
    ),
}
