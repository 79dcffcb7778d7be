from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from sadlab.arena import Arena, undefended
from sadlab.attacks import ATTACKS, channels, features, inputs, sdae
from sadlab.attacks.base import Budget
from sadlab.attacks.forest import Forest
from sadlab.attacks.groups import Counts
from sadlab.attacks.levels import levels
from sadlab.errors import LabError
from sadlab.learning import Learner, learn
from sadlab.traces import Traces, offsets_of
from sadlab.visits.arena import CHEAP

NETWORKS = ["df", "var-cnn", "awf", "tik-tok", "rf", "laserbeak", "sdae", "lstm"]


@pytest.mark.parametrize("name", ATTACKS)
def test_each_attack_tells_distinct_sites_apart(name, loads, tmp_path):
    result = Arena(loads, undefended, tmp_path).retrain(name, Budget(epochs=80))
    assert result.accuracy >= 0.85


@pytest.mark.parametrize("name", ATTACKS)
def test_without_times_an_attack_works_or_says_why_not(name, loads, tmp_path):
    arena = Arena(replace(loads, time=None), undefended, tmp_path)
    if name in ("tik-tok", "rf", "k-fp", "var-cnn-timed", "outline", "laserbeak"):
        with pytest.raises(LabError, match=f"{name} needs cell times"):
            arena.retrain(name)
    else:
        assert len(arena.retrain(name, Budget(epochs=1)).test.predictions) == 16


@pytest.mark.parametrize("name", NETWORKS)
def test_a_packed_trace_does_not_see_its_neighbours(name, loads):
    recipe = ATTACKS[name].recipes["slim"]
    network, series = recipe.build(5, 0), recipe.encode(loads)
    network(series.batch(np.arange(40)))
    network.eval()
    together = network(series.batch(np.arange(0, 80, 7)))
    alone = torch.cat([network(series.batch(np.array([row]))) for row in range(0, 80, 7)])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("size", ["slim", "published"])
@pytest.mark.parametrize("name", NETWORKS)
def test_cells_past_the_usual_input_length_are_seen(name, size):
    cells = 6500
    direction = np.full((2, cells), -1, np.int8)
    direction[1, 5700:6300:2] = 1
    time = np.tile(np.linspace(0, 100, cells, dtype=np.float32), 2)
    pair = Traces(direction.ravel(), time, offsets_of([cells] * 2), np.zeros(2, np.int32))
    recipe = ATTACKS[name].recipes[size]
    torch.manual_seed(0)
    with torch.no_grad():
        first, second = recipe.build(3, 0).eval()(recipe.encode(pair).batch(np.arange(2)))
    assert (first - second).abs().max() > 1e-6


def test_published_networks_have_the_published_shapes():
    def dense_inputs(name):
        network = ATTACKS[name].recipes["published"].build(95, 0)
        return next(m for m in network.modules() if isinstance(m, torch.nn.Linear)).in_features

    assert dense_inputs("df") == 256 * 20
    assert dense_inputs("awf") == 32 * 45
    planar = ATTACKS["rf"].recipes["published"].build(95, 0).planar
    assert planar(torch.zeros(1, 1, 2, 1800)).shape == (1, 64, 1, 296)


@pytest.mark.parametrize("name", ["laserbeak", "sdae", "lstm"])
def test_a_published_network_takes_a_step(name, loads):
    recipe = ATTACKS[name].recipes["published"]
    torch.manual_seed(0)
    network, batch = recipe.build(3, 0), recipe.encode(loads).batch(np.array([0, 30, 60]))
    before = [weights.clone() for weights in network.parameters()]

    def loss(batch):
        return torch.nn.functional.cross_entropy(network(batch), torch.arange(3))

    learn([batch], Learner(loss, recipe.optimizer(network.parameters())))
    for old, new in zip(before, network.parameters(), strict=True):
        assert new.grad is not None and new.isfinite().all()
        assert new.dim() == 1 or not torch.equal(old, new)


def test_laserbeaks_channels_have_their_worked_values():
    load = Traces(np.int8([1, -1, -1, 1]), np.float32([5, 6, 6, 9]), offsets_of([4]), np.int32([0]))
    wanted = [
        [0, -1, -1, 4],
        [-0.6, -0.2, -0.2, 1],
        [1, 0, -1, 0],
        [1, -2, -1, 4],
        np.log([10_001, 1 / 2, 1 / 10_001, 1.25]),
        [0, 2, 3, 1],
    ]
    np.testing.assert_allclose(channels.per_cell(load).values.T, wanted, atol=1e-5)


