"""What a dummy and a second of delay cost, in units of what the picks tell.

The prices are Lagrange multipliers: each rises while its cost is over the recipe's, and falls
while it is under.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sadlab.paced.loads import Load
from sadlab.paced.recipe import Recipe
from sadlab.paced.scenarios import Kind, Scenario

GAIN = 0.2
_MEASURED = (Kind.RECORDED, Kind.HEAVY)
# Where kinds of traffic look alike and want different picks, recorded loads count most.
_WEIGHTS = {
    Kind.RECORDED: 1.0,
    Kind.HEAVY: 0.25,
    Kind.SCALED: 0.12,
    Kind.JOINED: 0.15,
    Kind.STREAM: 0.3,
    Kind.BLIP: 1.0,
}


class Prices(nn.Module):
    log_prices: Tensor

    def __init__(self, recipe: Recipe, pages: Sequence[Load]) -> None:
        super().__init__()
        self.budgets = torch.tensor([recipe.recorded, recipe.heavy])
        self.typical = np.mean([(len(page.time), float(page.time[-1])) for page in pages], axis=0)
        self.register_buffer("log_prices", torch.tensor([[1.2, 1.6], [0.6, 3.0]]).log())

    def of(self, scenarios: Sequence[Scenario], undefended: Tensor) -> Tensor:
        """For each scenario, the price of a dummy, of a second and of a nat told.

        `undefended` has each one's cells and seconds with no defense.
        """
        recorded, heavy = self.log_prices.numpy()

        def price(scenario: Scenario, cells: float, seconds: float) -> list[float]:
            if scenario.kind == Kind.STREAM:
                # A slow stream looks like a page, and must not teach the model to expose one.
                weight = min(1.0, cells / seconds / 3000) ** 0.5
                return [3 * weight / (cells + 5000), 4 * weight / (seconds + 5), 0]
            heaviness = np.clip(np.log(scenario.size * scenario.speed) / np.log(8), 0, 1)
            shares = np.exp(recorded + heaviness * (heavy - recorded))
            return [*shares / self.typical / [scenario.size, 1 / scenario.speed], 1]

        extents = zip(scenarios, undefended.tolist(), strict=True)
        prices = torch.tensor(
            [price(each, *extent) for each, extent in extents], dtype=torch.float32
        )
        return prices * torch.tensor([[_WEIGHTS[scenario.kind]] for scenario in scenarios])

    def adjust(
        self, scenarios: Sequence[Scenario], undefended: Tensor, spent: Tensor, pace: float
    ) -> dict[str, float]:
        """`spent` has each scenario's dummies and added seconds. Returns the overheads."""
        report: dict[str, float] = {}
        for row, kind in enumerate(_MEASURED):
            which = [index for index, scenario in enumerate(scenarios) if scenario.kind == kind]
            if which:
                costs = spent[which, :2].sum(0) / undefended[which].sum(0)
                over = (costs / self.budgets[row] - 1).clamp(-0.3, 0.3)
                self.log_prices[row] = (self.log_prices[row] + GAIN * pace * over).clamp(-3, 3)
                name = kind.name.lower()
                report |= {f"{name} bandwidth": float(costs[0]), f"{name} time": float(costs[1])}
        return report
