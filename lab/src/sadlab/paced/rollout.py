"""Plays a batch of loads on the proxy's own engines, and again with one pick changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sadlab import _sim
from sadlab.paced.menu import Menu
from sadlab.paced.picker import FIRMNESS, SEGMENT, Picker

# More picks than a visit has; later ones use the same luck again.
LUCKY_PICKS = 32


class Picks(NamedTuple):
    """A row for each question."""

    link: Tensor
    turn: Tensor
    observation: Tensor
    drawn: Tensor


class Rollout(NamedTuple):
    """A row for each link."""

    data: NDArray[np.float64]
    seconds: NDArray[np.float64]
    paths: list[NDArray[np.int16]]
    picks: Picks


def offered(menu: Menu) -> Tensor:
    """For each segment, 0 on the logits of its choices and minus infinity on the others."""
    index = {segment.name: number for number, segment in enumerate(menu.segments)}
    mask = torch.full((len(index), len(index) + 1), -torch.inf)
    for number, segment in enumerate(menu.segments):
        mask[number, [index[choice] for choice in segment.choices]] = 0
    return mask


@dataclass(frozen=True)
class Batch:
    """Every play of it has the same luck, so two differ only by what was changed."""

    loads: Sequence[_sim.Load]
    paths: Sequence[_sim.NetworkPath]
    picker: Picker
    mask: Tensor
    seed: int

    @torch.no_grad()
    def play(self, menus: Sequence[_sim.Menu], changed: Picks | None = None) -> Rollout:
        links = _sim.Links(self.loads, self.paths, menus, self.seed, frames=False)
        generator = torch.Generator().manual_seed(self.seed)
        luck = torch.rand(len(self.loads), LUCKY_PICKS, generator=generator)
        turns: list[Picks] = []
        while len((question := links.questions())[0]):
            link, observation = map(torch.from_numpy, question)
            chances = self._logits(observation).softmax(1).cumsum(1)
            drawn = (chances <= luck[link, len(turns) % LUCKY_PICKS, None] * chances[:, -1:]).sum(1)
            if changed:
                due = changed.turn == len(turns)
                drawn[torch.searchsorted(link, changed.link[due])] = changed.drawn[due]
            links.answer(torch.zeros_like(chances).scatter(1, drawn[:, None], 1e3).numpy())
            turns.append(Picks(link, torch.full_like(link, len(turns)), observation, drawn))
        outcomes = links.finish()
        (data, seconds), (codes, _, offsets) = outcomes.costs(), outcomes.symbols()
        picks = Picks(*map(torch.cat, zip(*turns, strict=True)))
        return Rollout(data.astype(np.float64), seconds, np.split(codes, offsets[1:-1]), picks)

    @torch.no_grad()
    def second_thoughts(self, picks: Picks) -> tuple[Tensor, Picks]:
        """For each link, the row of one pick and another in its place. Close calls come first."""
        logits = self._logits(picks.observation) / FIRMNESS
        gaps = (logits - logits.gather(1, picks.drawn[:, None])).clamp(max=0)
        gaps = torch.where(gaps.isinf(), gaps, gaps.clamp(min=-3))
        noisy = gaps.scatter(1, picks.drawn[:, None], -torch.inf) - torch.rand_like(gaps).log().neg().log()
        best, other = noisy.max(1)
        of_link = torch.full((len(self.loads),), -torch.inf).scatter_reduce(0, picks.link, best, "amax")
        rows = (best == of_link[picks.link]).nonzero()[:, 0]
        return rows, Picks(picks.link[rows], picks.turn[rows], picks.observation[rows], other[rows])

    def _logits(self, observation: Tensor) -> Tensor:
        logits: Tensor = self.picker(observation) + self.mask[observation[:, SEGMENT].long()]
        return logits
