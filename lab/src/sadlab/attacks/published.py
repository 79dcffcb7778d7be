"""The networks at their published sizes.

Each is built for an input `length`. What lies past it is pooled into the last position and not
cut off, so that padding cannot push real cells out of view.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sadlab.attacks.inputs import Batch
from sadlab.attacks.metadata import Metadata

RF_SLOTS = 1800


class Padded(nn.Module):
    """A batch as [traces, channels, steps], with zeros up to `length` or its longest trace."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def forward(self, batch: Batch) -> Tensor:
        traces = batch.traces()
        rows = nn.utils.rnn.pad_sequence(traces, batch_first=True).transpose(1, 2)
        return functional.pad(rows, (0, max(0, self.length - rows.shape[2])))


class Folded(Padded):
    """Exactly `length` steps, of which the last is the sum of all that are left."""

    def forward(self, batch: Batch) -> Tensor:
        rows, last = super().forward(batch), self.length - 1
        return torch.cat([rows[:, :, :last], rows[:, :, last:].sum(2, keepdim=True)], dim=2)


class FlattenTo(nn.Module):
    def __init__(self, positions: int) -> None:
        super().__init__()
        self.last = positions - 1

    def forward(self, x: Tensor) -> Tensor:
        tail = x[:, :, self.last :].amax(dim=2, keepdim=True)
        return torch.cat([x[:, :, : self.last], tail], dim=2).flatten(1)


class MeanOverTime(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=2)


def dense(inputs: int, outputs: int, dropout: float) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(), nn.Dropout(dropout)]


def df(classes: int, length: int) -> nn.Module:
    """Sirinam et al., CCS 2018. Tik-Tok is the same network."""
    positions = max(length, 5000)
    layers: list[nn.Module] = [Padded(positions)]
    for inputs, outputs in ((1, 32), (32, 64), (64, 128), (128, 256)):
        for width in (inputs, outputs):
            layers += [
                nn.ConstantPad1d((3, 4), 0.0),
                nn.Conv1d(width, outputs, 8),
                nn.BatchNorm1d(outputs),
                nn.ELU() if inputs == 1 else nn.ReLU(),
            ]
        layers += [nn.MaxPool1d(8, 4, padding=2, ceil_mode=True), nn.Dropout(0.1)]
        positions = -(-positions // 4)
    layers += [FlattenTo(positions), *dense(256 * positions, 512, 0.7), *dense(512, 512, 0.5)]
    return nn.Sequential(*layers, nn.Linear(512, classes))


def awf(classes: int, length: int) -> nn.Module:
    """Rimmer et al., NDSS 2018, in the three-stage form of WFlib."""
    positions = max(length, 3000)
    layers: list[nn.Module] = [Padded(positions), nn.Dropout(0.25)]
    for inputs in (1, 32, 32):
        layers += [nn.Conv1d(inputs, 32, 5, bias=False), nn.ReLU(), nn.MaxPool1d(4)]
        positions = (positions - 4) // 4
    return nn.Sequential(*layers, FlattenTo(positions), nn.Linear(32 * positions, classes))


class CausalResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.ConstantPad1d((2 * dilation, 0), 0.0),
            nn.Conv1d(inputs, outputs, 3, stride, dilation=dilation, bias=False),
            nn.BatchNorm1d(outputs),
            nn.ReLU(),
            nn.ConstantPad1d((4 * dilation, 0), 0.0),
            nn.Conv1d(outputs, outputs, 3, dilation=2 * dilation, bias=False),
            nn.BatchNorm1d(outputs),
        )
        opens_stage = dilation == 1
        self.shortcut = (
            nn.Sequential(
                nn.Conv1d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm1d(outputs)
            )
            if opens_stage
            else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


class VarCnn(nn.Module):
    """Bhat et al., PoPETs 2019: a causal, dilated ResNet-18 beside the trace's metadata."""

    def __init__(self, classes: int, length: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [
            Padded(max(length, 5000)),
            nn.Conv1d(1, 64, 7, 2, padding=3, bias=False),
            nn.BatchNorm1d(64),
            nn.ReLU(),
            nn.MaxPool1d(3, 2, padding=1),
        ]
        for inputs, outputs, stride in ((64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 2)):
            layers += [
                CausalResidual(inputs, outputs, stride, dilation=1),
                CausalResidual(outputs, outputs, 1, dilation=4),
            ]
        self.trunk = nn.Sequential(*layers, MeanOverTime())
        self.metadata = Metadata()
        self.head = nn.Sequential(*dense(512 + Metadata.WIDTH, 1024, 0.5), nn.Linear(1024, classes))

    def forward(self, batch: Batch) -> Tensor:
        logits: Tensor = self.head(torch.cat([self.trunk(batch), self.metadata(batch)], dim=1))
        return logits


class Rf(nn.Module):
    """Shen et al., USENIX Security 2023."""

    def __init__(self, classes: int, length: int) -> None:
        super().__init__()
        self.counts = Folded(max(length, RF_SLOTS))
        planar: list[nn.Module] = []
        for inputs, outputs, pool in ((1, 32, (1, 3)), (32, 64, (2, 2))):
            for width in (inputs, outputs):
                planar += [nn.Conv2d(width, outputs, (3, 6), padding=1), nn.BatchNorm2d(outputs)]
                planar.append(nn.ReLU())
            planar += [nn.MaxPool2d(pool), nn.Dropout(0.1)]
        self.planar = nn.Sequential(*planar)
        linear: list[nn.Module] = []
        widths = (32, 128, 128, 256, 256, 512, classes)
        for depth in range(1, len(widths)):
            linear += [nn.Conv1d(widths[depth - 1], widths[depth], 3, padding=1)]
            linear += [nn.BatchNorm1d(widths[depth]), nn.ReLU()]
            if depth in (2, 4):
                linear += [nn.MaxPool1d(3), nn.Dropout(0.3)]
        self.linear = nn.Sequential(*linear, MeanOverTime())

    def forward(self, batch: Batch) -> Tensor:
        planes = self.planar(self.counts(batch)[:, None])
        logits: Tensor = self.linear(planes.reshape(len(planes), 32, -1))
        return logits
