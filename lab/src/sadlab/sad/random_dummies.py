"""The control for SAD: the same dummies in the same places, with no model choosing for them."""

from dataclasses import dataclass, replace

import numpy as np

from sadlab.defenses import Defense
from sadlab.traces import DOWN, UP, Traces


@dataclass(frozen=True)
class RandomDummies:
    """Runs `defense`, then redraws each dummy's direction: up with the chance `upstream`."""

    defense: Defense
    upstream: float = 0.5

    def __call__(self, traces: Traces, seed: int) -> Traces:
        defended = self.defense(traces, seed)
        dummy = ~defended.real_mask()
        direction = defended.direction.copy()
        draws = np.random.default_rng([seed, 1]).random(int(dummy.sum()))
        direction[dummy] = np.where(draws < self.upstream, UP, DOWN)
        return replace(defended, direction=direction)
