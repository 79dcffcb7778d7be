"""CS-BuFLO and the live RegulaTor, which are not told where a load ends."""

import numpy as np
import pytest
from test_baselines import loads, real_times

from sadlab import _sim
from sadlab.defenses.cs_buflo import CS_BUFLO, Padding, Termination, cs_buflo
from sadlab.defenses.regulator import HEAVY, REGULATOR, live_regulator, regulator
from sadlab.errors import LabError
from sadlab.simulator import Loads, observed
from sadlab.traces import DOWN, UP

RIVALS = pytest.mark.parametrize("rival", [CS_BUFLO, REGULATOR], ids=lambda rival: rival.title)
PAGE = [(0, UP)] * 5 + [(0.5, DOWN)] * 300


def visits(**path):
    runs = _sim.Runs.visits(_sim.Pages.generate(2), 0)
    return Loads(
        [runs.load(0), runs.load(1)], np.arange(2, dtype=np.int32), _sim.NetworkPath(**path)
    )


def times(traces, direction):
    return traces.time[traces.direction == direction].astype(float)


@RIVALS
def test_visits_arrive_whole_and_the_seed_decides_the_rest(rival):
    defense = rival.build(**{name: knob.start for name, knob in rival.knobs.items()})
    pages = visits()
    first, again, other = (
        defense.carry(pages, np.random.default_rng(seed)).frames() for seed in (0, 0, 1)
    )
    assert first[2].sum() == len(pages.carry().frames()[0]) < len(first[2])
    assert np.array_equal(first[1], again[1]) and not np.array_equal(first[1], other[1])


@RIVALS
def test_it_stops_without_knowing_whether_more_will_come(rival):
    alone = rival.build()(loads(PAGE), 0)
    followed = rival.build()(loads([*PAGE, (100, UP)]), 0)
    assert real_times(alone, DOWN)[-1] + 1.9 < alone.time[-1] < 50
    assert np.array_equal(followed.time[followed.time < 100], alone.time)
    assert times(followed, DOWN)[-1] > 101


def test_until_the_load_ends_the_live_regulator_is_the_told_one():
    page = loads(PAGE + [(3, UP)] + [(4, DOWN)] * 2000)
    told, live = regulator(HEAVY._replace(budget=0))(page, 0), live_regulator(budget=0)(page, 0)
    assert np.array_equal(live.time[: len(told.time)], told.time)


def test_the_live_regulator_warms_up_as_set_and_draws_each_budget_anew():
    defense = live_regulator(budget=300, warm_up_cells=50, warm_up_down_interval=0.01)
    assert np.diff(times(defense(loads([(0, DOWN)] * 50), 0), DOWN)) == pytest.approx(0.01, 0.01)
    defended = defense(loads([(100 * k, DOWN) for k in range(20) for _ in range(60)]), 0)
    dummies = np.bincount((times(defended, DOWN) // 100).astype(int)) - 60
    assert dummies.min() < 75 and 225 < dummies.max() < 300


def test_cs_buflo_jitters_and_adapts_only_at_powers_of_two():
    def gaps(page):
        defense = cs_buflo(down_interval=0.01, speed_up=1, slow_down=8)
        return np.diff(times(defense(loads(page), 0), DOWN))

    sparse = gaps([(0.1 * cell, DOWN) for cell in range(600)])
    assert sparse[:31].max() < 0.02 < sparse[31:36].max()
    assert np.quantile(sparse[31:], [0.25, 0.5, 1]) == pytest.approx([0.04, 0.08, 0.16], abs=0.01)
    assert gaps([(0, DOWN)] * 1000).mean() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize(("padding", "cells"), [(Padding.TOTAL, 1024), (Padding.PAYLOAD, 768)])
def test_cs_buflo_pads_to_its_boundary(padding, cells):
    # 200 real cells and the quiet time take about 600 slots.
    defense = cs_buflo(0.01, 0.01, 1, 1, 4, down_padding=padding, termination=Termination.LATE)
    assert len(times(defense(loads([(0, DOWN)] * 200), 0), DOWN)) == cells


def test_cs_buflo_terminates_early_when_the_client_is_done():
    defended = cs_buflo(0.01, 0.01, 1, 1, 4)(loads([(0, DOWN)] * 200), 0)
    assert times(defended, DOWN)[-1] == pytest.approx(times(defended, UP)[-1] + 0.05, abs=0.03)


def test_cs_buflo_sends_no_faster_than_a_slow_link():
    def last_dummy(interval):
        outcomes = cs_buflo(0.01, interval).carry(slow, np.random.default_rng(0))
        return observed(outcomes, slow.labels).time[-1]

    recorded = Loads.recorded(loads(PAGE))
    slow = Loads(recorded.each, recorded.labels, _sim.NetworkPath(down_rate=1e6))
    assert last_dummy(0.0001) == pytest.approx(last_dummy(0.002), abs=1.5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: cs_buflo(up_interval=0),
        lambda: cs_buflo(down_interval=float("nan")),
        lambda: cs_buflo(speed_up=0),
        lambda: cs_buflo(quiet_seconds=-1),
        lambda: live_regulator(warm_up_up_interval=0),
        lambda: live_regulator(idle_seconds=float("inf")),
    ],
)
def test_senseless_parameters_are_refused(make):
    with pytest.raises(LabError, match="must be"):
        make()(loads(PAGE), 0)
