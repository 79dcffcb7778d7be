"""The classifier that learns sites from the picks while the model learns to hide them."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sadlab.paced.recipe import RATES, SPECIAL_CODES

WIDTH = 96
WAVES = 10
CONTEXT = 4
# Added to each chance before its logarithm is taken. So a load that the observer nearly names costs
# much, and one that it gets very wrong is no gain.
CHANCE_FLOOR = 0.1


class Sightings(NamedTuple):
    """The symbols of some links, end to end, from the moment that the labelled page began."""

    code: Tensor
    previous: Tensor
    # Time and frames since the page began, the rate and the link's context, as smooth features.
    place: Tensor
    link: Tensor
    # Each symbol's index among all of its link's.
    position: Tensor

    @staticmethod
    def of(
        symbols: NDArray[np.float32],
        offsets: NDArray[np.int64],
        which: NDArray[np.int64],
        context: Tensor,
    ) -> "Sightings":
        """Of the links `which`, from `Links.symbols`.

        The observer is told when the page began and how it was scaled, which only helps it.
        """
        counts = np.diff(offsets)[which]
        link = np.arange(len(which)).repeat(counts)
        position = np.arange(len(link)) - (counts.cumsum() - counts)[link]
        row = offsets[which][link] + position
        since = symbols[row, 1] >= -0.01
        link, position, row = link[since], position[since], row[since]
        seen = symbols[row]
        spans = seen[:, 1:] / np.array([3, 600], np.float32)
        progress = torch.from_numpy(spans).clamp(min=0).log1p() * torch.tensor([1.0, 0.8])
        waves = (progress[:, :, None] * torch.arange(1, WAVES + 1)).cos().flatten(1)
        code = torch.from_numpy(seen[:, 0]).long() + SPECIAL_CODES
        previous = torch.from_numpy(symbols[row - 1, 0] * (position > 0)).long() + SPECIAL_CODES
        place = torch.cat([waves * 0.5, progress, context[link]], 1)
        return Sightings(code, previous, place, torch.from_numpy(link), torch.from_numpy(position))


class Observer(nn.Module):
    """Gives a verdict after every symbol, so that each pick can be charged with what it told."""

    def __init__(self, sites: int) -> None:
        super().__init__()
        self.code = nn.Embedding(len(RATES) + SPECIAL_CODES, WIDTH)
        self.previous = nn.Embedding(len(RATES) + SPECIAL_CODES, WIDTH)
        nn.init.normal_(self.code.weight, std=0.5)
        nn.init.normal_(self.previous.weight, std=0.2)
        self.place = nn.Linear(2 * WAVES + 2 + CONTEXT, WIDTH)
        self.evidence = nn.Linear(WIDTH, WIDTH, bias=False)
        self.verdict = nn.Sequential(
            nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, sites)
        )

    def forward(self, seen: Sightings) -> Tensor:
        each = (self.code(seen.code) + self.previous(seen.previous) + self.place(seen.place)).relu()
        running = each.cumsum(0)
        first = torch.searchsorted(seen.link, seen.link)
        so_far = running - (running - each).index_select(0, first)
        log_odds: Tensor = self.verdict(self.evidence(0.15 * so_far + 0.5 * each))
        return log_odds.log_softmax(1)


def score(chances: Tensor, site: Tensor) -> Tensor:
    """How much better than a blind guess each row of chances is.

    The sum makes it a proper score, which the true chances maximise. So the model cannot gain by
    misleading this observer in ways that a retrained one would see through.
    """
    gains = ((chances + CHANCE_FLOOR) / (1 / chances.shape[1] + CHANCE_FLOOR)).log()
    return gains.gather(1, site[:, None])[:, 0] + CHANCE_FLOOR * gains.sum(1)
