"""An attack on what a defense that sends by the clock still shows: totals, pauses and rates.

The published attacks look for detail that such a defense removes, and overfit what is left. This
one reads a few dozen coarse measures and learns them from many samples.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from sadlab.attacks.base import Classifier, Lesson, Scores, Table
from sadlab.attacks.features import Row, table_of
from sadlab.attacks.forest import Forest
from sadlab.attacks.levels import levels
from sadlab.learning import Learner, learn
from sadlab.traces import Traces

Targets = NDArray[np.int64]
Learned = Callable[[Table], Scores]

# Seconds of silence that part two stretches of traffic.
PAUSE = 0.3
# A stretch of fewer cells is a stray one, such as a lone frame.
SHORTEST_STRETCH = 4
STRETCHES = 4
MOMENTS = (0.5, 1, 1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 25, 30, 40, 60)
# A defended visit to one of today's pages lasts twice as long as a load of 2014, or more.
VISIT_MOMENTS = (*MOMENTS[:12], *range(14, 60, 3), 65, 70, 80, 90, 105, 120, 150, 200)
MOST_COPIES = 16
STEPS, BATCH = 2000, 256


@dataclass(frozen=True)
class Outline:
    """A forest, a dense network or their mean: whichever does best on validation."""

    moments: tuple[float, ...] = MOMENTS
    needs_times = True

    def extract(self, traces: Traces) -> Table:
        moments = np.array(self.moments)
        return np.log1p(
            table_of(lambda way, time: _outline(way, time, moments), traces, timed=True)
        )

    def fit(self, lesson: Lesson) -> Classifier:
        # Its rows are small, so it can afford more copies than the networks keep.
        copies = 2 * lesson.budget.copies if lesson.budget.copies else MOST_COPIES
        tables = lesson.tables(self.extract, copies, True)
        table, targets = np.concatenate(tables), np.tile(lesson.training_targets, len(tables))
        trees = ExtraTreesClassifier(60, min_samples_leaf=max(2, len(tables)), max_features=0.3)
        forest = Forest(trees, table, targets, lesson.classes)
        network = _network(table, targets, lesson.classes, lesson.seed)

        def blend(rows: Table, share: float) -> Scores:
            return share * forest(rows) + (1 - share) * network(rows)

        validation = self.extract(lesson.validation)
        best = max((0.5, 0.0, 1.0), key=lambda share: lesson.accuracy(blend(validation, share)))
        return lambda traces: blend(self.extract(traces), best)


@numba.njit(cache=True)
def _outline(direction: Row, time: Row, moments: Row) -> Row:
    cells = len(time)
    # Each row is a stretch's start, the pause before it, its duration and its cells.
    stretches = np.zeros((STRETCHES + 2, 4))
    longest, last = STRETCHES, STRETCHES + 1
    count = strays = first = 0
    for end in range(1, cells + 1):
        if end < cells and time[end] - time[end - 1] <= PAUSE:
            continue
        if end - first < SHORTEST_STRETCH:
            strays += 1
        else:
            stretches[last, 0] = time[first]
            stretches[last, 1] = time[first] - time[max(0, first - 1)]
            stretches[last, 2] = time[end - 1] - time[first]
            stretches[last, 3] = end - first
            for column in range(4):
                if count < STRETCHES:
                    stretches[count, column] = stretches[last, column]
                if end - first > stretches[longest, 3]:
                    stretches[longest, column] = stretches[last, column]
            count += 1
        first = end

    # Cells each way between one moment and the next.
    counts = np.zeros((2, len(moments) + 1))
    moment = 0
    for cell in range(cells):
        while moment < len(moments) and time[cell] >= moments[moment]:
            moment += 1
        counts[int(direction[cell] > 0), moment] += 1
    down, up = counts[0].sum(), counts[1].sum()
    totals = np.array([cells, down, up, time[-1], cells / (1 + time[-1]), count, strays])
    return np.concatenate((totals, stretches.ravel(), counts.ravel(), levels(time)))


def _network(table: Table, targets: Targets, classes: int, seed: int) -> Learned:
    torch.manual_seed(seed)
    scaler = StandardScaler().fit(table)
    inputs, wanted = torch.from_numpy(scaler.transform(table)), torch.from_numpy(targets)
    module = nn.Sequential(
        nn.Linear(table.shape[1], 192),
        nn.ReLU(),
        nn.Linear(192, 192),
        nn.ReLU(),
        nn.Linear(192, classes),
    )
    optimizer = torch.optim.AdamW(module.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=STEPS)

    def loss(rows: Tensor) -> Tensor:
        return nn.functional.cross_entropy(module(inputs[rows]), wanted[rows])

    batches = torch.randint(len(table), (STEPS, min(BATCH, len(table))))
    learn(batches.unbind(), Learner(loss, optimizer, schedule))

    def score(rows: Table) -> Scores:
        logits = module(torch.from_numpy(scaler.transform(rows))).detach()
        scores: Scores = logits.softmax(dim=1).numpy()
        return scores

    return score
