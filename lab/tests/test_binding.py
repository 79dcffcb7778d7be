import json
import subprocess

import numpy as np
import pytest

from sadlab import _sim
from sadlab._sim import Links, Load, Menu, NetworkPath, Pages, Runs, SimError, Spreads
from sadlab.engine import find_binary
from sadlab.traces import Traces
from sadlab.visits.visiting import Costs


def constant(memory=1, **changes):
    segment = {"name": "a", "down": 600, "up": 100, "ms": 500, "choices": ["a", "stop"]}
    return Menu(json.dumps({"segments": [segment | changes], "memory": memory}))


CONSTANT = constant()
PAGES = Pages.generate(3)
USES = {
    "pages": Runs.visits(PAGES, 0),
    "following": Runs.visits(PAGES, 0, company="following"),
    "overlapping": Runs.visits(PAGES, 0, company="overlapping"),
    **{kind: Runs.transfers(kind, 300_000, 0) for kind in ("download", "upload")},
    **{kind: Runs.lasting(kind, 12, 0) for kind in ("video", "poll", "chat", "idle")},
}


def recorded(direction=(1, -1, -1), time=(0, 0.5, 0.5), **others):
    return Load.recorded(np.int8(direction), np.float32(time), **others)


def opened(loads, path=None, **others):
    return Links(loads, [path or NetworkPath()] * len(loads), [CONSTANT] * len(loads), 0, **others)


def played(links):
    """Stops after a second of silence, and counts its questions in its memory."""
    while len(inputs := links.questions()[1]):
        assert inputs[:, -1].tolist() == inputs[:, 0].tolist()
        stop = np.where(inputs[:, 4] > 1, 50, -50)
        links.answer(np.stack([0 * stop, stop, inputs[:, -1] + 1], 1, dtype=np.float32))
    return links


@pytest.mark.parametrize("use", USES)
def test_an_outcome_without_frames_has_the_same_costs_and_symbols(use):
    loads = [USES[use].load(run) for run in range(3)]
    whole, bare = (played(opened(loads, frames=each)).finish() for each in (True, False))
    parts = zip(whole.costs() + whole.symbols(), bare.costs() + bare.symbols(), strict=True)
    assert all(np.array_equal(*pair) for pair in parts)
    assert len(bare.frames()[0]) == 0
    assert 536 < whole.costs()[0].sum() / len(whole.frames()[0]) <= _sim.FRAME_LEN


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "schedule",
    [
        _sim.Schedule.until_done(0.01, 0.002, 50, 0),
        _sim.Schedule.adaptive_tamaraw((0.01, 0.002), 50, 0, 1, None),
        _sim.Schedule.regulator(277, 0.94, 3.55, 100, 3.95, 1.77),
    ],
    ids=["told", "idle", "regulator"],
)
def test_a_baseline_carries_every_use_whole(use, schedule):
    loads, path = [USES[use].load(0)], NetworkPath(down_rate=4e6, up_rate=1e6)
    plain, held = _sim.carry(loads, path), _sim.carry(loads, path, [schedule])
    assert held.frames()[2].sum() == len(plain.frames()[0])
    data, time, _ = Costs(*plain.costs(), *held.costs()).price(slice(None))
    assert data > 0 and (time > 0 or use == "idle")


def test_a_slow_path_delays_a_download():
    def seconds(path):
        return played(opened([USES["download"].load(0)], path)).finish().costs()[1][0]

    usual = seconds(NetworkPath())
    assert seconds(NetworkPath(round_trip=0.5)) > usual + 1
    assert seconds(NetworkPath(down_rate=200_000)) > 300_000 * 8 / 200_000 > 2 * usual


def test_symbols_tell_when_each_episode_began():
    links = opened([recorded([1, 1, -1, -1, 1, 1], [0, 0, 1, 1, 20, 20])])
    codes, times, offsets = played(links).finish().symbols()
    assert offsets.tolist() == [0, len(codes)]
    assert times[codes == -2] == pytest.approx([0, 20], abs=0.3)


