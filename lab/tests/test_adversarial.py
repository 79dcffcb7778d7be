from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from conftest import made_up_loads

from sadlab import _sim
from sadlab.defenses.bursts import Bursts, mold
from sadlab.defenses.detector import Detector
from sadlab.defenses.mockingbird import MOCKINGBIRD, Walk
from sadlab.defenses.wf_gan import WF_GAN, Generator
from sadlab.errors import LabError
from sadlab.overhead import overhead
from sadlab.simulator import Loads, observed
from sadlab.traces import DOWN, UNMONITORED, UP, TraceError, Traces, offsets_of

RIVALS = pytest.mark.parametrize("rival", [MOCKINGBIRD, WF_GAN], ids=lambda rival: rival.title)
rng = np.random.default_rng


@pytest.fixture(scope="module")
def detector():
    return Detector.fit("test", Loads.recorded(made_up_loads(sites=8)), rng(0), steps=80)


@pytest.fixture(scope="module")
def fresh():
    return made_up_loads(sites=8, visits=5, seed=1)


@pytest.fixture
def brief_training(monkeypatch):
    for kind in (Detector, Generator):
        monkeypatch.setattr(kind, "fit", partial(kind.fit, steps=5))


def accuracy(detector, traces):
    return np.mean(detector.sites[detector.beliefs(Bursts.of(traces)).argmax(1)] == traces.label)


def of_directions(*loads):
    direction = np.concatenate(loads).astype(np.int8)
    time = np.concatenate([6.0 * np.arange(len(load)) for load in loads]).astype(np.float32)
    offsets = offsets_of([len(load) for load in loads])
    return Traces(direction, time, offsets, np.full(len(loads), UNMONITORED, np.int32))


def test_dummies_fill_the_gap_after_their_burst():
    traces = of_directions([UP, DOWN, DOWN, UP], [DOWN])
    assert Bursts.of(traces).sizes.tolist() == [1, 2, 1, 0, 0, 1]
    molded = mold("test", traces, Bursts.joined([np.array([3, 3, 2, 0]), np.array([1, 1])]))
    assert molded.direction.tolist() == [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]
    assert molded.real.tolist() == [1, 0, 0, 1, 1, 0, 1, 0, 0, 1]
    assert molded.time.tolist() == [0, 2, 4, 6, 12, 15, 18, 18, 0, 0]
    assert molded.offsets.tolist() == [0, 8, 10]


def test_a_load_too_long_for_a_file_is_refused():
    with pytest.raises(TraceError, match="test makes trace 0 over 20,000,000 cells"):
        mold("test", of_directions([UP]), Bursts.joined([np.array([1, 1e30])]))


def test_mockingbird_fools_its_detector_and_reach_sets_the_cost(detector, fresh):
    near, far = (Walk(detector, reach, 5, 500, 10, 0.01)(fresh, rng(0)) for reach in (1.5, 4))
    assert accuracy(detector, fresh) > 0.9
    assert accuracy(detector, far) < 0.3
    assert 0 < 2 * overhead(fresh, near).bandwidth < overhead(fresh, far).bandwidth


def test_mockingbird_stops_once_its_detector_is_fooled(detector, fresh):
    content, never = (Walk(detector, 2, 5, 500, 10, bar)(fresh, rng(0)) for bar in (0.5, 1e-30))
    assert overhead(fresh, content).bandwidth < 0.9 * overhead(fresh, never).bandwidth


def test_wf_gan_learns_to_fool_its_detector_within_its_overhead(detector, fresh):
    before, after = (
        Generator.fit(detector, 1.0, 1.0, rng(0), steps)(fresh, rng(0)) for steps in (0, 80)
    )
    assert accuracy(detector, after) < accuracy(detector, before) - 0.4
    assert after.lengths == pytest.approx(2 * fresh.lengths, abs=10)


@RIVALS
def test_any_load_keeps_its_cells_times_and_bursts(rival, brief_training):
    runs = _sim.Runs.visits(_sim.Pages.generate(3), 0)
    labels = np.array([runs.label(run) for run in range(6)], np.int32)
    visits = Loads([runs.load(run) for run in range(6)], labels)
    defense = rival.build().fit(visits, rng(0))
    odd = of_directions([UP], [DOWN], [DOWN, UP, UP] * 9000)
    plain = Traces.concatenate([observed(visits.carry(), labels), odd])

    defended = defense(plain, 0)
    defended.check()
    assert np.array_equal(defended.direction[defended.real], plain.direction)
    assert np.array_equal(defended.time[defended.real], plain.time)
    assert np.array_equal(Bursts.of(defended).sizes > 0, Bursts.of(plain).sizes > 0)
    assert overhead(plain, defended).bandwidth > 0.01
    assert np.array_equal(defense(replace(plain, time=None), 0).direction, defended.direction)
    assert len(defense(plain.select([]), 0)) == 0


@RIVALS
def test_the_seeds_alone_decide(rival, brief_training, loads):
    state = torch.get_rng_state()
    first, second = (rival.build().fit(Loads.recorded(loads), rng(0)) for _ in range(2))
    assert torch.equal(torch.get_rng_state(), state)
    assert np.array_equal(first(loads, 1).direction, second(loads, 1).direction)
    assert not np.array_equal(first(loads, 1).direction, first(loads, 2).direction)


@RIVALS
def test_one_site_and_senseless_parameters_are_refused(rival, make_loads):
    with pytest.raises(TraceError, match="two sites or more"):
        rival.build().fit(Loads.recorded(make_loads(sites=1)), rng(0))
    for knob in rival.knobs:
        for value in (0, float("nan"), float("inf")):
            with pytest.raises(LabError, match="finite and above 0"):
                rival.build(**{knob: value})
