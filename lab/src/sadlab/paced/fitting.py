"""The stages of a level's training, which can be interrupted and resumed."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from tqdm import trange

from sadlab import _sim, store
from sadlab.paced.recipe import Recipe
from sadlab.paced.training import Trainer

STEPS, RULE_STEPS = 160, 40
# Shares of the steps: the layout moves between the first two, and the pace falls after the third.
RESHAPES_FROM, RESHAPES_UNTIL, SLOWS_FROM = 0.08, 0.85, 0.6
# Lessons in which the rule learns from all that the network has met, before it meets its own.
RULE_LESSONS = 150
ALIKE_SITES = 100
SAVE_EVERY = 10


@dataclass(frozen=True)
class Fitting:
    pages: _sim.Pages
    cache: Path
    effort: float

    def model(self, recipe: Recipe) -> Trainer:
        """The layout and the network."""

        def begin() -> Trainer:
            return Trainer(recipe, len(self.pages), len(self._alike()))

        return self._run("model", recipe, begin, STEPS)

    def rule(self, recipe: Recipe) -> Trainer:
        """The best thresholds on the model's menu, at the prices that the model ended with."""

        def begin() -> Trainer:
            trainer = copy.deepcopy(self.model(recipe))
            trainer.judge.moves_prices = False
            trainer.begin_picker(is_rule=True)
            for _ in range(self._scaled(RULE_LESSONS)):
                trainer.teach_picker(1)
            return trainer

        return self._run("rule", recipe, begin, RULE_STEPS)

    def _alike(self) -> _sim.Pages:
        return self.pages.choose(min(ALIKE_SITES, len(set(self.pages.sites))))

    def _scaled(self, count: int) -> int:
        return max(1, round(count * self.effort))

    def _run(self, kind: str, recipe: Recipe, begin: Callable[[], Trainer], steps: int) -> Trainer:
        steps, alike = self._scaled(steps), self._alike()
        depends_on = recipe, recipe.layout.menu(), self.effort, self.pages.requests()
        checkpoint = store.entry(self.cache, f"paced-{kind}", *depends_on).with_suffix(".pt")
        saved = torch.load(checkpoint, weights_only=False) if checkpoint.exists() else (begin(), 0)
        trainer: Trainer = saved[0]
        for step in (bar := trange(saved[1], steps, initial=saved[1], total=steps, disable=None)):
            done = step / steps
            reshapes = kind == "model" and RESHAPES_FROM <= done < RESHAPES_UNTIL and step % 2 == 1
            pace = min(1, (1 - done) / (1 - SLOWS_FROM))
            trainer.step(self.pages, alike, pace, reshapes=reshapes)
            bar.set_postfix(trainer.judge.reached, refresh=False)
            if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
                with store.replacing(checkpoint) as partial:
                    torch.save((trainer, step + 1), partial)
        return trainer
