"""Playing a model over many of the simulator's links at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sadlab import _sim
from sadlab.paced.policy import FORBIDDEN, MEMORY, NEGLIGIBLE, QUEUES, Policy, Situation
from sadlab.paced.recipe import RATES, Recipe, longest_ms
from sadlab.paced.scenarios import Scenario

# A load that needs more picks than this is cut short.
MAX_PICKS = 70


class Rollout(NamedTuple):
    """One row for each pick, in the order of their turns."""

    situation: Situation
    # What is still to come of the load. Only the critic sees it.
    foresight: Tensor
    pick: Tensor
    log_chances: Tensor
    link: Tensor
    turn: Tensor
    # At the time of the pick: dummies sent, seconds of delay and symbols shown.
    so_far: Tensor


def open_links(scenarios: Sequence[Scenario], recipe: Recipe, seed: int) -> _sim.Links:
    rates = [(down, up, longest_ms(down, up)) for down, up in RATES]
    policy = _sim.Policy(rates, recipe.opening, recipe.segments_ms, MEMORY)
    loads, paths = [each.load for each in scenarios], [each.path for each in scenarios]
    return _sim.Links(loads, paths, policy, seed)


@torch.no_grad()
def play(policy: Policy, links: _sim.Links, scenarios: Sequence[Scenario]) -> Rollout:
    visible = torch.tensor([[scenario.visible_queue] for scenario in scenarios])
    situations, rows = [], []
    for turn in range(MAX_PICKS):
        link, inputs = map(torch.from_numpy, links.questions())
        if len(link) == 0:
            break
        inputs[:, QUEUES] = inputs[:, QUEUES].minimum(visible[link])
        situation, memory = policy.situation(inputs)
        # The engine draws no stop while cells wait, and the chances must be those of its draw.
        situation.rules[:, -1] += FORBIDDEN * (inputs[:, QUEUES].sum(1) > 0)
        logits = policy.logits(situation)
        foresight, so_far = torch.from_numpy(links.foresight()), torch.from_numpy(links.spent())
        pick = torch.from_numpy(links.answer(torch.cat([logits, memory], 1).numpy()))
        chances = logits.log_softmax(1).clamp(min=NEGLIGIBLE)
        situations.append(situation)
        rows.append(
            (foresight[link], pick, chances, link, torch.full_like(link, turn), so_far[link])
        )
    situation = Situation(*map(torch.cat, zip(*situations, strict=True)))
    return Rollout(situation, *map(torch.cat, zip(*rows, strict=True)))
