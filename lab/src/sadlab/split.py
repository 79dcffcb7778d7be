"""The one division of loads into training, validation and test sets."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.errors import LabError
from sadlab.traces import Traces

FEWEST_LOADS = 3


class Split(NamedTuple):
    """Rising indices into a set of traces."""

    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    test: NDArray[np.int64]


def split(traces: Traces, seed: int = 0) -> Split:
    """Divide each site's loads, and the unmonitored ones, 70/10/20.

    A load's part depends only on the seed, its label, its rank among the loads of that label and
    their number. So a defended copy splits as its original does, and adding or removing whole
    sites moves no load of another site.
    """
    salt = f"/{seed}" if seed else ""
    parts: tuple[list[int], list[int], list[int]] = ([], [], [])
    for label in np.unique(traces.label).tolist():
        loads = np.flatnonzero(traces.label == label)
        if len(loads) < FEWEST_LOADS:
            raise LabError(
                f"site {label} has {len(loads)} load(s), and training, validation and test need "
                "one each: collect more or remove the site"
            )
        # A hash, since NumPy does not promise the same shuffle in every release.
        keys = [
            hashlib.sha256(f"{label}/{rank}{salt}".encode()).hexdigest()
            for rank in range(len(loads))
        ]
        shuffled = loads[np.argsort(keys)].tolist()
        test = max(1, round(0.2 * len(loads)))
        held_out = test + max(1, round(0.1 * len(loads)))
        parts[0].extend(shuffled[held_out:])
        parts[1].extend(shuffled[test:held_out])
        parts[2].extend(shuffled[:test])
    return Split(*(np.array(sorted(part), dtype=np.int64) for part in parts))
