import json
import subprocess

import numpy as np
import pytest

from sadlab._sim import FRAME_LEN
from sadlab.engine import CHECKOUT, Engine, find_binary
from sadlab.overhead import overhead
from sadlab.picks.symbols import read_picks_file
from sadlab.traces import Traces

HARS = CHECKOUT / "crates/sad-sim/tests/pages"
pytestmark = pytest.mark.usefixtures("needs_engine")


@pytest.fixture
def arrays(make_loads):
    loads = make_loads(sites=2, visits=2)
    return {name: getattr(loads, name) for name in ("direction", "time", "offsets", "label")}


def on(source, folder, *flags):
    command = [find_binary(), "simulate", str(source), *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def simulate(folder, *flags, output="out.npz"):
    return on("in.npz", folder, output, *flags)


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
    # A first frame waits for the link's next beat.
    assert output.time[output.offsets[:-1]] == pytest.approx(100.05, abs=0.051)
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


@pytest.mark.parametrize("source", [HARS / "chromium.har", HARS / "firefox.har", "generated"])
def test_visits_give_files_that_the_lab_loads_and_costs_that_fit_them(tmp_path, source):
    sites = 2 if source == "generated" else 1
    outputs = ["out.npz", "--undefended=plain.npz", "--picks=picks.npz", "--json"]
    report = json.loads(on(source, tmp_path, *outputs, f"--sites={sites}", "--visits=3").stdout)
    plain, ours = Traces.load(tmp_path / "plain.npz"), Traces.load(tmp_path / "out.npz")
    assert plain.label.tolist() == ours.label.tolist() == list(range(sites)) * 3
    assert report["runs"] == len(read_picks_file(tmp_path / "picks.npz")) == 3 * sites
    assert report["undefended"]["bytes"] == 520 * len(plain.direction)
    # The frames of one record share its header.
    assert 520 < report["defended"]["bytes"] / len(ours.direction) < FRAME_LEN
    seconds = report["defended"]["seconds"] / report["undefended"]["seconds"]
    assert report["time"] == pytest.approx(seconds - 1)
    assert plain.real.all() and not ours.real.all()
    assert len(set(plain.time[plain.offsets[1:] - 1].tolist())) == 3 * sites


@pytest.mark.parametrize(
    ("word", "flag", "down", "up"),
    [
        ("download", "--megabytes=1", (2000, 2100), (60, 80)),
        ("upload", "--megabytes=1", (60, 90), (2000, 2100)),
        ("video", "--seconds=8", (4000, 4100), (120, 150)),
        ("poll", "--seconds=30", (22, 22), (6, 6)),
        ("chat", "--seconds=30", (12, 40), (5, 33)),
        ("idle", "--seconds=30", (0, 15), (0, 15)),
    ],
)
def test_each_word_is_its_kind_of_use(tmp_path, word, flag, down, up):
    assert on(word, tmp_path, flag, "--undefended=plain.npz").stdout.startswith("1 run, ")
    plain = Traces.load(tmp_path / "plain.npz")
    assert plain.label.tolist() == [-1]
    assert down[0] <= np.sum(plain.direction < 0) <= down[1]
    assert up[0] <= np.sum(plain.direction > 0) <= up[1]


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("in.npz", ["--visits=2"], "recorded traces take none"),
        ("in.npz", ["--circuits-alike"], "recorded traces take none"),
        ("generated", ["--circuit-rtt=0.3"], "--circuit-rtt is for recorded traces"),
        ("generated", ["--megabytes=1"], "--megabytes is for download and upload"),
        ("generated", ["--circuit-rate=1,0"], "circuit-rate needs"),
        ("generated", ["--profile=paper", "--picks=p.npz"], "only the paced profile"),
        ("download", ["--sites=2"], "are for pages"),
        ("download", ["--seconds=2"], "--seconds is for"),
        ("dowload", [], "is no file"),
        (HARS / "firefox.har", ["--sites=9"], "this needs 9"),
    ],
)
def test_a_flag_that_does_not_fit_the_input_is_refused(tmp_path, arrays, source, flags, cause):
    np.savez(tmp_path / "in.npz", **arrays)
    done = on(source, tmp_path, "out.npz", *flags)
    assert done.returncode != 0
    assert cause in done.stderr
    assert not (tmp_path / "out.npz").exists()


def test_the_costs_of_traces_are_the_labs(tmp_path, make_loads):
    loads = make_loads(sites=2, visits=2)
    loads.save(tmp_path / "in.npz")
    report = json.loads(simulate(tmp_path, "--json").stdout)
    cost = overhead(loads, Traces.load(tmp_path / "out.npz"))
    assert report == pytest.approx({"traces": 4, "bandwidth": cost.bandwidth, "time": cost.time})
