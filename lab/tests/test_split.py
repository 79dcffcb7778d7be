import numpy as np
import pytest

from sadlab.errors import LabError
from sadlab.split import split


def test_parts_share_no_load_and_hold_every_site(make_loads):
    traces = make_loads(unmonitored=20)
    parts = split(traces)
    assert sorted(np.concatenate(parts)) == list(range(len(traces)))
    for part, each in zip(parts, (14, 2, 4), strict=True):
        assert np.unique(traces.label[part], return_counts=True)[1].tolist() == [each] * 5


def test_adding_unmonitored_loads_moves_no_monitored_load(make_loads):
    closed, mixed = make_loads(), make_loads(unmonitored=30)
    for before, after in zip(split(closed), split(mixed), strict=True):
        assert before.tolist() == after[after < len(closed)].tolist()


def test_a_site_with_too_few_loads_is_named(loads):
    with pytest.raises(LabError, match="site 3 has 2 load"):
        split(loads.select(np.arange(22)))
