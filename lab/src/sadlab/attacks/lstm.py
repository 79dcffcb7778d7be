"""The LSTM of Rimmer et al., NDSS 2018."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from sadlab.attacks.groups import Counts, standardised_counts, widening
from sadlab.attacks.inputs import Batch

CELLS, DROPOUT = 150, 0.2
SLIM_STEPS, GROUPS_A_STEP = 24, 8


class Lstm(nn.Module):
    """Two layers. The dense layer reads their output after each of the steps in `taps`."""

    def __init__(
        self, reader: nn.Module, inputs: int, width: int, taps: Sequence[int], classes: int
    ) -> None:
        super().__init__()
        self.reader, self.taps = reader, list(taps)
        self.layers = nn.LSTM(inputs, width, 2, batch_first=True, dropout=DROPOUT)
        # The forget gates start open, as they do in the authors' Keras.
        for name, bias in self.layers.named_parameters():
            if name.startswith("bias_ih"):
                nn.init.ones_(bias[width : 2 * width])
        self.last = nn.Linear(width * len(taps), classes)

    def forward(self, batch: Batch) -> Tensor:
        outputs, _ = self.layers(self.reader(batch))
        logits: Tensor = self.last(outputs[:, self.taps].flatten(1))
        return logits


def published(classes: int, _length: int) -> nn.Module:
    """The paper stops after 150 cells. This gives its output there, and reads on in groups."""
    starts = np.append(np.arange(CELLS), CELLS + widening(64, knee=100))
    reader = nn.Sequential(Counts(starts), nn.Dropout(DROPOUT))
    return Lstm(reader, 2, 128, range(CELLS - 1, len(starts), 8), classes)


def slim(classes: int, _length: int) -> nn.Module:
    counts = standardised_counts(SLIM_STEPS * GROUPS_A_STEP)
    reader = nn.Sequential(counts, nn.Unflatten(1, (SLIM_STEPS, -1)))
    return Lstm(reader, 2 * GROUPS_A_STEP, 96, range(1, SLIM_STEPS, 2), classes)
