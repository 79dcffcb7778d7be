import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sadlab.arena import Arena, undefended
from sadlab.attacks.base import targets_of
from sadlab.catalogue import find_defense
from sadlab.cli import main
from sadlab.defenses import BASELINES, front, tamaraw
from sadlab.defenses.delaying import delaying
from sadlab.defenses.rival import Learning, Needs, Rival
from sadlab.errors import LabError
from sadlab.own.code import load
from sadlab.visits.arena import VisitArena
from sadlab.visits.world import Conditions, World, choose_sites

EXAMPLE = Path(__file__).parents[1] / "examples/mine.py"
pad, Nearest = (load(str(EXAMPLE), name) for name in ("pad", "Nearest"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def run(loads, capsys):
    loads.save("loads.npz")

    def run(command, *flags):
        source = {
            "attack": ["loads.npz"],
            "report": ["loads.npz", "--only=comparison"],
            "evaluate": ["generated", "--sites=3", "--visits=4", "--test-visits=6"],
        }[command]
        words = [command, *source, "--preset=tiny", "--format=json", *flags]
        status, printed = main(words), capsys.readouterr()
        if status:
            return printed.err
        found = json.loads(printed.out)
        assert shlex.split(found["command"]) == ["sad-lab", *words]
        return {**found, "text": printed.err}

    return run


@pytest.fixture
def visit_arena(tmp_path):
    world = World.of(choose_sites(["generated"], 3, []), Conditions(), tmp_path)
    return lambda defense: VisitArena(world, defense, tmp_path, visits=4, test_visits=6)


@pytest.mark.parametrize("command", ["attack", "report", "evaluate"])
def test_the_example_runs_through_each_command(run, command):
    names = ["none", f"{EXAMPLE}:pad,multiple=2000"]
    attacker = f"{EXAMPLE}:Nearest,neighbours=1"
    found = run(command, *(f"--defense={name}" for name in names), f"--attack={attacker}")
    plain, padded = found["defenses"]
    assert [plain["defense"], padded["defense"]] == names and plain["by"] == attacker
    assert plain["data"] == 0 < padded["data"] and plain["accuracy"] > 0.7
    assert [plain["needs"], padded["needs"]] == [None, "the load's end"]
    assert "(needs the load's end)" in found["text"]
    if command == "report":
        page = Path("runs/report/comparison.md").read_text()
        assert found["command"] in page and "| the load's end |" in page


def test_the_example_runs_as_objects(loads, tmp_path, visit_arena):
    for arena in Arena(loads, pad, tmp_path), visit_arena(pad):
        result = arena.retrain(Nearest(1))
        assert result.attack == "Nearest" and result.accuracy > 0.6


def test_a_module_in_the_current_folder_may_print(run):
    Path("chatty.py").write_text("print('hello')\ndef same(traces, seed): return traces\n")
    found = run("attack", "--defense=chatty:same", f"--attack={EXAMPLE}:Nearest")
    assert "hello" in found["text"] and found["defenses"][0]["data"] == 0


def test_an_edited_attacker_meets_no_stale_result(run):
    code = "class A:\n def fit(s, t): pass\n def predict(s, t): return [{}] * len(t)\n"
    for guess, accuracy in (("+3", 0.25), ("-1", 0)):
        Path("edited.py").write_text(code.format(guess))
        assert run("attack", "--attack=edited.py:A")["defenses"][0]["accuracy"] == accuracy


@pytest.mark.parametrize("part", ["train", "test"])
def test_an_edit_that_spares_the_validation_loads_meets_no_stale_result(loads, tmp_path, part):
    before = Arena(loads, lambda traces, seed: traces, tmp_path)
    count = len(getattr(before.split, part))
    after = Arena(loads, lambda t, seed: pad(t, seed, 5000) if len(t) == count else t, tmp_path)
    assert before.retrain("cumul").accuracy > 0.9 > after.retrain("cumul").accuracy


class Spy:
    """Scribbles on what it is given, and guesses from the order that the lab keeps loads in."""

    def __init__(self):
        self.learned, self.asked = [], []

    def fit(self, traces):
        self.learned.append(traces)
        self.sites = np.unique(traces.label)
        traces.direction[:] = 0

    def predict(self, traces):
        self.asked.append(traces)
        traces.direction[:] = 0
        return self.order(self.sites, len(traces) // len(self.sites))


class LessonSpy:
    def __init__(self):
        self.learned, self.asked = [], []

    def fit(self, lesson):
        self.learned += [*lesson.training(1), lesson.validation]
        lesson.tables(lambda t: self.learned.append(t) or np.zeros((len(t), 1)), 1, False)
        return lambda t: self.asked.append(t) or np.zeros((len(t), lesson.classes))


@pytest.mark.parametrize("kind", [Spy, LessonSpy])
def test_an_attacker_sees_only_the_wire(loads, tmp_path, visit_arena, kind):
    on_traces, on_visits = Arena(loads, front(50), tmp_path), visit_arena(front(50))
    for arena, order in (on_traces, np.repeat), (on_visits, np.tile):
        spy = kind()
        spy.order = order
        assert arena.retrain(spy).accuracy < 0.7
        assert spy.learned and all(each.real is None for each in spy.learned + spy.asked)
        assert [set(each.label.tolist()) for each in spy.asked] == [{-1}, {-1}]
    for traces in on_traces.training(0), on_traces.test, on_visits.test.traces:
        traces.check()


def test_each_kind_of_answer_finds_its_sites_in_an_open_world(make_loads, tmp_path):
    class Labels:
        def fit(self, traces):
            self.inner = Nearest(1)
            self.inner.fit(traces)
            self.met = np.unique(traces.label)

        def predict(self, traces):
            return self.met[self.inner.predict_proba(traces).argmax(1)]

    class Whole:
        def fit(self, lesson):
            (inner := Labels()).fit(*lesson.training(0))
            return lambda t: np.eye(lesson.classes)[targets_of(inner.predict(t), lesson.sites)]

    arena = Arena(make_loads(unmonitored=20), undefended, tmp_path)
    results = [arena.retrain(each) for each in (Nearest(1), Labels, Whole())]
    assert len({tuple(result.test.predictions) for result in results}) == 1
    assert results[0].accuracy > 0.8 and -1 in results[0].test.predictions


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"fit": None}, "is not an attacker"),
        ({}, "must return a classifier"),
        ({"predict": lambda _, t: None}, "a label for each of 8 traces"),
        ({"predict": lambda _, t: [1] * len(t)}, "predicted 1, which is no site's label"),
        ({"predict": lambda _, t: 1 / 0}, r"test_own.py, line \d+: ZeroDivisionError"),
        ({"predict_proba": lambda _, t: np.ones((len(t), 2))}, r"4 classes.*\(8, 2\)"),
        ({"predict_proba": lambda _, t: np.full((len(t), 4), np.nan)}, "the score nan"),
        ({"predict_proba": lambda _, t: np.full((len(t), 4), -2)}, "the score -2"),
    ],
)
def test_a_wrong_attacker_is_told_the_cause(loads, tmp_path, methods, cause):
    attacker = type("Wrong", (), {"fit": lambda _, t: None, **methods})()
    with pytest.raises(LabError, match=cause):
        Arena(loads, undefended, tmp_path).retrain(attacker)


