import numpy as np
import pytest

from sadlab.arena import Arena, Attacker, undefended
from sadlab.attacks.base import Budget
from sadlab.defenses import front
from sadlab.scoring import Guesses, Result, strongest, wilson
from sadlab.split import split
from sadlab.store import fingerprint


class Watched:
    """FRONT, noting each call, and interrupted at the seed `stop_at`."""

    def __init__(self, stop_at=None):
        self.calls, self.stop_at = [], stop_at

    def __call__(self, traces, seed):
        if seed == self.stop_at:
            raise KeyboardInterrupt
        self.calls.append((fingerprint(traces), seed))
        return front(50)(traces, seed)


def test_training_gets_fresh_copies_and_never_a_test_load(loads, tmp_path):
    defense = Watched()
    arena = Arena(loads, defense, tmp_path)
    _ = Attacker(arena, "df", Budget(epochs=3, copies=None)).classifier
    train, validation, _ = (fingerprint(loads.select(part)) for part in arena.split)
    assert {given for given, _ in defense.calls} == {train, validation}
    assert len({seed for given, seed in defense.calls if given == train}) == 3


def test_an_interrupted_run_resumes_and_ends_as_an_unbroken_one(loads, tmp_path):
    budget = Budget(epochs=4, copies=None)
    unbroken = Arena(loads, Watched(), tmp_path / "a").retrain("df", budget)
    with pytest.raises(KeyboardInterrupt):
        Arena(loads, Watched(stop_at=5), tmp_path / "b").retrain("df", budget)
    defense = Watched()
    resumed = Arena(loads, defense, tmp_path / "b").retrain("df", budget)
    assert 4 not in [seed for _, seed in defense.calls]
    np.testing.assert_allclose(resumed.test.confidence, unbroken.test.confidence, rtol=1e-5)


def test_a_finished_result_is_reused_until_the_defense_changes(loads, tmp_path):
    budget = Budget(epochs=1)
    first = Arena(loads, Watched(), tmp_path).retrain("df", budget)
    defense = Watched()
    again = Arena(loads, defense, tmp_path).retrain("df", budget)
    assert [seed for _, seed in defense.calls] == [1, 3, 2]
    assert again.test.confidence.tolist() == first.test.confidence.tolist()
    other = Arena(loads, front(60), tmp_path).retrain("df", budget)
    assert other.test.confidence.tolist() != first.test.confidence.tolist()


def test_a_seed_changes_a_networks_training(loads, tmp_path):
    def confidence(seed, cache):
        arena = Arena(loads, undefended, tmp_path / cache, split(loads), seed)
        return arena.retrain("awf", Budget(epochs=1)).test.confidence.tolist()

    assert confidence(0, "a") != confidence(1, "a") == confidence(1, "b")


def test_an_open_world_attacker_learns_the_unmonitored_class(make_loads, tmp_path):
    arena = Arena(make_loads(unmonitored=60), undefended, tmp_path)
    precision, recall = arena.retrain("k-fp").open_world
    assert precision > 0.85 and recall > 0.85


def guesses(labels, predictions, confidence=None):
    confidence = np.ones(len(labels)) if confidence is None else confidence
    return Guesses(np.int32(labels), np.int32(predictions), np.float32(confidence))


def test_an_alarm_for_the_wrong_site_is_a_false_one():
    scored = guesses([0, 0, 1, 1, -1, -1], [0, 1, 1, -1, 0, -1], [0.9, 0.9, 0.4, 0.9, 0.3, 0.9])
    assert scored.open_world(0) == (2 / 4, 2 / 4)
    assert scored.open_world(0.5) == (1 / 2, 1 / 4)


def test_the_strongest_attacker_is_the_highest_on_test():
    right, wrong = guesses([0], [0]), guesses([0], [1])
    assert strongest([Result("a", wrong, right), Result("b", right, wrong)]).attack == "a"


def test_wilson_interval_matches_a_worked_value():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
