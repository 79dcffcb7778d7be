import numpy as np
import pytest
import torch

from sadlab.engine import find_binary
from sadlab.errors import LabError
from sadlab.traces import UNMONITORED, Traces, offsets_of

# The tests' networks are tiny, and on a busy machine threads only wait for each other.
torch.set_num_threads(1)


def made_up_loads(sites=4, visits=20, unmonitored=0, seed=0):
    """Each site is a series of requests and replies, whose sizes and gaps vary a little."""
    random = np.random.default_rng(seed)
    labels = [*np.repeat(3 * np.arange(sites), visits), *[UNMONITORED] * unmonitored]
    directions, times = [], []
    for load, label in enumerate(labels):
        page = np.random.default_rng(1000 + load if label == UNMONITORED else label)
        requests = page.integers(4, 12)
        bursts = np.column_stack([page.integers(1, 6, requests), page.integers(5, 70, requests)])
        bursts = (bursts * random.uniform(0.95, 1.05, bursts.shape)).round().astype(int).ravel()
        gaps = page.uniform(0.1, 0.6, len(bursts)) * random.uniform(0.9, 1.1, len(bursts))
        directions.append(np.repeat(np.tile([1, -1], requests), bursts))
        times.append(np.repeat(np.cumsum(gaps) - gaps[0], bursts))
    return Traces(
        np.concatenate(directions).astype(np.int8),
        np.concatenate(times).astype(np.float32),
        offsets_of([len(direction) for direction in directions]),
        np.array(labels, np.int32),
    )


@pytest.fixture
def make_loads():
    return made_up_loads


@pytest.fixture
def loads():
    return made_up_loads()


@pytest.fixture
def needs_engine():
    try:
        find_binary()
    except LabError as error:
        pytest.skip(str(error))
