import numpy as np
import pytest

from sadlab import _sim
from sadlab.defenses import BASELINES, buflo, constant_rate, dfd, front, regulator, tamaraw
from sadlab.defenses.regulator import HEAVY
from sadlab.overhead import overhead
from sadlab.simulator import observed, recordings
from sadlab.traces import DOWN, UP, TraceError, Traces, offsets_of

CIRCUIT_RTT = 0.4
DELAYING = ["buflo", "tamaraw", "tamaraw-idle", "regulator-light", "regulator-heavy"]


def loads(*traces, label=None):
    """Each trace is a list of (time, direction)."""
    time, direction = zip(*(cell for trace in traces for cell in trace), strict=True)
    return Traces(
        np.array(direction, np.int8),
        np.array(time, np.float32),
        offsets_of([len(trace) for trace in traces]),
        np.array(label or range(len(traces)), np.int32),
    )


@pytest.fixture(scope="module")
def pages():
    rng = np.random.default_rng(1)
    traces = [[(0, UP)], [(0, DOWN)], [(5, DOWN)] * 30]
    for cells in rng.integers(20, 600, 9):
        gaps = rng.choice([0, 0.002, 0.3, 4], cells, p=[0.6, 0.35, 0.045, 0.005])
        sides = rng.choice([UP, DOWN], cells, p=[0.15, 0.85])
        traces.append(list(zip(np.cumsum(gaps), sides, strict=True)))
    return loads(*traces, label=[index % 4 for index in range(len(traces))])


def real_times(traces, direction, index=0):
    one = traces.select([index])
    return one.time[one.real_mask() & (one.direction == direction)].astype(float)


def test_a_link_that_holds_nothing_adds_no_time(pages):
    carried = observed(_sim.carry(recordings(pages)), pages.label)
    assert carried.time == pytest.approx(pages.time, abs=1e-5)
    assert overhead(pages, carried).time == pytest.approx(0, abs=1e-6)


def test_a_held_request_delays_its_reply_and_what_follows():
    page = loads([(0, UP), (0.25, UP), (0.5, DOWN), (0.75, DOWN), (1, UP), (1.5, DOWN)])
    defended = tamaraw(up_interval=1, down_interval=0.001, multiple=1)(page, 0)
    assert real_times(defended, UP).tolist() == [0, 1, 2]
    # The first answers the first request, which was not held.
    assert real_times(defended, DOWN) == pytest.approx([0.5, 1.5, 2.5], abs=0.002)


@pytest.mark.parametrize(
    "make",
    [
        lambda: buflo(0),
        lambda: buflo(float("nan")),
        lambda: buflo(least_seconds=float("inf")),
        lambda: tamaraw(multiple=0),
        lambda: constant_rate(100, idle_seconds=-1),
        lambda: _sim.Schedule.regulator(*HEAVY._replace(decay=2)),
    ],
)
def test_senseless_parameters_are_refused(make):
    with pytest.raises(_sim.SimError, match="must be"):
        make()


def test_a_defense_that_would_never_end_is_stopped():
    endless = regulator(HEAVY._replace(surge_rate=1e300, decay=1, budget=0))
    with pytest.raises(TraceError, match=r"RegulaTor: load 0: it takes over \d+ slots"):
        endless(loads([(0, DOWN)] * 20 + [(5, DOWN)]), 0)


def test_regulator_draws_one_budget_for_each_load_in_turn():
    defended = regulator()(loads(*[[(0, DOWN)] * 20 + [(200, DOWN)]] * 3), 7)
    dummies = np.add.reduceat(
        ~defended.real & (defended.direction == DOWN), defended.offsets[:-1], dtype=int
    )
    assert (
        dummies.tolist() == (np.random.default_rng(7).random(3) * HEAVY.budget).astype(int).tolist()
    )


@pytest.mark.parametrize("name", DELAYING)
def test_no_cell_leaves_before_the_replay_allows(pages, name):
    defended = BASELINES[name](pages, 0)
    for index in range(len(pages)):
        page = pages.select([index])
        time, up = page.time.astype(float), page.direction == UP
        sent = np.empty(len(time))
        sent[up], sent[~up] = real_times(defended, UP, index), real_times(defended, DOWN, index)
        for cell in range(len(time)):
            causes = ~up if up[cell] else up & (time <= time[cell] - CIRCUIT_RTT)
            delay = (sent - time)[:cell][causes[:cell]]
            assert sent[cell] >= time[cell] + (delay[-1] if len(delay) else 0) - 1e-4