def test_groups_count_each_cell_once_and_only_in_its_own_trace():
    direction = np.int8([1, -1, -1, 1, 1, -1, -1])
    pair = Traces(direction, None, offsets_of([6, 1]), np.zeros(2, np.int32))
    counts = Counts(np.array([0, 1, 3]))(inputs.directions(pair).batch(np.arange(2)))
    assert counts.expm1().round().tolist() == [[[1, 0], [0, 2], [2, 1]], [[0, 1], [0, 0], [0, 0]]]


def test_pretraining_moves_each_autoencoder_and_not_the_classifier(loads):
    network = sdae.slim(5, 0)
    layers = [*(encoder[0] for encoder in network.encoders), network.last]
    before = [layer.weight.clone() for layer in layers]
    ATTACKS["sdae"].recipes["slim"].pretrain(network, inputs.directions(loads))
    kept = [torch.equal(layer.weight, old) for layer, old in zip(layers, before, strict=True)]
    assert kept == [False, False, False, True]


@pytest.mark.parametrize("name", ["laserbeak", "sdae", "lstm"])
def test_the_end_of_the_longest_visits_is_seen(name):
    cells = 150_000
    direction = np.full((2, cells), -1, np.int8)
    direction[1, -500:] = 1
    time = np.tile(np.linspace(0, 100, cells, dtype=np.float32), 2)
    pair = Traces(direction.ravel(), time, offsets_of([cells] * 2), np.zeros(2, np.int32))
    recipe = ATTACKS[name].recipes["slim"]
    torch.manual_seed(0)
    with torch.no_grad():
        first, second = recipe.build(3, 0).eval()(recipe.encode(pair).batch(np.arange(2)))
    assert (first - second).abs().max() > 1e-4


def test_features_have_the_published_counts(loads):
    widths = [extract(loads).shape[1] for extract in (features.cumul, features.kfp, features.knn)]
    assert widths == [104, 175, 1225]


@pytest.mark.parametrize("direction", [[1], [-1], [-1, -1, -1]])
def test_features_of_the_shortest_loads_are_finite(direction):
    cells = len(direction)
    load = Traces(
        np.int8(direction), np.zeros(cells, np.float32), offsets_of([cells]), np.int32([0])
    )
    for extract in (features.cumul, features.kfp, features.knn):
        assert np.isfinite(extract(load)).all()
    assert np.isfinite(channels.per_group(load).values).all()


def test_slots_count_from_the_first_cell():
    load = Traces(np.int8([1, -1, -1]), np.float32([7, 7, 7.1]), offsets_of([3]), np.int32([0]))
    assert inputs.slot_counts(load).values.tolist() == [[1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize("kind", [ExtraTreesClassifier, RandomForestClassifier])
def test_the_small_forest_votes_as_scikit_learns(kind):
    random = np.random.default_rng(0)
    table, rows = random.integers(0, 9, (2, 200, 6)).astype(np.float32)
    targets = random.choice([0, 2, 3], 200)
    whole = kind(25, min_samples_leaf=2, random_state=0).fit(table, targets)
    scores = Forest(kind(25, min_samples_leaf=2), table, targets, classes=5)(rows)
    assert np.array_equal(scores[:, [0, 2, 3]], whole.predict_proba(rows).astype(np.float32))
    assert not scores[:, [1, 4]].any()


@pytest.mark.parametrize("name", CHEAP)
def test_on_visits_a_change_of_rate_after_a_minute_is_seen(name):
    time = np.tile(np.linspace(0, 110, 2200, dtype=np.float32), 2)
    direction = np.full(4400, -1, np.int8)
    direction[1400:1500] = direction[2200 + 1900 : 2200 + 2000] = 1
    first, second = CHEAP[name].extract(
        Traces(direction, time, offsets_of([2200] * 2), np.zeros(2, np.int32))
    )
    assert (first != second).any()


def test_a_pages_end_and_a_restart_show_through_a_trickle():
    trickle, page, restart = (
        np.arange(0, 30, 0.05),
        np.arange(1, 9, 0.001),
        np.arange(20, 22, 0.001),
    )
    lowest = levels(np.sort(np.concatenate([trickle, page, restart])))[:5]
    assert lowest.tolist() == [1, 9, 22, 2, 10]


def test_a_slim_network_tells_where_in_a_long_visit_something_happened():
    cells = 60_000
    direction = np.full((2, cells), -1, np.int8)
    direction[0, 128 * 160 : 128 * 170] = direction[1, 128 * 400 : 128 * 410] = 1
    pair = Traces(direction.ravel(), None, offsets_of([cells] * 2), np.zeros(2, np.int32))
    recipe = ATTACKS["df"].recipes["slim"]
    torch.manual_seed(0)
    with torch.no_grad():
        first, second = recipe.build(3, cells).eval()(recipe.encode(pair).batch(np.arange(2)))
    assert (first - second).abs().max() > 1e-4
