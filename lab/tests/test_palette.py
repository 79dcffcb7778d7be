import numpy as np
import pytest

from sadlab import _sim
from sadlab.defenses.anonymity_sets import greedy_sets
from sadlab.defenses.palette import FREE_DUMMIES, PALETTE, PALETTE_ANY_SITE, SuperMatrix, palette
from sadlab.errors import LabError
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


@pytest.mark.parametrize("parameters", [{}, {k: v.start for k, v in PALETTE.knobs.items()}])
def test_every_cell_arrives_even_past_the_matrix(loads, parameters):
    both = Traces.concatenate([loads, downloads([3000], [0], seconds=200)])
    defended = fitted(PALETTE.build(**parameters), loads)(both, 0)
    assert np.add.reduceat(defended.real, defended.offsets[:-1]).tolist() == both.lengths.tolist()
    assert (~defended.real[defended.time > 160]).any()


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


def test_bad_input_is_refused(sites):
    for bad in [{"set_size": 0}, {"down_share": 0}, {"slot_seconds": float("nan")}]:
        with pytest.raises(LabError, match="Palette's"):
            palette(**bad)
    with pytest.raises(LabError, match="known sites"):
        fitted(palette(), downloads([10], [UNMONITORED]))
    with pytest.raises(_sim.SimError, match="same slots"):
        under(sites.select([0]), [1, 1], [1])
