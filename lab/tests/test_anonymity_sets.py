"""Palette and Adaptive Tamaraw."""

import numpy as np
import pytest

from sadlab import _sim
from sadlab.defenses import tamaraw
from sadlab.defenses.adaptive_tamaraw import ADAPTIVE_TAMARAW, adaptive_tamaraw
from sadlab.defenses.adaptive_tamaraw_detector import Detector
from sadlab.defenses.adaptive_tamaraw_sets import diverse_sets, patterns
from sadlab.defenses.anonymity_sets import greedy_sets
from sadlab.defenses.palette import FREE_DUMMIES, PALETTE, PALETTE_ANY_SITE, SuperMatrix, palette
from sadlab.errors import LabError
from sadlab.overhead import overhead
from sadlab.simulator import Loads, observed
from sadlab.traces import DOWN, UNMONITORED, UP, Traces, offsets_of

# No sampling, no early sending, and a tail that outlasts the loads.
RIGID = {"up_share": 1, "down_share": 1, "up_early": 1, "down_early": 1, "tail_multiple": 100}


def downloads(sizes, labels, seconds=2.0):
    """A request, and from 0.5 s on a steady reply of so many cells."""
    return Traces(
        np.concatenate([[UP, *[DOWN] * size] for size in sizes]).astype(np.int8),
        np.concatenate([[0, *np.linspace(0.5, seconds, size)] for size in sizes], dtype=np.float32),
        offsets_of([size + 1 for size in sizes]),
        np.array(labels, np.int32),
    )


def fitted(learning, traces):
    return learning.fit(Loads.recorded(traces), np.random.default_rng(0))


def views(traces):
    spans = map(traces.span, range(len(traces)))
    return [(traces.time[span].tobytes(), traces.direction[span].tobytes()) for span in spans]


def under(traces, shrunk, refined, lookahead=1000, early=1, tail=1):
    """The bridge has these cells in each slot of a second, and the client one."""
    ones = np.ones(1, np.uint32)
    down = np.array(shrunk, np.uint32), np.array(refined, np.uint32), lookahead, early
    schedule = _sim.Schedule.palette((ones, ones, 0, 1), down, 1.0, tail, 1)
    seen = observed(Loads.recorded(traces).carry([schedule]), traces.label)
    return np.bincount(seen.time[seen.direction == DOWN].astype(int)).tolist()


@pytest.fixture(scope="module")
def sites():
    return downloads([100, 900, 110, 950, 120, 1000], range(6))


def test_sites_of_one_set_look_the_same_and_the_sets_differ(sites):
    seen = views(fitted(palette(set_size=3, **RIGID), sites)(sites, 0))
    assert len(set(seen[::2])) == len(set(seen[1::2])) == 1
    assert seen[0] != seen[1]


def test_a_site_that_it_does_not_know_takes_a_random_set(sites):
    told = fitted(palette(set_size=3, **RIGID), sites)
    blind = fitted(PALETTE_ANY_SITE.build(set_size=3, **RIGID), sites)
    both = set(views(told(sites, 0)))
    for defense, label in [(told, UNMONITORED), (told, 77), (blind, 0)]:
        assert set(views(defense(downloads([100] * 20, [label] * 20), 0))) == both


@pytest.mark.parametrize("rival", [PALETTE, ADAPTIVE_TAMARAW])
@pytest.mark.parametrize("setting", ["paper", "start", "least", "most"])
def test_every_cell_of_a_long_load_arrives(make_loads, rival, setting):
    knobs = {} if setting == "paper" else rival.knobs
    parameters = {name: getattr(knob, setting) for name, knob in knobs.items()}
    loads = make_loads(visits=3)
    both = Traces.concatenate([loads, downloads([3000], [0], seconds=200)])
    defended = fitted(rival.build(**parameters), loads)(both, 0)
    assert np.add.reduceat(defended.real, defended.offsets[:-1]).tolist() == both.lengths.tolist()


def test_padding_goes_on_past_the_matrix(loads):
    defended = fitted(palette(), loads)(downloads([300], [0], seconds=200), 0)
    assert (~defended.real[(defended.time > 160) & (defended.time < 170)]).any()


