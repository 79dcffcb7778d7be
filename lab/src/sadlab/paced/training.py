"""Trains a `paced` model by PPO against an observer, with prices that hold it to its costs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import trange

from sadlab import _sim, store
from sadlab.paced.loads import Load
from sadlab.paced.observer import CONTEXT, Observer, Sightings, score
from sadlab.paced.policy import FEATURES, Policy, Situation
from sadlab.paced.prices import Prices
from sadlab.paced.prior import Prior, divergence
from sadlab.paced.recipe import Recipe
from sadlab.paced.rollout import Rollout, open_links, play
from sadlab.paced.scenarios import Kind, Scenario, draw_scenario
from sadlab.traces import UNMONITORED

LINKS = 1280
MINIBATCHES = 12
# Scenarios are drawn anew after so many steps, which is also when progress is saved.
POOL_STEPS, POOL_SIZE = 25, 7680
LEAK_WEIGHT = 2.2
# The model and the prices circle round the budget, so the model that ships is a running average.
AVERAGE_STEPS = 20
LOOKAHEAD = 0.85
CLIP = 0.2


class Trainer(nn.Module):
    def __init__(self, recipe: Recipe, pages: Sequence[Load]) -> None:
        super().__init__()
        self.recipe, self.pages = recipe, pages
        self.sites = np.unique([page.label for page in pages])
        self.policy = Policy(recipe)
        self.average = Policy(recipe).requires_grad_(False)
        self.observer = Observer(len(self.sites))
        self.prior = Prior()
        self.critic = nn.Sequential(
            nn.Linear(FEATURES + _sim.FORESEEN + CONTEXT + 3, 96),
            nn.ReLU(),
            nn.Linear(96, 64),
            nn.ReLU(),
            nn.Linear(64, 1),
        )
        self.prices = Prices(recipe, pages)
        parts = self.policy, self.critic, self.observer, self.prior
        self.optimizer = torch.optim.Adam([{"params": p.parameters()} for p in parts], fused=True)

    def step(self, pool: Sequence[Scenario], progress: float) -> dict[str, float]:
        calm = min(1.0, 0.1 + 1.5 * (1 - progress))
        for group, rate in zip(self.optimizer.param_groups, (1e-3, 2e-3, 3e-3, 3e-3), strict=True):
            group["lr"] = rate * calm
        chosen = torch.randperm(len(pool))[:LINKS].numpy()
        scenarios = [pool[index] for index in chosen]
        links = open_links(scenarios, self.recipe, seed=int(torch.randint(2**62, ())))
        rollout = play(self.policy, links, scenarios)
        context = torch.tensor([_context(scenario) for scenario in scenarios])
        leak, recognised = self._observe(links, scenarios, context)
        undefended = torch.from_numpy(links.undefended())
        prices = self.prices.of(scenarios, undefended)

        def cost(link: Tensor, so_far: Tensor) -> tuple[Tensor, Tensor]:
            told = leak[link, so_far[:, 2].long()]
            amounts = torch.cat([so_far[:, :2], LEAK_WEIGHT * told[:, None]], 1)
            return (prices[link] * amounts).sum(1), told

        final = torch.from_numpy(links.spent())
        spent, told = cost(rollout.link, rollout.so_far)
        known = [told[:, None], (prices[:, :2] * torch.tensor([2000, 10])).log()[rollout.link]]
        outlook = [rollout.situation.features, rollout.foresight.log1p() * 0.5 - 1, *known]
        self._improve(
            rollout,
            torch.cat([*outlook, context[rollout.link]], 1),
            spent,
            cost(torch.arange(len(chosen)), final)[0],
            self.recipe.prior * max(0.3, 1 - 2 * progress) * prices[rollout.link, 2],
        )
        share = 1 / min(AVERAGE_STEPS, 1 + progress * self.recipe.steps)
        for mean, latest in zip(self.average.parameters(), self.policy.parameters(), strict=True):
            mean.lerp_(latest.detach(), share)
        kinds = np.array([scenario.kind for scenario in scenarios])
        report = self.prices.adjust(scenarios, undefended, final, calm)
        recorded = kinds == Kind.RECORDED
        return {"recognised": float(recognised[recorded].mean()), **report}

    def _observe(
        self, links: _sim.Links, scenarios: Sequence[Scenario], context: Tensor
    ) -> tuple[Tensor, NDArray[np.bool_]]:
        """What each link has told after each number of symbols, judged before learning from it."""
        labels = np.array([scenario.label for scenario in scenarios])
        site = torch.from_numpy(np.searchsorted(self.sites, labels))
        symbols, offsets = links.symbols()
        leak = torch.zeros(len(scenarios), np.diff(offsets).max() + 1)
        recognised = np.zeros(len(scenarios), np.bool_)
        pages = np.flatnonzero(labels != UNMONITORED)
        for which in np.array_split(pages, min(MINIBATCHES, len(pages))):
            seen = Sightings.of(symbols, offsets, which, context[which])
            verdicts = self.observer(seen)
            link = torch.from_numpy(which)[seen.link]
            right = verdicts.gather(1, site[link, None])[:, 0]
            last = torch.cat([seen.link.diff() > 0, torch.tensor([True])])
            self._descend(-right.mean() - right[last].mean(), self.observer)
            leak[link, seen.position + 1] = score(verdicts.detach().exp(), site[link])
            recognised[link[last]] = verdicts[last].argmax(1) == site[link[last]]
        return leak, recognised

    def _improve(
        self, rollout: Rollout, outlook: Tensor, spent: Tensor, total: Tensor, nat_price: Tensor
    ) -> None:
        context = outlook[:, -CONTEXT:]
        with torch.no_grad():
            expected = self.critic(outlook)[:, 0]
            diverged = divergence(rollout.log_chances, self.prior(rollout.situation, context))
        regret = _regret(rollout, spent + expected, total)
        # A pick's own divergence has an exact gradient, so only later ones count as its regret.
        charged = nat_price * diverged
        target = expected + regret + (later := _from_here_on(rollout, charged))
        regret = (regret + later - charged).clamp(-3, 3)
        regret -= regret.mean()
        before = rollout.log_chances.gather(1, rollout.pick[:, None])[:, 0]
        for rows in torch.randperm(len(regret)).chunk(MINIBATCHES):
            situation = Situation(*(part[rows] for part in rollout.situation))
            chances = self.policy.log_chances(situation)
            guess = self.prior(situation, context[rows])
            ratio = (chances.gather(1, rollout.pick[rows, None])[:, 0] - before[rows]).exp()
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            loss = torch.maximum(ratio * regret[rows], clipped * regret[rows])
            loss = loss + nat_price[rows] * divergence(chances, guess.detach())
            self._descend(loss.mean(), self.policy)
            self._descend(divergence(chances.detach(), guess).mean(), self.prior)
            error = nn.functional.smooth_l1_loss(self.critic(outlook[rows])[:, 0], target[rows])
            self._descend(error, self.critic)

    def _descend(self, loss: Tensor, part: nn.Module) -> None:
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(part.parameters(), 1.0)
        self.optimizer.step()


def _context(scenario: Scenario) -> list[float]:
    scale = [float(np.log(scenario.size)), float(np.log(scenario.speed))]
    return [*scale, float(scenario.kind == Kind.JOINED), float(scenario.kind == Kind.STREAM)]


def _regret(rollout: Rollout, estimate: Tensor, total: Tensor) -> Tensor:
    """How much each pick raised the estimate of its link's total cost (Schulman et al.'s GAE)."""
    estimates = total.repeat(int(rollout.turn.max()) + 2, 1)
    estimates[rollout.turn, rollout.link] = estimate
    return _from_here_on(rollout, estimates.diff(dim=0)[rollout.turn, rollout.link])


def _from_here_on(rollout: Rollout, values: Tensor) -> Tensor:
    """Each pick's value plus those of its link's later picks, which count less and less."""
    sums = torch.zeros(int(rollout.turn.max()) + 1, int(rollout.link.max()) + 1)
    sums[rollout.turn, rollout.link] = values
    for turn in reversed(range(len(sums) - 1)):
        sums[turn] += LOOKAHEAD * sums[turn + 1]
    return sums[rollout.turn, rollout.link]


def train(
    recipe: Recipe, pages: Sequence[Load], stem: Path, start: Trainer | None = None
) -> Trainer:
    """Resumes from the checkpoint at `stem`; else begins afresh, or with the weights of `start`."""
    torch.manual_seed(0)
    trainer, done = Trainer(recipe, pages), 0
    checkpoint = stem.with_suffix(".pt")
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        trainer.load_state_dict(saved["trainer"])
        trainer.optimizer.load_state_dict(saved["optimizer"])
        done = saved["done"]
    elif start:
        trainer.load_state_dict(start.state_dict())
    steps = trange(done, recipe.steps, initial=done, total=recipe.steps, desc="paced", disable=None)
    for step in steps:
        if step % POOL_STEPS == 0:
            torch.manual_seed(step)
            rng = np.random.default_rng([recipe.steps, step])
            pool = [draw_scenario(pages, rng) for _ in range(min(POOL_SIZE, 4 * len(pages) + 100))]
        steps.set_postfix(trainer.step(pool, step / recipe.steps), refresh=False)
        if (step + 1) % POOL_STEPS == 0 or step + 1 == recipe.steps:
            state = {"trainer": trainer.state_dict(), "optimizer": trainer.optimizer.state_dict()}
            with store.replacing(checkpoint) as partial:
                torch.save({**state, "done": step + 1}, partial)
    return trainer
