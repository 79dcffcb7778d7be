"""Plays a batch of loads on the proxy's own engines, and again with one pick reversed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sadlab import _sim
from sadlab.paced.picker import FIRMNESS, Picker

# More picks than a visit has; later ones use the same luck again.
LUCKY_PICKS = 32
# A pick is reversed less often the higher its score, down to this one.
SURE = 4


class Picks(NamedTuple):
    """A row for each question."""

    link: Tensor
    turn: Tensor
    observation: Tensor
    leaves: Tensor

    def only(self, rows: Tensor) -> "Picks":
        return Picks(*(column[rows] for column in self))


class Rollout(NamedTuple):
    """A row for each link."""

    data: NDArray[np.float64]
    seconds: NDArray[np.float64]
    paths: list[NDArray[np.int16]]
    picks: Picks


@dataclass(frozen=True)
class Batch:
    """Every play of it has the same luck, so two differ only by what was changed."""

    loads: Sequence[_sim.Load]
    paths: Sequence[_sim.NetworkPath]
    picker: Picker
    seed: int

    @torch.no_grad()
    def play(self, menus: Sequence[_sim.Menu], reverse: Picks | None = None) -> Rollout:
        links = _sim.Links(self.loads, self.paths, menus, self.seed, frames=False)
        generator = torch.Generator().manual_seed(self.seed)
        luck = torch.rand(len(self.loads), LUCKY_PICKS, generator=generator)
        turns: list[Picks] = []
        while True:
            link, observation = map(torch.from_numpy, links.questions())
            chance = (FIRMNESS * self.picker.score(observation)[:, 0]).sigmoid()
            leaves = luck[link, len(turns) % LUCKY_PICKS] < chance
            if reverse:
                leaves ^= torch.isin(link, reverse.link[reverse.turn == len(turns)])
            turns.append(Picks(link, torch.full_like(link, len(turns)), observation, leaves))
            if not len(link):
                break
            links.answer((torch.where(leaves, 1e3, -1e3)[:, None] * self.picker.exits).numpy())
        outcomes = links.finish()
        (data, seconds), (codes, _, offsets) = outcomes.costs(), outcomes.symbols()
        picks = Picks(*map(torch.cat, zip(*turns, strict=True)))
        return Rollout(data.astype(np.float64), seconds, np.split(codes, offsets[1:-1]), picks)

    @torch.no_grad()
    def doubtful(self, picks: Picks) -> Picks:
        """One pick of each link, most often a close call."""
        sureness = self.picker.score(picks.observation)[:, 0].abs().clamp(max=SURE)
        wait = torch.empty_like(sureness).exponential_() * sureness.exp()
        least = torch.full((len(self.loads),), torch.inf).scatter_reduce(0, picks.link, wait, "amin")
        return picks.only(wait == least[picks.link])
