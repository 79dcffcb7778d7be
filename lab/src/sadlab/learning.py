"""The lab's one training loop."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from tqdm import tqdm

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Learner(Generic[Batch]):
    """A loss for each batch, and the optimizer whose parameters should lower it."""

    loss: Callable[[Batch], Tensor]
    optimizer: Optimizer
    schedule: LRScheduler | None = None


def learn(batches: Iterable[Batch], *learners: Learner[Batch], title: str | None = None) -> None:
    """On each batch the learners take a step in turn, as a GAN's two networks do.

    A gradient reaches only its learner's own parameters. A title brings a progress bar.
    """
    for batch in tqdm(batches, title, leave=False, disable=None if title else True):
        for learner in learners:
            own = [each for group in learner.optimizer.param_groups for each in group["params"]]
            learner.optimizer.zero_grad()
            torch.autograd.backward(learner.loss(batch), inputs=own)
            learner.optimizer.step()
            if learner.schedule is not None:
                learner.schedule.step()
