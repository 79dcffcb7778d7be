"""Groups of cells that widen along a trace, so that a few hundred hold one of any length."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sadlab.attacks.inputs import Batch

# The last group has no end. It starts here, later than nearly every defended visit ends.
LAST_START = 120_000


def widening(groups: int, knee: int) -> NDArray[np.int64]:
    """Where each group starts. Past `knee` cells, each is wider than the last by a fixed share."""
    return (np.geomspace(knee, knee + LAST_START, groups) - knee).round().astype(np.int64)


class Counts(nn.Module):
    """Directions as [traces, groups, 2]: the cells up and down in each group, on a log scale."""

    def __init__(self, starts: NDArray[np.int64]) -> None:
        super().__init__()
        self.edges = nn.Buffer(torch.from_numpy(np.append(starts, 2**62)), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        lengths = self.edges.new_tensor(batch.lengths)
        edges = self.edges.minimum(lengths[:, None]) + (lengths.cumsum(0) - lengths)[:, None]
        running = nn.functional.pad(batch.values[:, 0], (1, 0)).cumsum(0, dtype=torch.float64)
        cells, balance = edges.diff(), running[edges].diff()
        return torch.stack([cells + balance, cells - balance], dim=2).float().div(2).log1p()


def standardised_counts(groups: int) -> nn.Module:
    """Two values for each group. The large `eps` keeps a group that is seldom reached quiet."""
    norm = nn.BatchNorm1d(2 * groups, eps=0.03, affine=False)
    return nn.Sequential(Counts(widening(groups, knee=100)), nn.Flatten(), norm)
