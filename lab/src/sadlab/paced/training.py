"""Fits a layout and a picker together, for the least data within a level's other budgets."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sadlab import _sim
from sadlab.paced.judge import Judge, Plain
from sadlab.paced.picker import Picker
from sadlab.paced.recipe import Recipe
from sadlab.paced.rollout import Batch, Rollout, offered

# Besides a visit to each page, a step has so many of these.
FOLLOWING, OVERLAPPING, THIN = 30, 10, 10
THIN_BITS = (1e6, 6e6)
# How often a step replays its loads with one pick changed, and for how many steps that is kept.
SECOND_THOUGHTS, KEPT_STEPS = 2, 30
LESSONS, LESSON_ROWS = 24, 1024
NUDGES, NUDGE = 60, 0.12


class Comparisons(NamedTuple):
    """How much dearer a visit was with the `other` rank in place of the one `drawn`."""

    observation: Tensor
    drawn: Tensor
    other: Tensor
    regret: Tensor


class Trainer:
    """Holds no pages, so that it can be saved between steps."""

    def __init__(self, recipe: Recipe, pages: int, alike: int) -> None:
        torch.manual_seed(0)
        self.rng = np.random.default_rng(0)
        self.layout = recipe.layout
        self.judge = Judge(recipe, pages, alike)
        self.picker = Picker(self.layout.menu())
        named = dict(self.picker.named_parameters())
        rule = [named.pop(name) for name in list(named) if name.startswith("rule.")]
        groups = [{"params": rule, "weight_decay": 0}, {"params": [*named.values()]}]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=0.1)
        self.comparisons: deque[Comparisons] = deque(maxlen=SECOND_THOUGHTS * KEPT_STEPS)
        self.momentum = np.zeros(self.layout.size)
        # How many visits in one take each edge, by the indices of its ends.
        self.usage = np.zeros(2 * (len(self.layout.menu().segments),))

    def step(self, pages: _sim.Pages, alike: _sim.Pages, pace: float, reshapes: bool) -> None:
        """`pace` scales every change, and falls towards 0 at the end."""
        torch.manual_seed(self._seed())
        batch, plain = self._draw(pages, alike)
        menus = [self.layout.menu().compiled()] * len(batch.loads)
        rollout = batch.play(menus)
        loss = self.judge.loss(rollout, plain)
        for _ in range(SECOND_THOUGHTS if pace else 0):
            rows, changed = batch.second_thoughts(rollout.picks)
            regret = self.judge.loss(batch.play(menus, changed), plain) - loss
            ranks = self.picker.ranks[rollout.picks.drawn[rows]], self.picker.ranks[changed.drawn]
            regrets = torch.from_numpy(regret).float()[changed.link]
            self.comparisons.append(Comparisons(changed.observation, *ranks, regrets))
        if reshapes:
            self._reshape(batch, plain, rollout, loss, pace)
        self.judge.learn(rollout, plain)
        self._count_edges(rollout)
        if pace:
            self._teach_picker(pace)

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))

    def _draw(self, pages: _sim.Pages, alike: _sim.Pages) -> tuple[Batch, Plain]:
        def some(count: int, runs: _sim.Runs) -> list[_sim.Load]:
            return [runs.load(run) for run in self.rng.integers(len(pages), size=count).tolist()]

        standard = _sim.Runs.visits(pages, self._seed())
        same = _sim.Runs.visits(alike, self._seed(), _sim.Spreads(circuits_alike=True))
        loads = [*map(standard.load, range(len(pages))), *map(same.load, range(len(alike)))]
        loads += some(FOLLOWING, _sim.Runs.visits(pages, self._seed(), company="following"))
        loads += some(OVERLAPPING, _sim.Runs.visits(pages, self._seed(), company="overlapping"))
        on_thin = some(THIN, _sim.Runs.visits(pages, self._seed()))
        bits = float(np.exp(self.rng.uniform(*np.log(THIN_BITS))))
        thin = _sim.NetworkPath(down_rate=bits, up_rate=bits)
        costs = zip(_sim.carry(loads).costs(), _sim.carry(on_thin, thin).costs(), strict=True)
        data, seconds = (np.concatenate(part, dtype=np.float64) for part in costs)
        paths = [_sim.NetworkPath()] * len(loads) + [thin] * THIN
        batch = Batch(loads + on_thin, paths, self.picker, offered(self.layout.menu()), self._seed())
        return batch, Plain(data, seconds, self.judge.draw_worlds())

    def _teach_picker(self, pace: float) -> None:
        """The cheaper of two picks should score higher, the more so the more it saved."""
        kept = Comparisons(*map(torch.cat, zip(*self.comparisons, strict=True)))
        for group, rate in zip(self.optimizer.param_groups, (0.004, 0.001), strict=True):
            group["lr"] = rate * pace
        for rows in torch.randint(len(kept.regret), (LESSONS, LESSON_ROWS)):
            scores, regret = self.picker.scores(kept.observation[rows]), kept.regret[rows, None]
            lead = scores.gather(1, kept.drawn[rows, None]) - scores.gather(1, kept.other[rows, None])
            loss = (regret.abs() * torch.nn.functional.softplus(-regret.sign() * lead)).mean()
            self.optimizer.zero_grad()
            torch.autograd.backward(loss)
            self.optimizer.step()

    def _reshape(
        self, batch: Batch, plain: Plain, rollout: Rollout, loss: NDArray[np.float64], pace: float
    ) -> None:
        """Replays the batch on nudged layouts, and moves towards the nudges that paid."""
        nudges = self.rng.normal(0, NUDGE, (NUDGES, self.layout.size))
        menus = [self.layout.scaled(nudge).menu().compiled() for nudge in nudges]
        chosen = self.rng.integers(NUDGES, size=len(batch.loads))
        nudged = batch.play([menus[number] for number in chosen])
        visited = np.zeros((len(chosen), len(self.usage)), bool)
        for row, *paths in zip(visited, rollout.paths, nudged.paths, strict=True):
            row[np.concatenate([[0], *paths]).clip(0)] = True
        matters = self.layout.concerned(visited)
        change = self.judge.loss(nudged, plain) - loss
        slopes = ((change - change.mean())[:, None] * matters * nudges[chosen]).sum(0) / NUDGE**2
        # Each number moves by its own visitors' mean, so that a rare segment is fitted too.
        self.momentum += 0.2 * (slopes / (matters.sum(0) + 100) - self.momentum)
        self.layout = self.layout.scaled((-0.04 * pace * self.momentum).clip(-0.02, 0.02))

    def _count_edges(self, rollout: Rollout) -> None:
        self.usage *= 0.9
        for path in rollout.paths:
            edges = np.stack([path[:-1], path[1:]])
            np.add.at(self.usage, tuple(edges[:, edges.min(0) >= 0]), 0.1 / len(rollout.paths))