def test_what_comes_later_changes_nothing_before_it(loads):
    defense, whole = fitted(palette(set_size=2), loads), loads.select([0])
    early = whole.time < 1.5
    cut = Traces(whole.direction[early], whole.time[early], offsets_of([early.sum()]), whole.label)
    one, other = defense(whole, 3), defense(cut, 3)
    assert one.time[one.time < 1.5].tolist() == other.time[other.time < 1.5].tolist()
    assert views(one) != views(other)


def test_a_congested_side_sends_the_shrunk_row_or_its_least():
    burst = downloads([40], [0], seconds=0.5)
    # Three shrunk slots hold 30 cells.
    assert under(burst, [10], [5], lookahead=2) == [0, 10, 10, 5, 5, 5, 5, 5]
    assert under(burst, [10], [5], lookahead=2, early=25) == [0, 25, 5, 5, 5, 5]


def test_a_side_pauses_at_a_multiple_and_wakes_on_a_cell():
    apart = downloads([2], [0], seconds=9.5)
    assert under(apart, [3], [2], tail=4) == [0, 2, 2, 2, 0, 0, 0, 0, 0, 0, 2, 2]


@pytest.mark.parametrize("weight", [0.5, 20])
def test_shrinking_finds_the_least_of_the_papers_loss(weight):
    rng = np.random.default_rng(0)
    counts = (rng.integers(0, 90, (40, 2, 6)) * rng.integers(0, 2, (40, 2, 6))).astype(np.int32)

    def loss(matrix):
        spare = matrix * (counts > 0) - counts
        return (np.maximum(spare, FREE_DUMMIES) - weight * np.minimum(spare, 0)).sum(0)

    least = np.min([loss(cells) for cells in range(1, 91)], 0)
    assert loss(SuperMatrix.of(counts, weight).shrunk.astype(int)) == pytest.approx(least)


def test_sampling_keeps_its_share_and_leaves_no_slot_empty():
    matrix = SuperMatrix(np.full((2, 1000), 600, np.uint32), np.full((2, 1000), 0.001))
    refined = matrix.refined(1, 0.25, np.random.default_rng(0))
    assert refined.sum() == pytest.approx(0.25 * 600_000, rel=0.02)
    assert refined.min() > 0


def test_what_is_left_over_joins_the_nearest_set():
    places = np.array([0, 100, 1, 101, 2, 102, 3.0])
    rng = np.random.default_rng(0)
    sets = greedy_sets(7, lambda s: len(s) >= 3, lambda s: abs(places - places[s].mean()), rng)
    assert (sets == sets[0]).tolist() == (places < 50).tolist()


def test_palette_refuses_bad_input(sites):
    for bad in [{"set_size": 0}, {"down_share": 0}, {"slot_seconds": float("nan")}]:
        with pytest.raises(LabError, match="Palette's"):
            palette(**bad)
    with pytest.raises(LabError, match="known sites"):
        fitted(palette(), downloads([10], [UNMONITORED]))
    with pytest.raises(_sim.SimError, match="same slots"):
        under(sites.select([0]), [1, 1], [1])


def sent_up(traces, *schedule):
    seen = observed(
        Loads.recorded(traces).carry([_sim.Schedule.adaptive_tamaraw(*schedule)]), traces.label
    )
    return seen.time[seen.direction == UP].tolist(), int((seen.direction == DOWN).sum())


def test_a_switch_takes_hold_at_its_time_and_outlasts_a_stop():
    requests = Traces(
        np.ones(2, np.int8), np.array([0, 50], np.float32), offsets_of([2]), np.zeros(1, np.int32)
    )
    ups, downs = sent_up(requests, (1, 1), 6, 0.0, 1.0, (2.5, (2, 0.5)))
    assert (ups, downs) == ([0, 1, 2, 3, 50, 52], 12)


@pytest.mark.parametrize("cells,padded", [(5, 100), (250, 400), (700, 800), (900, 1600)])
def test_buckets_grow(cells, padded):
    burst = downloads([cells], [0], seconds=0.5)
    assert sent_up(burst, (0.1, 0.1), 100, 1.0, None, None)[1] == padded


