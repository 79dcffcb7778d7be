"""The networks at a size for one CPU core.

A batch runs as one long row with zeros between its traces, so the work follows the number of
cells and not the longest trace. The dense layers read sums over spans that widen along the trace,
so a trace of any length is seen whole.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sadlab.attacks.inputs import Batch
from sadlab.attacks.metadata import Metadata

# Where each span starts, in steps of the trunk's output. The last span has no end.
SPANS = (0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 34, 44, 58, 78, 110)
# A defended visit to one of today's pages can have ten times the cells.
LATE_SPANS = (150, 200, 270, 360, 480, 640, 900)
# In steps of 1.2 s. A menu's segments begin at fixed times, which wide spans would blur.
RF_SPANS, RF_VISIT_SPANS = (0, 3, 8, 20, 45), (*range(12), *range(12, 26, 2), 26, 30, 36, 45, 60)
# The CPU's convolutions compile a kernel for each new shape, so rows come in few lengths.
ROW_STEPS = 64


class Trunk(nn.Module):
    """Runs `layers` over each trace, as if it lay alone among zeros, and sums by span.

    `fold` neighbouring inputs become channels, which gives the first convolution that stride.
    `stride` is the inputs per output step, and `gap` the steps that the layers can see across.
    """

    def __init__(
        self, layers: Sequence[nn.Module], fold: int, stride: int, gap: int, spans: Sequence[int]
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.fold, self.stride, self.gap, self.spans = fold, stride, gap, np.array(spans)
        widths = np.diff(spans, append=2 * spans[-1] + 16)
        self.scale = nn.Buffer(torch.tensor(widths**-0.5, dtype=torch.float32)[:, None])

    def forward(self, batch: Batch) -> Tensor:
        steps = -(-np.array(batch.lengths) // self.stride)
        starts = np.cumsum(steps + self.gap) - steps
        total = -(-(starts[-1] + steps[-1] + self.gap) // ROW_STEPS) * ROW_STEPS
        edges = np.append(starts, total) * self.stride
        channels = batch.values.shape[1]
        pieces = [batch.values.new_zeros(edges[0], channels)]
        for trace, room in zip(batch.traces(), np.diff(edges), strict=True):
            pieces += [trace, trace.new_zeros(room - len(trace), channels)]
        # Two-dimensional with channels last: the layout that PyTorch's CPU kernels are quick on.
        row = torch.cat(pieces).view(1, 1, -1, self.fold * channels).permute(0, 3, 1, 2)
        features = self.layers(row).permute(0, 2, 3, 1)[0, 0]

        owner = np.repeat(np.arange(len(steps)), steps)
        step = np.arange(len(owner)) - (np.cumsum(steps) - steps)[owner]
        span = owner * len(self.spans) + np.searchsorted(self.spans, step, side="right") - 1
        source, target = torch.from_numpy(np.stack([starts[owner] + step, span])).to(row.device)
        sums = features.new_zeros(len(steps) * len(self.spans), features.shape[1])
        sums = sums.index_add(0, target, features.index_select(0, source))
        scaled: Tensor = sums.view(len(steps), len(self.spans), -1) * self.scale
        return scaled.flatten(1)


def block(inputs: int, outputs: int, kernel: int, pool: int = 1) -> list[nn.Module]:
    # Pooling comes first, which leaves less to normalise.
    return [
        nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, kernel // 2), bias=False),
        nn.MaxPool2d((1, pool)) if pool > 1 else nn.Identity(),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]


def head(inputs: int, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 256, bias=False),
        nn.BatchNorm1d(256),
        nn.ReLU(),
        nn.Dropout(0.3),
        nn.Linear(256, classes),
    )


def _spans(length: int) -> tuple[int, ...]:
    """For traces of up to so many cells, read in steps of 128."""
    return (*SPANS, *(start for start in LATE_SPANS if 128 * start < length))


def df(classes: int, length: int) -> nn.Module:
    layers = [*block(4, 16, 3, 4), *block(16, 32, 5, 2), *block(32, 48, 5, 4), *block(48, 64, 3)]
    spans = _spans(length)
    return nn.Sequential(Trunk(layers, 4, 128, 2, spans), head(64 * len(spans), classes))


def awf(classes: int, length: int) -> nn.Module:
    layers = [*block(4, 16, 3, 4), *block(16, 32, 5, 4), *block(32, 32, 5, 2)]
    spans = _spans(length)
    return nn.Sequential(Trunk(layers, 4, 128, 2, spans), nn.Linear(32 * len(spans), classes))


def rf(classes: int, _length: int, spans: Sequence[int] = RF_SPANS) -> nn.Module:
    layers = [*block(2, 24, 5, 3), *block(24, 48, 5, 3), *block(48, 64, 3, 3), *block(64, 128, 3)]
    return nn.Sequential(Trunk(layers, 1, 27, 2, spans), head(128 * len(spans), classes))


class CausalResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, outputs, (1, 3), bias=False)
        self.second = nn.Conv2d(outputs, outputs, (1, 3), dilation=(1, 2), bias=False)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False)
        self.first_norm, self.second_norm = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        inner = self.first_norm(self.first(functional.pad(x, (6, 0)))).relu()
        return torch.relu(self.second_norm(self.second(inner)) + self.shortcut(x))


class VarCnn(nn.Module):
    def __init__(self, classes: int, _length: int) -> None:
        super().__init__()
        layers = [
            *block(4, 16, 3, 4),
            CausalResidual(16, 24),
            nn.MaxPool2d((1, 4)),
            CausalResidual(24, 48),
            nn.MaxPool2d((1, 2)),
        ]
        spans = (0, 1, 2, 4, 8, 16, 32)
        self.trunk = Trunk(layers, 4, 128, 4, spans)
        self.metadata = Metadata()
        self.head = head(48 * len(spans) + Metadata.WIDTH, classes)

    def forward(self, batch: Batch) -> Tensor:
        logits: Tensor = self.head(torch.cat([self.trunk(batch), self.metadata(batch)], dim=1))
        return logits
