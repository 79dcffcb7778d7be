"""Laserbeak (Mathews et al., TIFS 2024): convolutions and attention in turn, over six channels.

The layers work on [traces, channels, 1, steps] with channels last, which is quick on a CPU and
lets attention read the steps without a copy.
"""

from itertools import pairwise
from math import cos, pi

from torch import Tensor, nn
from torch.nn import functional

from sadlab.attacks.channels import CHANNELS, GROUP_STARTS
from sadlab.attacks.published import FlattenTo, Padded
from sadlab.attacks.slim import block, head

CELLS, KERNEL, STRIDE = 7000, 7, 4
WIDTHS = (54, 70, 91, 118, 154)
WARM_UP = 0.2


def warm_cosine(progress: float) -> float:
    if progress < WARM_UP:
        return progress / WARM_UP
    return (1 + cos(pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


def _convolution(inputs: int, outputs: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, (1, KERNEL), (1, stride), (0, KERNEL // 2), groups=groups)


class Transformer(nn.Module):
    """Attention whose queries, keys and values are convolved first, and the last two strided."""

    def __init__(self, width: int, head_width: int, widening: int) -> None:
        super().__init__()
        self.heads = width // head_width
        inner, strides = self.heads * head_width, (1, STRIDE, STRIDE)
        self.norm = nn.LayerNorm(width)
        self.local = nn.ModuleList(_convolution(width, width, each, width) for each in strides)
        self.projections = nn.ModuleList(nn.Linear(width, inner) for _ in strides)
        self.merge = nn.Linear(inner, width)
        self.dense = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, widening * width, bias=False),
            nn.GELU(),
            nn.Linear(widening * width, width, bias=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        steps = x.permute(0, 2, 3, 1)
        normed = self.norm(steps).permute(0, 3, 1, 2)
        query, key, value = (
            project(local(normed).flatten(2).mT).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for local, project in zip(self.local, self.projections, strict=True)
        )
        attended = functional.scaled_dot_product_attention(query, key, value)
        steps = steps + self.merge(attended.transpose(1, 2).flatten(2))[:, None]
        output: Tensor = steps + self.dense(steps)
        return output.permute(0, 3, 1, 2)


def _pooled_pair(inputs: int, outputs: int, groups: int = 1) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise((inputs, 3 * outputs, outputs)):
        layers += [_convolution(before, after, groups=groups), nn.BatchNorm2d(after), nn.GELU()]
    return nn.Sequential(*layers, nn.MaxPool2d((1, KERNEL), (1, STRIDE), (0, KERNEL // 2)))


class Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(*(Transformer(inputs, 10, 4) for _ in range(2)))
        self.body = _pooled_pair(inputs, outputs)
        self.shortcut = nn.Conv2d(inputs, outputs, (1, STRIDE), (1, STRIDE), (0, STRIDE // 2))

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention(x)
        pooled: Tensor = self.body(x)
        pooled = pooled + self.shortcut(x)[..., : pooled.shape[3]]
        return functional.dropout(pooled, 0.1, self.training)


def published(classes: int, length: int) -> nn.Module:
    cells = max(length, CELLS)
    positions = -(-cells // STRIDE ** len(WIDTHS))
    layers = [
        Padded(cells),
        nn.Unflatten(2, (1, -1)),
        # Each channel has filters of its own, and only then are they mixed.
        _pooled_pair(CHANNELS, 18 * CHANNELS, groups=CHANNELS),
        nn.Conv2d(18 * CHANNELS, WIDTHS[0], 1),
        nn.Dropout(0.1),
        *(Stage(inputs, outputs) for inputs, outputs in pairwise(WIDTHS)),
        nn.Flatten(2),
        FlattenTo(positions),
    ]
    for inputs, dropout in ((WIDTHS[-1] * positions, 0.7), (1024, 0.5)):
        layers += [nn.Linear(inputs, 1024), nn.BatchNorm1d(1024), nn.GELU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(1024, classes))


def slim(classes: int, _length: int) -> nn.Module:
    return nn.Sequential(
        Padded(len(GROUP_STARTS)),
        nn.Unflatten(2, (1, -1)),
        *block(3 * CHANNELS, 32, 3, 4),
        *block(32, 48, 5, 2),
        Transformer(48, 16, 2),
        *block(48, 64, 3, 4),
        Transformer(64, 16, 2),
        nn.Flatten(),
        head(64 * len(GROUP_STARTS) // 32, classes),
    )
