"""Fits a layout and a picker together, for the least leak within a level's budgets."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sadlab import _sim
from sadlab.learning import Learner, learn
from sadlab.paced.judge import Judge, Plain
from sadlab.paced.layout import BEFORE_CHAIN
from sadlab.paced.picker import Picker
from sadlab.paced.recipe import Recipe
from sadlab.paced.rollout import Batch, Rollout

# Besides a visit to each page, a step has so many of these.
FOLLOWING, OVERLAPPING, THIN = 30, 10, 10
THIN_BITS = (1e6, 6e6)
# The picker learns from the comparisons of so many last steps.
KEPT_STEPS = 80
LESSONS, LESSON_ROWS = 16, 1024
NUDGES, NUDGE = 60, 0.1
RESHAPING, LARGEST_MOVE = 0.04, 0.02
# Links of the chain within about so many places are nudged alike, which keeps it smooth.
REACH = 3
# What the 30 s after an opening may tell: 16, with a little to spare.
MOST_BITS = 15.85


class Comparisons(NamedTuple):
    """How much it saved to leave at each observation, and not to go on."""

    observation: Tensor
    saving: Tensor


class Trainer:
    """Holds no pages, so that it can be saved between steps."""

    def __init__(self, recipe: Recipe, pages: int, alike: int) -> None:
        self.rng = np.random.default_rng(0)
        self.layout, self.judge = recipe.layout, Judge(recipe, pages, alike)
        self.comparisons: deque[Comparisons] = deque(maxlen=KEPT_STEPS)
        self.momentum = np.zeros((len(self.layout.seconds), 3))
        self.begin_picker(is_rule=False)

    def begin_picker(self, *, is_rule: bool) -> None:
        torch.manual_seed(0)
        self.picker = Picker(self.layout.menu(), is_rule=is_rule)
        groups = [{"params": [*self.picker.threshold.parameters()], "weight_decay": 0, "top": 0.01}]
        if self.picker.correction:
            groups.append({"params": [*self.picker.correction.parameters()], "top": 0.002})
        self.optimizer = torch.optim.AdamW(groups, weight_decay=0.3)

    def step(self, pages: _sim.Pages, alike: _sim.Pages, pace: float, *, reshapes: bool) -> None:
        """`pace` scales every change, and falls towards 0 at the end."""
        torch.manual_seed(self._seed())
        batch, plain = self._draw(pages, alike)
        menus = [self.layout.menu().compiled()] * len(batch.loads)
        rollout = batch.play(menus)
        loss = self.judge.loss(rollout, plain)
        doubtful = batch.doubtful(rollout.picks)
        dearer = self.judge.loss(batch.play(menus, doubtful), plain) - loss
        saving = torch.from_numpy(dearer).float()[doubtful.link] * (2 * doubtful.leaves - 1)
        self.comparisons.append(Comparisons(doubtful.observation, saving[:, None]))
        if reshapes:
            self._reshape(batch, plain, rollout, loss, pace)
        self.judge.learn(rollout, plain)
        self.teach_picker(pace)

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
        batch = Batch(loads + on_thin, paths, self.picker, self._seed())
        return batch, Plain(data, seconds, self.judge.draw_worlds(self.rng))

    def teach_picker(self, pace: float) -> None:
        """The score should favour the cheaper pick, the more so the more that saved."""
        kept = Comparisons(*map(torch.cat, zip(*self.comparisons, strict=True)))
        for group in self.optimizer.param_groups:
            group["lr"] = group["top"] * pace * min(1, len(self.comparisons) / 20)

        def loss(rows: Tensor) -> Tensor:
            score, saving = self.picker.score(kept.observation[rows]), kept.saving[rows]
            return (saving.abs() * torch.nn.functional.softplus(-saving.sign() * score)).mean()

        lessons = torch.randint(len(kept.saving), (LESSONS, LESSON_ROWS))
        learn(lessons.unbind(), Learner(loss, self.optimizer))

    def _reshape(
        self, batch: Batch, plain: Plain, rollout: Rollout, loss: NDArray[np.float64], pace: float
    ) -> None:
        """Replays the batch on nudged layouts, and moves towards the nudges that paid."""
        count = len(self.layout.seconds)
        nudges = NUDGE * _blend(count) @ self.rng.standard_normal((NUDGES, count, 3))
        menus = [self.layout.scaled(nudge).menu().compiled() for nudge in nudges]
        chosen = self.rng.integers(NUDGES, size=len(batch.loads))
        nudged = batch.play([menus[number] for number in chosen])
        both = zip(rollout.paths, nudged.paths, strict=True)
        visited = np.stack([np.isin(range(count), np.concatenate([[0], *each])) for each in both])
        change = self.judge.loss(nudged, plain) - loss
        slopes = np.einsum("l,ls,lsn->sn", change - change.mean(), visited, nudges[chosen])
        # Each segment moves by its own visitors' mean, so that a rare one is fitted too.
        slopes /= NUDGE**2 * (visited.sum(0)[:, None] + 60)
        self.momentum += 0.25 * (slopes - self.momentum)
        # Blame is the noisy part of the loss, so where it is dear the layout moves more slowly.
        rate = RESHAPING * pace / (1 + self.judge.prices["accuracy"] / 8)
        moved = self.layout.scaled((-rate * self.momentum).clip(-LARGEST_MOVE, LARGEST_MOVE))
        if moved.menu().compiled().opening_bits() > MOST_BITS:
            moved = replace(moved, seconds=self.layout.seconds)
        self.layout = moved


def _blend(segments: int) -> NDArray[np.float64]:
    """Turns independent nudges into ones of the same size that run smoothly along the chain."""
    places = np.arange(segments - len(BEFORE_CHAIN))
    blend = np.eye(segments)
    blend[-len(places) :, -len(places) :] = np.exp(-(((places - places[:, None]) / REACH) ** 2))
    return np.asarray(blend / np.linalg.norm(blend, axis=1, keepdims=True))