def test_visits_are_those_of_simulate(needs_engine, tmp_path):
    flags = ["--sites=3", "--visits=2", "--seed=4", "--circuit-rate=500,0.3", "--link-rate=2Mbit"]
    command = [find_binary(), "simulate", "generated", "--undefended=plain.npz", "--json", *flags]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path))
    runs = Runs.visits(PAGES, 4, Spreads(circuit_rate=(500, 0.3)))
    ours = _sim.carry([runs.load(run) for run in range(6)], NetworkPath(None, 2e6, 2e6))
    theirs = Traces.load(tmp_path / "plain.npz")
    assert np.array_equal(ours.frames()[1], theirs.time)
    assert [runs.label(run) for run in range(6)] == theirs.label.tolist()
    assert ours.costs()[1].sum() == pytest.approx(report["undefended"]["seconds"])


def arrays(offsets):
    return np.zeros(3, np.float32), np.ones(3, bool), np.int64(offsets)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: recorded([], []), "needs cells"),
        (lambda: recorded(time=[0]), "a time for each"),
        (lambda: recorded([1, 0, 1]), "neither"),
        (lambda: recorded(time=[0, 2, 1]), "never fall"),
        (lambda: recorded(time=[0, np.nan, 1]), "never fall"),
        (lambda: recorded(time=[0, 1, np.inf]), "length must be"),
        (lambda: Load.recorded(np.int8([1, 1]), np.zeros(2, "u1,f4")["f1"]), "not aligned"),
        (lambda: recorded(circuit_rtt=-1), "circuit_rtt must be"),
        (lambda: NetworkPath(np.nan), "round trip must be"),
        (lambda: NetworkPath(up_rate=1), "bit/s or more"),
        (lambda: Pages.generate(0), "at least one"),
        (lambda: Pages.generate(10**9), "at most"),
        (lambda: Pages.read([]), "at least one"),
        (lambda: Pages.read(["absent.har"]), "absent.har"),
        (lambda: PAGES.choose(4), "hold 3 sites"),
        (lambda: PAGES.choose(0), "at least one"),
        (lambda: Spreads(circuit_rate=(0, 0)), "circuit-rate needs"),
        (lambda: Spreads(weather=(1, 0)), "no spread is called weather"),
        (lambda: Runs.visits(PAGES, 0, company="crowd"), "company is"),
        (lambda: Runs.transfers("download", 10**15, 0), "at most 10 GB"),
        (lambda: Runs.lasting("chat", np.inf, 0), "length must be"),
        (lambda: PAGES.without(PAGES.sites), "at least one"),
        (lambda: Menu("{}"), "segments"),
        (lambda: constant(down=0), "rates of"),
        (lambda: constant(choices=["b"]), "no segment is called"),
        (lambda: Links([recorded()], [], [CONSTANT], 0), "0 paths"),
        (lambda: Links([recorded()], [NetworkPath()], [], 0), "0 menus"),
        (
            lambda: Links([recorded()] * 2, [NetworkPath()] * 2, [CONSTANT, constant(0)], 0),
            "one model",
        ),
        (lambda: opened([recorded()]).answer(np.zeros((2, 3), np.float32)), r"shape \[1, 3\]"),
        (lambda: opened([recorded()]).finish(), "await an answer"),
        (lambda: _sim.carry([recorded()], schedules=[]), "0 schedules"),
        (lambda: _sim.trace_overhead(arrays([0, 3]), arrays([0, 4])), "offsets must"),
        (lambda: _sim.trace_overhead(arrays([0, 0]), arrays([0, 3])), "offsets must"),
        (lambda: _sim.paper_segments([recorded()], [0], 0), "segment sizes"),
    ],
)
def test_bad_input_is_refused_with_its_cause(misuse, cause):
    with pytest.raises(SimError, match=cause):
        misuse()


def test_links_are_of_no_use_after_an_answer_that_is_no_number():
    links = opened([recorded()])
    with pytest.raises(SimError, match="load 0"):
        links.answer(np.full((1, 3), np.nan, np.float32))
    with pytest.raises(SimError, match="finished or failed"):
        links.questions()


def test_a_model_that_never_stops_is_stopped():
    links = opened([recorded()])
    while len(links.questions()[0]):
        links.answer(np.float32([[99, -99, 0]]))
    codes, times, _ = links.finish().symbols()
    assert codes[-1] == -1 and 30 < times[-1] < 32