@pytest.fixture(scope="module")
def light_and_heavy():
    """Even sites send 100 to 140 cells in 4 s, and odd ones ten times as many."""
    labels = np.tile(np.arange(6), 6)
    sizes = np.random.default_rng(0).integers(100, 140, len(labels)) * 10 ** (labels % 2)
    return downloads(sizes, labels, seconds=4)


TWO_SETS = {"set_size": 3, "most_patterns": 1, "bucket": 500, "latest_switch": 8, "time_price": 100}


@pytest.mark.parametrize("told_end", [False, True])
def test_each_set_switches_to_its_own_rates_and_hides_its_sites(light_and_heavy, told_end):
    defense = fitted(adaptive_tamaraw(**TWO_SETS, told_end=told_end), light_and_heavy)
    fresh = downloads([105, 135, 1050, 1100], [UNMONITORED] * 4, seconds=4)
    defended = defense(fresh, 0)
    light, also_light, heavy, also_heavy = views(defended)
    assert light == also_light != heavy == also_heavy
    assert (
        overhead(fresh, defended).time < overhead(fresh, tamaraw(multiple=500)(fresh, 0)).time / 2
    )


def test_the_papers_rule_saves_data_and_adds_no_time(light_and_heavy):
    parameters = TWO_SETS | {"time_price": None, "bucket": 10, "told_end": True}
    defense = fitted(adaptive_tamaraw(**parameters), light_and_heavy)
    adaptive = overhead(light_and_heavy, defense(light_and_heavy, 0))
    fixed = overhead(light_and_heavy, tamaraw(multiple=10)(light_and_heavy, 0))
    assert adaptive.bandwidth < fixed.bandwidth
    assert adaptive.time <= fixed.time


def test_a_load_that_turns_heavy_later_looks_light_until_then(light_and_heavy):
    defense = fitted(adaptive_tamaraw(**TWO_SETS), light_and_heavy)
    light = downloads([120], [0], seconds=4)
    direction, time = np.r_[light.direction, [DOWN] * 2000], np.r_[light.time, [4.5] * 2000]
    turning = Traces(direction, time.astype(np.float32), offsets_of([len(time)]), light.label + 1)
    one, other = defense(light, 0), defense(turning, 0)
    assert one.time[one.time < 4.5].tolist() == other.time[other.time < 4.5].tolist()
    assert other.lengths > one.lengths


def test_a_set_is_not_safe_before_its_loads_differ():
    labels = np.tile([0, 1], 10)
    both = Traces.concatenate([downloads([2], [label], 2.5 + 3 * label) for label in labels])
    plain = observed(Loads.recorded(both).carry(), both.label)
    detector = Detector(plain, labels, latest=8, confidence=0.9)
    # Before 2.5 s a forest can only name one set for every load.
    assert detector.safe_seconds.max() == 3


def test_a_sites_two_shapes_are_two_patterns():
    shape = np.tile([0, 1], 10)
    counts = np.random.default_rng(0).integers(0, 5, (20, 2, 4)) + 100 * shape[:, None, None]
    site = np.zeros(20, np.int64)
    found = patterns(counts, site, 6)
    assert (found != found[0]).tolist() == shape.tolist()
    assert not patterns(counts, site, 1).any()


def test_a_set_has_its_patterns_and_its_sites_and_shares_its_lengths():
    pattern = np.repeat(np.arange(24), 2)
    site, long = pattern // 4, pattern % 2
    buckets = np.repeat(5.0 + 20 * long[:, None], 3, 1)
    sets = diverse_sets(pattern, site, buckets, 4, 3, np.random.default_rng(0))
    assert sets.max() >= 3
    for one in np.unique(sets):
        assert len(set(pattern[sets == one])) >= 4
        assert len(set(site[sets == one])) >= 3
    assert len(set(long[sets == 0])) == 1


def test_adaptive_tamaraw_refuses_bad_input():
    for bad in [{"bucket": 0}, {"down_rate": 0}, {"confidence": 2}]:
        with pytest.raises(LabError, match="Adaptive Tamaraw's"):
            adaptive_tamaraw(**bad)
    with pytest.raises(_sim.SimError, match="growth"):
        adaptive_tamaraw(growth=-1)
    with pytest.raises(LabError, match="two loads"):
        fitted(adaptive_tamaraw(), downloads([10], [0]))
