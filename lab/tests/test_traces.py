import io
import zipfile

import numpy as np
import pytest

from sadlab.overhead import Overhead, overhead
from sadlab.traces import TraceError, Traces

ARRAYS = {
    "direction": np.array([1, -1, -1, 1, -1], np.int8),
    "time": np.array([0, 1, 2, 0, 2], np.float32),
    "offsets": np.array([0, 3, 5]),
    "label": np.array([4, -1], np.int32),
}


def test_a_saved_set_loads_again(tmp_path):
    Traces(**ARRAYS, real=ARRAYS["direction"] > 0).save(tmp_path / "set.npz")
    loaded = Traces.load(tmp_path / "set.npz")
    assert all(np.array_equal(getattr(loaded, name), array) for name, array in ARRAYS.items())
    assert loaded.real.tolist() == [True, False, False, True, False]
    assert [path.name for path in tmp_path.iterdir()] == ["set.npz"]


def test_selecting_and_joining_keep_each_load_whole():
    traces = Traces(**ARRAYS)
    joined = Traces.concatenate([traces.select([1, 1]), traces.select([]), traces.select([0])])
    assert joined.label.tolist() == [-1, -1, 4]
    assert joined.lengths.tolist() == [2, 2, 3]
    assert joined.time.tolist() == [0, 2, 0, 2, 0, 1, 2]
    assert traces.select(traces.label >= 0).direction.tolist() == [1, -1, -1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"direction": [1, -1, -1, 1, 0]}, "trace 1, cell 1: its direction"),
        ({"direction": [257, -1, -1, 1, 1]}, "do not fit int8"),
        ({"time": [0, 2, 1, 0, 2]}, "trace 0, cell 2: its time is earlier"),
        ({"time": [0, 1, 2, np.nan, 2]}, "trace 1, cell 0: its time is not a finite"),
        ({"time": [0, 1]}, "`time` has shape"),
        ({"offsets": [0, 3, 4]}, "must run from 0"),
        ({"offsets": [0, 5, 5]}, "trace 1 has no cells"),
        ({"label": [0, -2]}, "label -2"),
        ({"label": np.array([0, 1], object)}, "not numbers"),
        ({"format": 2}, "later release"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, change, message):
    np.savez(tmp_path / "set.npz", **ARRAYS | change)
    with pytest.raises(TraceError, match=rf"set\.npz.*{message}"):
        Traces.load(tmp_path / "set.npz")


@pytest.mark.parametrize("values", [10**12, 10**9])
def test_a_claimed_size_is_not_believed(tmp_path, values):
    header = io.BytesIO()
    claim = {"descr": "|i1", "fortran_order": False, "shape": (values,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "set.npz", "w") as archive:
        archive.writestr("direction.npy", header.getvalue())
    with pytest.raises(TraceError, match="shorter than"):
        Traces.load(tmp_path / "set.npz")


def test_a_file_over_the_limit_is_not_loaded_whole(tmp_path, monkeypatch):
    np.savez(tmp_path / "set.npz", **ARRAYS)
    monkeypatch.setattr("sadlab.archive.MAX_CELLS", len(ARRAYS["direction"]) - 1)
    with pytest.raises(TraceError, match=r"`direction`.*the limit is"):
        Traces.load(tmp_path / "set.npz")


def test_overhead_counts_the_tail_as_bandwidth_but_not_as_time():
    defended = Traces(
        direction=np.array([1, -1, -1, 1, 1, -1, -1], np.int8),
        time=np.array([0, 1, 3, 9, 0, 1, 3], np.float32),
        offsets=np.array([0, 4, 7]),
        label=ARRAYS["label"],
        real=np.array([1, 1, 1, 0, 1, 0, 1], bool),
    )
    assert overhead(Traces(**ARRAYS), defended) == Overhead(pytest.approx(0.4), 0.5)
    with pytest.raises(ValueError, match="real cells"):
        overhead(Traces(**ARRAYS), defended.select([0, 0]))
