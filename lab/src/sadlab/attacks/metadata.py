"""Var-CNN's summary of a whole trace."""

import torch
from torch import Tensor, nn

from sadlab.attacks.inputs import Batch


class Metadata(nn.Module):
    """Counts, fractions and duration, standardised, through one dense layer."""

    WIDTH = 32

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.BatchNorm1d(7, affine=False),
            nn.Linear(7, self.WIDTH),
            nn.BatchNorm1d(self.WIDTH),
            nn.ReLU(),
        )

    def forward(self, batch: Batch) -> Tensor:
        total = batch.values.new_tensor(batch.lengths)
        # From the sum of the values, so that a defense in training gets a gradient through it.
        balance = torch.stack([trace.sum() for trace in batch.traces()])
        up, down = (total + balance) / 2, (total - balance) / 2
        columns = [total, down, up, down / total, up / total, batch.seconds, batch.seconds / total]
        summary: Tensor = self.layers(torch.stack(columns, dim=1))
        return summary
