"""Playing a model over many links at once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sadlab.paced.link import TICKS, Links
from sadlab.paced.policy import FORBIDDEN, MEMORY, Policy, Situation

# A load that needs more picks than this is cut short.
MAX_PICKS = 70


class Rollout(NamedTuple):
    """One row for each pick, in the order of their turns."""

    situation: Situation
    foresight: Tensor
    pick: Tensor
    log_chances: Tensor
    link: Tensor
    turn: Tensor
    # At the time of the pick: dummies sent, seconds of delay and symbols shown.
    so_far: Tensor


def standing(links: Links) -> Tensor:
    state = links.state
    columns = [state["dummies"], state["delay"] / TICKS, state["symbols"]]
    return torch.from_numpy(np.stack(columns, 1, dtype=np.float32))


@torch.no_grad()
def play(policy: Policy, links: Links) -> Rollout:
    running = np.arange(len(links.state))
    memory = torch.zeros(len(running), MEMORY)
    step = links.advance(running, None)
    situations, rows = [], []
    for turn in range(MAX_PICKS):
        going = ~step.finished
        running, memory = running[going], memory[torch.from_numpy(going)]
        if len(running) == 0:
            break
        seen = torch.from_numpy(step.observation[going])
        memory = memory * (seen[:, :1] > 0)
        situation, memory = policy.situation(torch.cat([seen, memory], 1))
        # The engine's own rule: no stop while cells wait.
        situation.rules[:, -1] += FORBIDDEN * (seen[:, 6] + seen[:, 10] > 0)
        chances = policy.log_chances(situation)
        below = chances.exp().cumsum(1)
        pick = (below < torch.rand(len(running), 1) * below[:, -1:]).sum(1)
        link = torch.from_numpy(running)
        situations.append(situation)
        rows.append(
            (
                torch.from_numpy(step.foresight[going]),
                pick,
                chances,
                link,
                torch.full_like(link, turn),
                standing(links)[link],
            )
        )
        step = links.advance(running, pick.numpy())
    situation = Situation(*map(torch.cat, zip(*situations, strict=True)))
    return Rollout(situation, *map(torch.cat, zip(*rows, strict=True)))
