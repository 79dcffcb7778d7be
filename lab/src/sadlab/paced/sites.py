"""Which sites a `paced` model may learn from."""

import numpy as np
from numpy.typing import NDArray

from sadlab.errors import LabError
from sadlab.paced.loads import Load, loads_of
from sadlab.split import split
from sadlab.traces import UNMONITORED, Traces

FEWEST_SITES = 3


def unseen_sites(traces: Traces) -> NDArray[np.int32]:
    """Every fifth site by the size of its training loads, so that they resemble the rest."""
    training = split(traces).train
    labels, lengths = traces.label[training], traces.lengths[training]
    sites = np.unique(labels[labels != UNMONITORED])
    if len(sites) < FEWEST_SITES:
        raise LabError(f"the paced profile needs {FEWEST_SITES} monitored sites or more")
    by_size = sites[np.argsort([lengths[labels == site].mean() for site in sites], kind="stable")]
    return np.sort(by_size[2::5])


def training_pages(traces: Traces) -> list[Load]:
    training = split(traces).train
    left_out = np.append(unseen_sites(traces), UNMONITORED)
    return loads_of(traces.select(training[~np.isin(traces.label[training], left_out)]))
