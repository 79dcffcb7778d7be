"""The submodels, and splicing their dummies into loads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sadlab.attacks.inputs import DEVICE
from sadlab.sad import segments as cutting
from sadlab.sad.segments import SEGMENTS, Segments
from sadlab.traces import Traces, offsets_of

WIDTH = 64


def dummies_after(segment: int, injection_rate: float) -> int:
    """Rounds half up, in whole percent as the engine does."""
    return (segment * round(100 * injection_rate) + 50) // 100


class Submodel(nn.Module):
    """From a segment's directions to its dummies' directions."""

    def __init__(self, segment: int, dummies: int) -> None:
        super().__init__()
        self.segment, self.dummies = segment, dummies
        self.first, self.second = nn.Linear(segment, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.last = nn.Linear(WIDTH, dummies)

    def forward(self, directions: Tensor) -> Tensor:
        return straight_through_sign(self.leaning(directions))

    def leaning(self, directions: Tensor) -> Tensor:
        """The output before its last tanh and sign."""
        # Most cells flow down. Moving those to zero lets the few upstream ones drive the output.
        leaning: Tensor = self.last(self.second(self.first(directions + 1).tanh()).tanh())
        return leaning


def straight_through_sign(leaning: Tensor) -> Tensor:
    """Exactly the sign, with the gradient of tanh."""
    soft = torch.tanh(leaning)
    return torch.where(soft > 0, 1.0, -1.0) + (soft - soft.detach())


class Padded(NamedTuple):
    """Defended loads. `source` indexes the real cells, and past their end the dummies."""

    directions: Tensor
    lengths: NDArray[np.int64]
    source: NDArray[np.int64]
    leanings: Tensor


class Submodels(nn.Module):
    """One submodel for each segment length, at one injection rate."""

    def __init__(self, injection_rate: float, sizes: tuple[int, ...] = SEGMENTS) -> None:
        super().__init__()
        self.injection_rate = injection_rate
        self.members = [Submodel(size, dummies_after(size, injection_rate)) for size in sizes]
        self.registered = nn.ModuleList(self.members)

    def forward(self, traces: Traces, segments: Segments) -> Padded:
        device = self.members[0].last.weight.device
        leanings, outputs, owners = [], [], []
        for member in self.members:
            rows = np.flatnonzero(segments.size == member.segment)
            cells = torch.from_numpy(segments.directions[rows, -member.segment :])
            leaning = member.leaning(cells.to(device, torch.float32))
            output = straight_through_sign(leaning)
            if not segments.interleaved:
                # The request for upstream dummies needs a downstream one to ride in.
                output[:, 0] -= 2 * (output > 0).all(dim=1)
            leanings.append(leaning.flatten())
            outputs.append(output.flatten())
            owners.append(np.repeat(rows, member.dummies))
        dummies, owner = torch.cat(outputs), np.concatenate(owners)

        late = dummies.detach().cpu().numpy() > 0
        late &= not segments.interleaved
        at = np.where(late, segments.up_at[owner], segments.down_at[owner])
        order = np.lexsort((owner, late, at))
        source = np.insert(
            np.arange(len(traces.direction)), at[order], len(traces.direction) + order
        )
        real = torch.from_numpy(traces.direction).to(device, torch.float32)
        spliced = torch.cat([real, dummies]).index_select(0, torch.from_numpy(source).to(device))
        added = np.bincount(segments.load[owner], minlength=len(traces))
        return Padded(spliced, traces.lengths + added, source, torch.cat(leanings))


@dataclass(frozen=True)
class Offline:
    """SAD as the paper runs it, on whole recorded loads. It has no times to give its dummies."""

    submodels: Submodels
    head_rate: float = 1.0

    @torch.no_grad()
    def __call__(self, traces: Traces, seed: int) -> Traces:
        random = np.random.default_rng(seed)
        self.submodels.to(DEVICE)
        parts = []
        # Few loads at a time, since those in one call share their cuts.
        for rows in np.array_split(random.permutation(len(traces)), -(-len(traces) // 64)):
            loads = traces.select(rows)
            padded = self.submodels(loads, cutting.offline(loads, self.head_rate, random))
            direction = padded.directions.cpu().numpy().astype(np.int8)
            real = padded.source < len(loads.direction)
            parts.append(
                (rows, Traces(direction, None, offsets_of(padded.lengths), loads.label, real))
            )
        shuffled = Traces.concatenate([part for _, part in parts])
        return shuffled.select(np.argsort(np.concatenate([rows for rows, _ in parts])))
