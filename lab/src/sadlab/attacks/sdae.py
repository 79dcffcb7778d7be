"""The stacked denoising autoencoder of Rimmer et al., NDSS 2018, after Abe and Goto, 2016."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim import Optimizer

from sadlab.attacks.groups import standardised_counts
from sadlab.attacks.inputs import DEVICE, Batch, Series
from sadlab.attacks.published import Folded
from sadlab.learning import Learner, learn

CELLS, DROPOUT, PRETRAINING_BATCH = 5000, 0.2, 128
SLIM_GROUPS = 128


class Sdae(nn.Module):
    def __init__(self, reader: nn.Module, widths: Sequence[int], classes: int) -> None:
        super().__init__()
        self.reader, self.widths = reader, widths
        self.encoders = nn.Sequential(
            *(
                nn.Sequential(nn.Linear(*pair), nn.Tanh(), nn.Dropout(DROPOUT))
                for pair in pairwise(widths)
            )
        )
        self.last = nn.Linear(widths[-1], classes)

    def forward(self, batch: Batch) -> Tensor:
        logits: Tensor = self.last(self.encoders(self.reader(batch)))
        return logits


def pretrain(
    epochs: Sequence[int],
    optimizer: Callable[[Iterator[nn.Parameter]], Optimizer],
    network: nn.Module,
    series: Series,
) -> None:
    """Each layer in turn learns to restore its input from a copy with some values dropped."""
    assert isinstance(network, Sdae)
    random, steps = np.random.default_rng(0), max(1, len(series) // PRETRAINING_BATCH)
    network.encoders.eval()
    for depth, passes in enumerate(epochs):
        decoder = nn.Linear(network.widths[depth + 1], network.widths[depth], device=DEVICE)
        autoencoder = nn.Sequential(nn.Dropout(DROPOUT), network.encoders[depth], decoder)

        def loss(
            rows: NDArray[np.int64], depth: int = depth, restore: nn.Module = autoencoder
        ) -> Tensor:
            with torch.no_grad():
                clean = network.encoders[:depth](network.reader(series.batch(rows)))
            return nn.functional.mse_loss(restore(clean), clean)

        orders = (random.permutation(len(series)) for _ in range(passes))
        batches = [rows for order in orders for rows in np.array_split(order, steps)]
        learn(batches, Learner(loss, optimizer(autoencoder.parameters())), title="autoencoder")


class Cells(Folded):
    def forward(self, batch: Batch) -> Tensor:
        """The last value sums all later cells, and on a log scale cannot drown the others."""
        cells = super().forward(batch)[:, 0]
        return torch.cat([cells[:, :-1], cells[:, -1:].asinh()], dim=1)


def published(classes: int, length: int) -> nn.Module:
    cells = max(length, CELLS)
    return Sdae(Cells(cells), (cells, 1000, 500, 300), classes)


def slim(classes: int, _length: int) -> nn.Module:
    return Sdae(standardised_counts(SLIM_GROUPS), (2 * SLIM_GROUPS, 512, 256, 192), classes)
