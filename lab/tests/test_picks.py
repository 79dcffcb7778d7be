import numpy as np
import pytest

from sadlab.arena import Arena
from sadlab.attacks.base import Budget
from sadlab.cli import main
from sadlab.engine import Engine
from sadlab.picks.attacks import PICKS, HeldOut, PicksAttacker
from sadlab.picks.measures import summary
from sadlab.picks.recorded import read_picks, simulate_picks
from sadlab.picks.symbols import CLIENT_LONE, CLIENT_START, STOP, Picks, read_picks_file
from sadlab.picks.table import PathTable
from sadlab.report.paced import page_began
from sadlab.report.reshaping import Load, following, traces_of
from sadlab.traces import DOWN, UP

RATES = np.float32([[100 * (code + 1), 10] for code in range(9)] + [[0, 0]] * 5)


def picks(*codes, last_gap=1.0):
    time = np.arange(len(codes), dtype=np.float32)
    time[-1] += last_gap - 1
    return Picks(np.array(codes), time, RATES)


def flow(way, rate, seconds):
    direction = np.full(int(rate * seconds), way, np.int8)
    direction[31::31] *= -1
    return Load(direction, np.linspace(0, seconds, len(direction), dtype=np.float32), 0)


def test_a_table_answers_for_the_longest_seen_prefix():
    visits = [(picks(1, 2), 0)] * 3 + [(picks(1, 2, 3), 1), *[(picks(4, 5), 2)] * 5]
    asked = [picks(1, 2), picks(1, 2, 3), picks(1, 2, 3, 4), picks(1, 7), picks(8)]
    scores = PathTable(visits, 3).read(asked)
    assert scores.argmax(1).tolist() == [0, 1, 1, 0, 2]
    assert scores[3] == pytest.approx([0.75, 0.25, 0], abs=0.01)


def test_a_table_tells_restart_times_apart_as_finely_as_it_has_seen():
    def restart(gap):
        return picks(CLIENT_START, STOP, CLIENT_START, last_gap=gap)

    visits = [(restart(gap), site) for site, gap in enumerate([0.11, 0.21, 2.5, 6.5])]
    scores = PathTable(visits, 4).read([restart(gap) for gap in (0.12, 0.22, 2.9, 4.1)])
    assert scores.argmax(1).tolist() == [0, 1, 2, 3]


def test_a_leak_has_its_worked_values():
    visits = [(picks(site // 2), site) for site in range(4)] * 10
    assert PathTable(visits, 5).leak() == pytest.approx((2, 0.5, 1.0))
    assert PathTable([(picks(0), site) for site in range(4)], 5).leak() == (1, 0.25, 0)


def test_the_readers_learn_what_a_table_of_rare_paths_cannot():
    rng, sites = np.random.default_rng(0), np.int32([0, 1])

    def visits(count):
        labels = np.tile(sites, count)
        return HeldOut([picks(*rng.integers(2, 9, 8), site) for site in labels], labels)

    table = PathTable(zip(*visits(100), strict=True), 3)
    attacker = PicksAttacker(table, sites, visits(20), visits(50))
    assert attacker.run("table", 3).accuracy < 0.7
    assert attacker.run(PICKS, 3).accuracy > 0.95


def test_a_picks_file_without_rates_still_opens(tmp_path):
    symbol = np.int16([CLIENT_START, 3, 36, STOP, CLIENT_LONE])
    time = np.arange(5, dtype=np.float32)
    np.savez(tmp_path / "old.npz", symbol=symbol, time=time, offsets=[0, 4, 5], label=[0, 1])
    episode, lone = read_picks_file(tmp_path / "old.npz")
    assert episode.code.tolist() == symbol[:4].tolist()
    assert np.isfinite([summary(episode), summary(lone)]).all()


@pytest.mark.usefixtures("needs_engine")
class TestOnRecordedTraces:
    def test_the_picks_attacker_tells_a_page_from_a_long_download(self, tmp_path):
        shapes = [flow(DOWN, 50, 2), flow(DOWN, 100, 40)]
        traces = traces_of([load._replace(label=site) for site, load in enumerate(shapes)] * 20)
        result = read_picks(Arena(traces, Engine(), tmp_path), Budget(epochs=3, copies=1))
        assert result.accuracy == 1

    def test_the_picks_give_the_frames(self, make_loads):
        defended, loads = simulate_picks(Engine(), make_loads(sites=3, visits=1), 0)
        for index, load in enumerate(loads):
            assert STOP in load.code
            direction = defended.direction[defended.span(index)]
            frames = [np.sum(direction == way) for way in (DOWN, UP)]
            assert load.totals()[-1] == pytest.approx(frames, rel=0.05)

    def test_a_following_page_is_found_on_the_defended_clock(self):
        load = following(flow(DOWN, 2000, 1), flow(UP, 10, 1), np.random.default_rng(0))
        defended = Engine()(traces_of([load]), 0)
        last_ten = defended.time[defended.real & (defended.direction == UP)][-10:]
        assert page_began(load, defended, 0) == last_ten[0] >= load.start

    def test_the_levels_and_the_other_loads_are_reported(self, tmp_path, make_loads):
        make_loads(sites=3, visits=5).save(tmp_path / "loads.npz")
        flags = [f"--cache={tmp_path / 'cache'}", f"--out={tmp_path}", "--preset=tiny"]
        assert main(["report-paced", str(tmp_path / "loads.npz"), *flags]) == 0
        report = (tmp_path / "paced.md").read_text()
        for row in ("| light |", "| strong |", "| Heavy | +", "| Overlapping another | +"):
            assert row in report
