import subprocess

import numpy as np
import pytest

from sadlab.engine import Engine, find_binary
from sadlab.overhead import overhead
from sadlab.traces import Traces

pytestmark = pytest.mark.usefixtures("needs_engine")


@pytest.fixture
def arrays(make_loads):
    loads = make_loads(sites=2, visits=2)
    return {name: getattr(loads, name) for name in ("direction", "time", "offsets", "label")}


def simulate(folder, *flags, output="out.npz"):
    command = [find_binary(), "simulate", "in.npz", output, *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def defended(folder, *flags):
    done = simulate(folder, *flags)
    assert done.returncode == 0, done.stderr
    return (folder / "out.npz").read_bytes()


def test_the_default_is_standard_paced_and_the_seed_decides(tmp_path, arrays):
    np.savez(tmp_path / "in.npz", **arrays)
    default = defended(tmp_path)
    assert default == defended(tmp_path, "--profile=paced", "--level=standard", "--seed=0")
    assert default != defended(tmp_path, "--seed=1")


def test_compression_and_wider_types_change_nothing(tmp_path, arrays):
    np.savez(tmp_path / "in.npz", **arrays)
    clean = defended(tmp_path)
    np.savez_compressed(tmp_path / "in.npz", **{k: v.astype(">f8") for k, v in arrays.items()})
    assert defended(tmp_path) == clean


def test_paper_holds_nothing_and_pads_at_its_rate(make_loads):
    loads = make_loads(sites=3, visits=3)
    cost = overhead(loads, Engine("paper", injection_rate=0.3)(loads, 0))
    assert cost.time == pytest.approx(0, abs=1e-5)
    assert cost.bandwidth == pytest.approx(0.3, abs=0.04)


def test_loads_keep_their_order_labels_and_clock(tmp_path, arrays):
    np.savez(tmp_path / "in.npz", **{**arrays, "time": arrays["time"] + 100})
    defended(tmp_path)
    output = Traces.load(tmp_path / "out.npz")
    assert output.label.tolist() == arrays["label"].tolist()
    assert output.time[output.offsets[:-1]] == pytest.approx(100, abs=0.01)
    real = np.add.reduceat(output.real.astype(int), output.offsets[:-1])
    assert real.tolist() == np.diff(arrays["offsets"]).tolist()


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("time", lambda time: time[::-1], "time runs backwards in trace 0"),
        ("time", lambda time: time * np.nan, "value 0 is NaN"),
        ("time", lambda time: time[1:], "differ in length"),
        ("direction", lambda direction: direction * 2, "expected +1 or -1"),
        ("offsets", lambda offsets: offsets + 1, "must rise from 0"),
        ("label", lambda label: label.astype(object), "array `label`"),
    ],
)
def test_a_bad_file_names_its_cause_and_keeps_the_old_output(tmp_path, arrays, name, change, cause):
    np.savez(tmp_path / "in.npz", **{**arrays, name: change(arrays[name])})
    (tmp_path / "out.npz").write_text("earlier")
    done = simulate(tmp_path)
    assert done.returncode != 0
    assert cause in done.stderr
    assert (tmp_path / "out.npz").read_text() == "earlier"


def test_the_input_is_never_overwritten(tmp_path, arrays):
    np.savez(tmp_path / "in.npz", **arrays)
    assert "a file of their own" in simulate(tmp_path, output="./in.npz").stderr
