"""Classifiers that name a site from a load's picks."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from torch import Tensor, nn
from tqdm import trange

from sadlab.attacks.base import Scores
from sadlab.attacks.forest import Forest
from sadlab.paced.picks import CODES, Marks, Picks
from sadlab.paced.recipe import SPECIAL_CODES

BATCH = 128
# The forest's time grows faster than its rows do.
FOREST_COPIES = 6
# Epochs without a gain on validation before the learning rate drops, and how often it does.
PATIENCE, DROPS = 2, 3


class Sample(NamedTuple):
    """The picks of some loads, encoded once for every classifier."""

    codes: list[Tensor]
    steps: list[Tensor]
    summaries: Tensor
    targets: Tensor

    @staticmethod
    def of(loads: Sequence[Picks], targets: NDArray[np.int64], marks: Marks) -> "Sample":
        return Sample(
            [torch.from_numpy(load.code + SPECIAL_CODES) for load in loads],
            [torch.from_numpy(load.steps()) for load in loads],
            torch.from_numpy(np.stack([load.summary(marks) for load in loads])),
            torch.from_numpy(targets),
        )

    def batches(self) -> list[Tensor]:
        """Of similar lengths, so that little is padding."""
        lengths = torch.tensor([len(codes) for codes in self.codes])
        order = (lengths * torch.exp(0.3 * torch.randn(len(lengths)))).argsort()
        return list(order.tensor_split(-(-len(order) // BATCH)))


Reader = Callable[[Sample], Scores]


def forest(copies: Sequence[Sample], classes: int) -> Reader:
    copies = copies[:FOREST_COPIES]
    trees = ExtraTreesClassifier(150, min_samples_leaf=3, max_features=0.2)
    summaries = torch.cat([sample.summaries for sample in copies])
    targets = torch.cat([sample.targets for sample in copies])
    fitted = Forest(trees, summaries.numpy(), targets.numpy(), classes)
    return lambda sample: fitted(sample.summaries.numpy())


class _Network(nn.Module):
    """Convolutions over the symbols themselves, beside a dense layer over their summary."""

    def __init__(self, summary_width: int, classes: int) -> None:
        super().__init__()
        self.code = nn.Embedding(CODES, 19)
        self.layers = nn.ModuleList(nn.Linear(3 * width, 48) for width in (24, 48))
        self.summary = nn.Sequential(nn.Linear(summary_width, 160), nn.ReLU())
        self.head = nn.Sequential(
            nn.Dropout(0.2),
            nn.Linear(256, 256),
            nn.ReLU(),
            nn.Dropout(0.3),
            nn.Linear(256, classes),
        )

    def forward(self, sample: Sample, rows: Tensor) -> Tensor:
        chosen = rows.tolist()
        codes = nn.utils.rnn.pad_sequence([sample.codes[row] for row in chosen], True, -1)
        steps = nn.utils.rnn.pad_sequence([sample.steps[row] for row in chosen], True)
        present = (codes >= 0)[..., None]
        values = torch.cat([self.code(codes.clamp(min=0)), steps], 2) * present
        for reach, layer in enumerate(self.layers, 1):
            padded = nn.functional.pad(values, (0, 0, reach, reach))
            window = [padded[:, : -2 * reach], values, padded[:, 2 * reach :]]
            values = layer(torch.cat(window, 2)).relu() * present
        pooled = [values.sum(1) / 10, values.amax(1), self.summary(sample.summaries[rows] - 1.5)]
        logits: Tensor = self.head(torch.cat(pooled, 1))
        return logits

    @torch.no_grad()
    def read(self, sample: Sample) -> Scores:
        self.eval()
        batches = torch.split(torch.arange(len(sample.targets)), BATCH)
        return torch.cat([self(sample, rows) for rows in batches]).softmax(1).numpy()


def network(
    copies: Sequence[Sample], validation: Sample, classes: int, most_epochs: int | None
) -> Reader:
    """Trains until the validation loss has stopped falling at the lowest learning rate."""
    torch.manual_seed(0)
    model = _Network(validation.summaries.shape[1], classes)
    optimizer = torch.optim.AdamW(model.parameters(), 0.003, weight_decay=0.05, fused=True)
    best, best_loss, stale, drops = model, np.inf, 0, 0
    for _ in trange(most_epochs or 1000, desc="picks", leave=False, disable=None):
        model.train()
        batches = [(sample, rows) for sample in copies for rows in sample.batches()]
        for index in torch.randperm(len(batches)).tolist():
            sample, rows = batches[index]
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(sample, rows), sample.targets[rows])
            torch.autograd.backward(loss)
            optimizer.step()
        right = model.read(validation)[np.arange(len(validation.targets)), validation.targets]
        validation_loss = -np.log(right + 1e-4).mean()
        stale = 0 if validation_loss < best_loss - 0.002 else stale + 1
        if validation_loss < best_loss:
            best, best_loss = copy.deepcopy(model), validation_loss
        if stale == PATIENCE:
            stale, drops = 0, drops + 1
            optimizer.param_groups[0]["lr"] *= 0.3
        if drops == DROPS:
            break
    return best.read