def in_place(traces, seed):
    traces.direction[0] *= -1
    return traces


@pytest.mark.parametrize(
    ("defense", "cause"),
    [
        (7, "is not a defense"),
        (lambda t: t, "takes 1 positional argument"),
        (lambda t, seed: None, "and got NoneType"),
        (lambda t, seed: t.select([0]), "1 traces for 16 loads"),
        (lambda t, seed: t.select(np.arange(len(t))[::-1]), "the labels changed"),
        (lambda t, seed: replace(pad(t, seed), real=None), "mark dummies False"),
        (lambda t, seed: replace(t, time=t.time[1:]), "`time` has shape"),
        (lambda t, seed: replace(t, time=t.time / 2), "before its load has it"),
        (in_place, "trace 0 has .* real cells up"),
        (delaying("Mine", lambda loads, rng: None), "Mine must return what `loads.carry` gives"),
        (Learning("Mine", 1, lambda loads, rng: None), "what Mine fitted is not a defense"),
    ],
)
def test_a_wrong_defense_is_told_the_cause(loads, tmp_path, defense, cause):
    with pytest.raises(LabError, match=cause):
        _ = Arena(loads, defense, tmp_path).overhead


@pytest.mark.parametrize("name", BASELINES)
def test_a_sound_defense_passes_the_checks(loads, tmp_path, name):
    wrapped = Arena(loads, lambda traces, seed: BASELINES[name](traces, seed), tmp_path)
    assert wrapped.overhead == Arena(loads, BASELINES[name], tmp_path).overhead


def test_a_defense_is_fitted_once_and_to_training_loads_alone(make_loads, tmp_path):
    seen = []

    def fit(loads, rng):
        seen.append((loads.labels.tolist(), loads.carry().frames()))
        return tamaraw()

    # Each load ends a second later than the one before, by which it can be known again.
    loads = make_loads(unmonitored=10)
    loads.time[loads.offsets[1:] - 1] = 100 + np.arange(len(loads))
    arena = Arena(loads, Rival("Mine", lambda: Learning("Mine", 5, fit), Needs.SITE), tmp_path)
    assert arena.overhead.time > 0 and len(arena.training(0)) == len(arena.split.train)
    ((labels, (_, time, _, offsets)),) = seen
    assert labels == np.repeat([0, 3, 6, 9], 5).tolist()
    assert set(np.round(time[offsets[1:] - 1] - 100)) < set(arena.split.train)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.py:f", "there is no file absent.py"),
        ("absent_module:f", "No module named 'absent_module'"),
        ("broken.py:f", "broken.py, line 2: SystemExit"),
        (f"{EXAMPLE}:absent", "has nothing called 'absent'"),
        (f"{EXAMPLE}:UP", "is not a defense"),
        (f"{EXAMPLE}:pad,seed=1", "no parameter 'seed'; it has multiple"),
    ],
)
def test_code_that_cannot_be_loaded_is_told_the_cause(name, cause):
    Path("broken.py").write_text("import sys\nsys.exit(0)\n")
    with pytest.raises(LabError, match=cause):
        find_defense(name)
