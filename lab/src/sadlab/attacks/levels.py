"""When a link ran fast. One that trickles after a page has no pause to show the page's end."""

import numba
import numpy as np

from sadlab.attacks.features import LAST_SECOND, Row

STEP = 0.25
# Cells a second, both ways together. The third is about what a link of 1 Mbit/s carries.
LEVELS = np.array([40.0, 120, 220, 500, 1000, 1600, 2500])
MEASURES = 6


@numba.njit(cache=True)
def levels(time: Row) -> Row:
    """For each level: when the rate first reached it, first fell and last fell from it, how often
    it rose to it, and the seconds and the cells that passed at it."""
    steps = (np.minimum(time, LAST_SECOND) / STEP).astype(np.int64)
    counts = np.bincount(steps)
    measures = np.zeros((len(LEVELS), MEASURES))
    for level in range(len(LEVELS)):
        row, was_high = measures[level], False
        for step in range(len(counts)):
            is_high = counts[step] >= LEVELS[level] * STEP
            if is_high:
                row[3] += not was_high
                if row[4] == 0:
                    row[0] = step * STEP
                row[2] = (step + 1) * STEP
                if row[3] == 1:
                    row[1] = row[2]
                row[4] += STEP
                row[5] += counts[step]
            was_high = is_high
    return measures.ravel()
