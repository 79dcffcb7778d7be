"""A guess at the next pick from the earlier picks alone.

The model's divergence from this guess, summed over a load, bounds what its picks tell of the load,
whichever sites there are and whoever attacks.
"""

import torch
from torch import Tensor, nn

from sadlab.paced.observer import CONTEXT
from sadlab.paced.policy import NEGLIGIBLE, PUBLIC, Situation
from sadlab.paced.recipe import RATES

WIDTH = 64


class Prior(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Sequential(
            nn.Linear(PUBLIC + CONTEXT, WIDTH), nn.ReLU(), nn.Linear(WIDTH, len(RATES) + 1)
        )

    def forward(self, situation: Situation, context: Tensor) -> Tensor:
        logits: Tensor = 3 * self.network(torch.cat([situation.features[:, :PUBLIC], context], 1))
        return logits.log_softmax(1).clamp(min=NEGLIGIBLE)


def divergence(log_chances: Tensor, log_prior: Tensor) -> Tensor:
    return (log_chances.exp() * (log_chances - log_prior)).sum(1)
