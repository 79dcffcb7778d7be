"""The classifier of bursts that an adversarial defense trains for itself, and then fools."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from sadlab.attacks.inputs import Batch
from sadlab.attacks.network import adamw, one_cycle
from sadlab.attacks.slim import Trunk, block
from sadlab.defenses.bursts import Bursts
from sadlab.learning import Learner, learn
from sadlab.simulator import Loads, observed
from sadlab.traces import TraceError

LOADS_PER_SITE = 40
STEPS = 600
BATCH = 32
# In steps of 16 bursts. The last span has no end, so no load is cut.
SPANS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192)


class BurstNetwork(nn.Module):
    """Two convolutions and two dense layers, from a load's bursts to so many numbers."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Trunk([*block(8, 24, 3), *block(24, 32, 3, 2)], 4, 8, 1, SPANS),
            nn.Linear(32 * len(SPANS), 128),
            nn.ReLU(),
            nn.Linear(128, outputs),
        )

    def forward(self, bursts: Bursts, dummies: Tensor | float = 0.0) -> Tensor:
        pairs = (torch.from_numpy(bursts.sizes).float() + dummies).log1p().view(-1, 2)
        batch = Batch(pairs, (bursts.lengths // 2).tolist(), torch.zeros(len(bursts)))
        outputs: Tensor = self.layers(batch)
        return outputs


@dataclass(frozen=True)
class Detector:
    """With the loads that it learned from. A class is an index into `sites`."""

    network: BurstNetwork
    sites: NDArray[np.int32]
    known: Bursts
    classes: NDArray[np.int64]

    @staticmethod
    def fit(name: str, loads: Loads, rng: np.random.Generator, steps: int = STEPS) -> "Detector":
        sites, classes = np.unique(loads.labels, return_inverse=True)
        if len(sites) < 2:
            raise TraceError(f"{name} needs loads of two sites or more to learn from")
        known = Bursts.of(observed(loads.carry(), loads.labels))
        network = new_network(len(sites), rng)

        def loss(rows: NDArray[np.int64]) -> Tensor:
            logits = network(known.select(rows))
            return nn.functional.cross_entropy(logits, torch.from_numpy(classes[rows]))

        optimizer = adamw(network.parameters())
        schedule = LambdaLR(optimizer, lambda step: one_cycle(step / steps))
        learn(batches(len(known), steps, rng), Learner(loss, optimizer, schedule))
        return Detector(network.eval(), sites, known, classes)

    @torch.no_grad()
    def beliefs(self, bursts: Bursts) -> NDArray[np.float32]:
        """For each load, the probability of each class."""
        logits = [self.network(part) for part in parts(bursts)]
        return torch.cat([torch.empty(0, len(self.sites)), *logits]).softmax(dim=1).numpy()


def new_network(outputs: int, rng: np.random.Generator) -> BurstNetwork:
    # An attacker may be training while its loads are defended, so its random state is kept.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        return BurstNetwork(outputs)


def batches(loads: int, steps: int, rng: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    return iter(rng.integers(loads, size=(steps, BATCH)))


def parts(bursts: Bursts) -> Iterator[Bursts]:
    """The loads in order, as many at a time as fit the processor's cache."""
    for start in range(0, len(bursts), 2 * BATCH):
        offsets = bursts.offsets[start : start + 2 * BATCH + 1]
        yield Bursts(bursts.sizes[offsets[0] : offsets[-1]], offsets - offsets[0])
