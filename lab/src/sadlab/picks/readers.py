"""Classifiers that learn from a table's rows, and so can tell what rare paths have in common."""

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
from sadlab.learning import Learner, learn
from sadlab.picks.measures import steps, summary
from sadlab.picks.symbols import SPECIAL_CODES, Picks
from sadlab.scoring import log_loss

TREES = 60
# A leaf holds at least so many visits, and this share of one site's.
LEAF_VISITS, LEAF_SHARE = 3, 0.03
BATCH, FEWEST_STEPS = 128, 40
# Epochs without a gain on validation before the learning rate drops, and how often it does.
PATIENCE, DROPS = 2, 3

Counts = NDArray[np.int32]


class Sample(NamedTuple):
    """The picks of some loads, encoded once for every classifier."""

    codes: list[Tensor]
    steps: list[Tensor]
    summaries: Tensor
    alphabet: int

    @staticmethod
    def of(loads: Sequence[Picks]) -> "Sample":
        return Sample(
            [torch.from_numpy(load.code + SPECIAL_CODES) for load in loads],
            [torch.from_numpy(steps(load)) for load in loads],
            torch.from_numpy(np.stack([summary(load) for load in loads])),
            len(loads[0].rates_by_code),
        )

    def batches(self, rows: Tensor) -> list[Tensor]:
        """Of similar lengths, so that little is padding."""
        lengths = torch.tensor([len(codes) for codes in self.codes])[rows]
        order = (lengths * torch.exp(0.3 * torch.randn(len(rows)))).argsort()
        batches = rows[order].tensor_split(-(-len(order) // BATCH))
        return [batches[index] for index in torch.randperm(len(batches)).tolist()]


Reader = Callable[[Sample], Scores]


def forest(paths: Sample, counts: Counts) -> Reader:
    """`counts` has the visits to each site, for each of the paths."""
    rows, targets = np.nonzero(counts)
    summaries, classes = paths.summaries.numpy(), counts.shape[1]
    leaf = min(0.5, max(LEAF_VISITS / counts.sum(), LEAF_SHARE / classes))
    trees = ExtraTreesClassifier(TREES, min_weight_fraction_leaf=leaf, max_features=0.1)
    fitted = Forest(trees, summaries[rows], targets, classes, counts[rows, targets])
    return lambda sample: fitted(sample.summaries.numpy())


class _Network(nn.Module):
    """Convolutions over the symbols themselves, beside a dense layer over their summary."""

    def __init__(self, paths: Sample, classes: int) -> None:
        super().__init__()
        self.code = nn.Embedding(paths.alphabet, 24 - paths.steps[0].shape[1])
        self.layers = nn.ModuleList(nn.Linear(3 * width, 48) for width in (24, 48))
        self.centre = paths.summaries.mean(0)
        self.spread = paths.summaries.std(0, correction=0) + 0.2
        self.summary = nn.Sequential(nn.Linear(len(self.centre), 160), nn.ReLU())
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
        summaries = (sample.summaries[rows] - self.centre) / self.spread
        pooled = [values.sum(1) / 10, values.amax(1), self.summary(summaries)]
        logits: Tensor = self.head(torch.cat(pooled, 1))
        return logits

    @torch.no_grad()
    def read(self, sample: Sample) -> Scores:
        self.eval()
        batches = torch.split(torch.arange(len(sample.codes)), BATCH)
        return torch.cat([self(sample, rows) for rows in batches]).softmax(1).numpy()


def network(
    paths: Sample,
    counts: Counts,
    validation: Sample,
    targets: NDArray[np.int64],
    most_epochs: int | None,
    seed: int,
) -> Reader:
    """Trains until the validation loss has stopped falling at the lowest learning rate."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    model = _Network(paths, counts.shape[1])
    optimizer = torch.optim.AdamW(model.parameters(), 0.003, weight_decay=0.05, fused=True)
    visits = torch.from_numpy(counts.sum(1))
    shares = torch.from_numpy(counts) / visits[:, None]
    # A row teaches all of its sites at once, so a common path need not come as often as it did.
    epoch = torch.repeat_interleave(visits.sqrt().round().long())
    epoch = epoch.repeat(max(1, FEWEST_STEPS * BATCH // len(epoch)))

    def training_loss(rows: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model(paths, rows), shares[rows])

    best, best_loss, stale, drops = model, np.inf, 0, 0
    for _ in trange(most_epochs or 1000, desc="picks", leave=False, disable=None):
        model.train()
        learn(paths.batches(epoch), Learner(training_loss, optimizer))
        loss = log_loss(model.read(validation), targets)
        stale = 0 if loss < best_loss - 0.003 else stale + 1
        if loss < best_loss:
            best, best_loss = copy.deepcopy(model), loss
        if stale == PATIENCE:
            stale, drops = 0, drops + 1
            optimizer.param_groups[0]["lr"] *= 0.3
        if drops == DROPS:
            break
    return best.read
