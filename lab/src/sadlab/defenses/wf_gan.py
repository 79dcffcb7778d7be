"""WF-GAN (Hou et al., ISCC 2020): a generator lengthens bursts so that a detector errs.

It is AdvGAN (Xiao et al., 2018) on bursts: a discriminator keeps the result like other loads.
"""

from dataclasses import dataclass
from math import inf

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim import Adam

from sadlab.defenses.baseline import Baseline
from sadlab.defenses.bursts import Bursts, mold
from sadlab.defenses.detector import (
    LOADS_PER_SITE,
    BurstNetwork,
    Detector,
    batches,
    new_network,
    parts,
)
from sadlab.defenses.rival import Knob, Learning, Needs, Rival
from sadlab.errors import LabError
from sadlab.learning import Learner, learn
from sadlab.simulator import Loads
from sadlab.traces import Traces

NAME = "WF-GAN"
STEPS = 300
LEARNING_RATE = 0.002
# The lead, in logits, that another site should have over the true one.
MARGIN = 5.0
# Where each group of burst pairs starts. Early ones stand alone, and the last has no end.
GROUPS = np.unique(np.geomspace(1, 2048, 64).round()) - 1


def wf_gan(overhead: float = 0.15, realism: float = 1.0) -> Learning:
    """`overhead` is each load's dummies over its cells; `realism` weighs the discriminator."""
    if not all(0 < value < inf for value in (overhead, realism)):
        raise LabError(f"{NAME}'s parameters must be finite and above 0")

    def fit(loads: Loads, rng: np.random.Generator) -> Baseline:
        generator = Generator.fit(Detector.fit(NAME, loads, rng), overhead, realism, rng)
        return Baseline(NAME, needs_time=False, defend=generator)

    return Learning(NAME, LOADS_PER_SITE, fit)


@dataclass(frozen=True)
class Generator:
    """Reads a whole load, and shares its dummies out among its bursts."""

    network: BurstNetwork
    overhead: float

    @staticmethod
    def fit(
        detector: Detector,
        overhead: float,
        realism: float,
        rng: np.random.Generator,
        steps: int = STEPS,
    ) -> "Generator":
        generator = Generator(new_network(4 * len(GROUPS), rng), overhead)
        # Normalising by batch would hide how a defended batch differs from a plain one.
        discriminator, known = new_network(1, rng).eval(), detector.known

        def discriminator_loss(rows: NDArray[np.int64]) -> Tensor:
            bursts = known.select(rows)
            with torch.no_grad():
                dummies = generator.dummies(bursts)
            defended: Tensor = discriminator(bursts, dummies)
            plain: Tensor = discriminator(known.select(rng.integers(len(known), size=len(rows))))
            return (defended.square() + (1 - plain).square()).mean()

        def generator_loss(rows: NDArray[np.int64]) -> Tensor:
            bursts = known.select(rows)
            dummies = generator.dummies(bursts)
            logits: Tensor = detector.network(bursts, dummies)
            true = torch.from_numpy(detector.classes[rows])[:, None]
            lead = logits.gather(1, true)[:, 0] - logits.scatter(1, true, -inf).amax(dim=1)
            unreal: Tensor = (1 - discriminator(bursts, dummies)[:, 0]).square()
            return ((lead + MARGIN).relu() + realism * unreal).mean()

        learn(
            batches(len(known), steps, rng),
            Learner(
                discriminator_loss, Adam(discriminator.parameters(), LEARNING_RATE, fused=True)
            ),
            Learner(
                generator_loss, Adam(generator.network.parameters(), LEARNING_RATE, fused=True)
            ),
        )
        generator.network.eval()
        return generator

    def dummies(self, bursts: Bursts) -> Tensor:
        """For each burst. The network gives its group a weight, and a power of its size."""
        pair, side = np.divmod(np.arange(bursts.lengths.max()), 2)
        groups = 2 * (np.searchsorted(GROUPS, pair, side="right") - 1) + side
        slots = torch.from_numpy(2 * len(GROUPS) * bursts.owners + groups[bursts.places])
        owners, sizes = torch.from_numpy(bursts.owners), torch.from_numpy(bursts.sizes).float()
        level, power = self.network(bursts).view(-1, 2).tanh().index_select(0, slots).T
        weights = (sizes > 0) * torch.exp(4 * level + power * sizes.log1p())

        def per_load(values: Tensor) -> Tensor:
            return torch.zeros(len(bursts)).index_add(0, owners, values)

        scale = self.overhead * per_load(sizes) / per_load(weights)
        dummies: Tensor = weights * scale.index_select(0, owners)
        return dummies

    @torch.no_grad()
    def __call__(self, traces: Traces, rng: np.random.Generator) -> Traces:
        own = Bursts.of(traces)
        dummies = torch.cat([torch.empty(0), *map(self.dummies, parts(own))]).numpy()
        # Rounding by chance keeps the total where most bursts get less than half a cell.
        whole = np.floor(dummies + rng.random(len(dummies)))
        return mold(NAME, traces, Bursts(own.sizes + whole, own.offsets))


WF_GAN = Rival(
    NAME, wf_gan, Needs.PAGE, {"overhead": Knob(0.8, 0.05, 4.0), "realism": Knob(1.0, 0.01, 100.0)}
)