@pytest.mark.parametrize("name", BASELINES)
def test_every_real_cell_is_kept_and_the_seed_decides_the_rest(pages, name):
    defended = BASELINES[name](pages, 7)
    defended.check()
    assert overhead(pages, defended).bandwidth > 0
    assert np.array_equal(defended.label, pages.label)
    assert np.array_equal(defended.direction, BASELINES[name](pages, 7).direction)
    for index in range(len(pages)):
        one = defended.select([index])
        assert sorted(one.direction[one.real]) == sorted(pages.direction[pages.span(index)])


@pytest.mark.parametrize("name", ["dfd", "wtf-pad", "front"])
def test_padding_alone_leaves_real_cells_where_they_were(pages, name):
    defended = BASELINES[name](pages, 0)
    assert np.array_equal(defended.time[defended.real], pages.time)
    assert np.array_equal(defended.direction[defended.real], pages.direction)
    assert not np.array_equal(defended.direction, BASELINES[name](pages, 1).direction)


@pytest.mark.parametrize("name", BASELINES)
def test_a_set_without_times_works_or_is_refused_as_declared(pages, name):
    timeless = Traces(pages.direction, None, pages.offsets, pages.label)
    defense = BASELINES[name]
    assert defense.needs_time == (name not in ("dfd", "walkie-talkie"))
    if defense.needs_time:
        with pytest.raises(TraceError, match="needs cell times"):
            defense(timeless, 0)
    else:
        assert np.array_equal(defense(timeless, 0).direction, defense(pages, 0).direction)


def test_defended_sets_and_endless_loads_are_refused(pages):
    with pytest.raises(TraceError, match="holds dummies"):
        front()(front()(pages, 0), 0)
    with pytest.raises(TraceError, match="are the times in seconds"):
        tamaraw()(loads([(0, UP), (3e9, DOWN)]), 0)


def test_dfd_echoes_the_burst_that_ended():
    page = loads([(0, UP)] * 2 + [(1, DOWN)] * 4 + [(2, UP)])
    # Between 0.5 and 0.55 dummies per cell, and one more.
    assert dfd(0.05, 10)(page, 0).direction.tolist() == [1, 1, -1, 1, 1, -1, -1, -1, 1, -1, -1, -1]
    assert dfd(0.05, 10, up=False)(page, 0).real.tolist() == [True] * 7 + [False] * 3


def test_walkie_talkie_makes_partners_look_alike():
    def trace(*directions):
        return [(0, direction) for direction in directions]

    pages = loads(trace(1, 1, -1), trace(1, -1, -1, 1), trace(-1), trace(1), label=[3, 5, 8, 9])
    molded = BASELINES["walkie-talkie"](pages, 0)
    seen = [molded.direction[molded.span(index)].tolist() for index in range(4)]
    assert seen == [[1, 1, -1, -1, 1]] * 2 + [[1, -1]] * 2


def test_tamaraw_keeps_its_intervals_and_pads_to_a_multiple(pages):
    one = tamaraw()(pages, 0).select([5])
    for direction, interval in ((UP, 0.04), (DOWN, 0.012)):
        slots = one.time[one.direction == direction]
        assert len(slots) % 50 == 0
        assert np.allclose(np.diff(slots), interval, atol=1e-4)


def test_buflo_runs_for_its_least_time():
    assert buflo(least_seconds=10)(loads([(0, UP)]), 0).time[-1] == pytest.approx(10, abs=0.03)


def test_the_constant_rate_stops_when_idle_and_starts_again():
    time = constant_rate(100)(loads([(0, UP), (2, DOWN), (20, DOWN)]), 0).time
    (pause,) = np.flatnonzero(np.diff(time) > 0.1)
    assert 5 <= time[pause] <= 5.6
    assert time[pause + 1] == pytest.approx(20, abs=0.1)
    assert time[-1] >= 23


def test_regulator_surges_decays_and_caps_the_upstream_wait():
    page = loads([(0, DOWN)] * 900 + [(60, UP)])
    defended = regulator(HEAVY._replace(budget=0))(page, 0)
    downs = real_times(defended, DOWN)
    assert 1 / np.diff(downs)[[0, -1]] == pytest.approx([277, 277 * 0.94 ** downs[-1]], rel=0.01)
    assert np.count_nonzero(~defended.real & (defended.direction == UP)) == 1 + int(900 / 3.95)
    assert real_times(defended, UP)[0] == pytest.approx(60 + downs[-1] + 1.77, abs=1e-3)


def test_front_sends_half_its_most_dummies_on_average():
    pages = loads(*[[(0, UP), (0, DOWN), (200, DOWN)]] * 200)
    assert front(100)(pages, 0).lengths.mean() - 3 == pytest.approx(101, rel=0.1)
