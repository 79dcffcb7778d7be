import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from test_maybenot import ECHO, PAD

from sadlab.arena import Arena
from sadlab.catalogue import find_defense, find_defenses
from sadlab.cli import main
from sadlab.commands.budgets import verdicts
from sadlab.defenses import RIVALS, front
from sadlab.defenses.rival import Knob, Needs, Rival
from sadlab.engine import CHECKOUT
from sadlab.errors import LabError
from sadlab.paced.fitting import Fitting
from sadlab.paced.recipe import RECIPES
from sadlab.report import comparison
from sadlab.scoring import Guesses, Result
from sadlab.split import split

NEAREST = f"--attack={CHECKOUT}/lab/examples/mine.py:Nearest"


@pytest.fixture
def run(loads, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    loads.save("loads.npz")

    def run(command, *flags):
        status = main([command, "loads.npz", "--preset=tiny", *flags])
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def built(monkeypatch):
    asked = []

    def build(k: int = 30, beta: float = 0.0, loud: bool = False):
        asked.append((k, beta, loud))
        return front(k)

    knobs = {"k": Knob(10, 2, 50), "beta": Knob(0.5, 0.1, 1)}
    monkeypatch.setitem(RIVALS, "toy", Rival("Toy", build, Needs.SITE, knobs))
    return asked


def test_a_rival_takes_its_parameters(built):
    assert find_defense("toy").title == "Toy"
    found = find_defense("toy,k=10,beta=1,loud=true")
    assert found.title == "Toy, k=10, beta=1, loud=true" and found.needs == Needs.SITE
    find_defense("toy,beta=0")
    assert built == [(30, 0, False), (10, 1, True), (30, 0, False)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("toys", "no defense is called 'toys'; choose from none, .*toy"),
        ("toy,j=1", "no parameter 'j'; it has k, beta, loud"),
        ("toy,k", "expected NAME=VALUE"),
        ("toy,", "expected NAME=VALUE"),
        ("toy,k=2.5", "k must be a whole number"),
        ("toy,k=51", "k must be from 2 to 50"),
        ("toy,beta=nan", "beta must be a finite number"),
        ("toy,loud=1", "loud must be true or false"),
        ("toy,k=3,k=4", "k is given twice"),
        ("none,k=3", "none takes no parameters"),
    ],
)
def test_a_wrong_name_or_value_is_told_the_cause(built, name, cause):
    with pytest.raises(LabError, match=cause):
        find_defense(name)


def test_machines_run_from_their_file_as_it_now_is(run):
    costs = []
    for machine in ECHO, PAD:
        Path("my,machines").write_text(f"client {machine}\n")
        found = json.loads(
            run("attack", "--defense=maybenot:my,machines", NEAREST, "--format=json")
        )
        costs.append(found["defenses"][0]["data"])
    assert 0 < min(costs) < max(costs)
    assert "absent" in run("attack", "--defense=maybenot:absent")


def test_models_go_to_the_profiles_that_they_are_for(tmp_path):
    (tmp_path / "paper").mkdir()
    found = find_defenses(["paper", "random", "paced-light", "front", "paper"], tmp_path)
    assert [each.engine and each.engine.models for each in found] == [tmp_path] * 2 + [None] * 2
    with pytest.raises(LabError, match="holds no folder named paced"):
        find_defenses(["paced-light"], tmp_path)


def test_a_report_runs_the_models_that_it_is_given(needs_engine, run):
    shutil.copytree(CHECKOUT / "models/paper", "mine/paper")
    Path("mine/paper/manifest.toml").write_text("broken")
    flags = ["--only=comparison", "--defense=paper", "--models=mine", NEAREST]
    assert "manifest.toml" in run("report", *flags)


def test_every_defense_runs_and_an_attacker_who_cannot_read_one_is_named(run):
    flags = ["--defense=front", "--defense=walkie-talkie", "--attack=k-fp", NEAREST]
    printed = run("attack", *flags)
    assert re.search(r"^front: .* \(needs the load's end\)\nk-fp .*\n.*\nAccuracy ", printed)
    assert "(needs the page in advance)\nk-fp is not run: k-fp needs cell times" in printed
    assert printed.endswith(f"Command: sad-lab attack loads.npz --preset=tiny {' '.join(flags)}\n")


@pytest.mark.parametrize(
    "words",
    [
        "attack t --seed=1 --seed=2",
        "attack t --models a --mod b",
        "report t --preset=tiny --preset=quick",
        "evaluate generated --link-rtt=0.1 --link-rtt=0.2",
        "train-paced p --out=o --data=80% --data=90%",
        "convert a b --to=wang --to=sad",
        "wire report f --attacks rf --attacks k-fp",
    ],
)
def test_a_flag_that_takes_one_value_is_refused_a_second(words, capsys):
    with pytest.raises(SystemExit):
        main(words.split())
    assert "is given twice" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--defense=front", "--attack=df", "--models=m"])
def test_a_flag_that_no_chosen_experiment_reads_is_refused(run, flag):
    assert "is for the comparison" in run("report", "--only=grid", flag)


def test_a_reports_headline_is_never_below_an_attacker_that_ran(run, monkeypatch):
    right, wrong = (Guesses(np.int32([0]), np.int32([site]), np.ones(1)) for site in (0, 1))
    results = {"df": Result("df", right, wrong), "rf": Result("rf", wrong, right)}
    monkeypatch.setattr(comparison, "retrain", lambda _arena, name, _budget: results[name])
    flags = ["--only=comparison", "--defense=none", "--attack=df", "--attack=rf", "--format=json"]
    found = json.loads(run("report", *flags))
    assert found["defenses"][0]["accuracy"] == 1
    assert re.match("100.0%.* RF", " ".join(found["experiments"][0]["tables"][0][1][3:]))
    assert re.search(r"0% \| 100.0% \(.*\| RF \|", Path("runs/report/comparison.md").read_text())


def test_a_seed_moves_the_split_and_the_defense(loads, tmp_path, run):
    assert split(loads).test[:4].tolist() == [4, 10, 14, 16]
    assert split(loads, 1).test.tolist() != split(loads).test.tolist()
    same_split = (Arena(loads, front(50), tmp_path, split(loads), seed) for seed in (0, 1))
    assert len({arena.overhead for arena in same_split}) == 2
    for command in ["attack"], ["report", "--only=comparison"]:
        flags = [*command, "--defense=front", NEAREST, "--format=json"]
        found = [json.loads(run(*flags, f"--seed={seed}")) for seed in (7, 2**64 - 1)]
        cost = Arena(loads, front(), tmp_path, seed=7).overhead.bandwidth
        assert found[0]["defenses"][0]["data"] == cost != found[1]["defenses"][0]["data"]


def test_a_missed_budget_is_said_plainly():
    assert list(verdicts({"data": 0.9, "time": 0.1, "median": 2}, {"data": 0.8, "time": 0.2})) == [
        "  data +90.0%, which MISSED its budget of +80.0%",
        "  time +10.0%, within its budget of +20.0%",
        "  the median delay 2.00 s, with no budget",
    ]


def test_train_fits_the_budget_and_prints_what_the_engine_then_costs(needs_engine, run):
    printed = run("train", "--out=mine/paper", "--data=25%", "--steps=1")
    reached = float(re.findall(r"data \+(\S+)%, .* its budget of \+25.0%", printed)[0]) / 100
    flags = re.findall(r"(--models|--defense) (\S+)\.$", printed, re.M)
    found = json.loads(run("attack", *map("=".join, flags), NEAREST, "--format=json"))
    assert found["defenses"][0]["data"] == pytest.approx(reached, abs=0.02)


def test_train_paced_fits_the_budgets_and_says_how_to_use_the_folder(
    needs_engine, run, monkeypatch, capsys
):
    requests = [[0, -1, 0, 50_000, "script", 1]]
    lines = (json.dumps({"site": site, "requests": requests}) for site in range(3))
    Path("pages.jsonl").write_text("\n".join(lines))
    recipes, model = [], Fitting.model
    monkeypatch.setattr(Fitting, "model", lambda self, r: recipes.append(r) or model(self, r))
    budgets = ["--data=60%", "--time=0.7", "--median-seconds=30", "--effort=0.005"]
    assert main(["train-paced", "pages.jsonl", "--out=mine/paced", *budgets]) == 0
    (recipe,), printed = recipes, capsys.readouterr().out
    assert recipe.budgets == {"data": 0.6, "time": 0.7, "median": 30}
    assert recipe.layout is RECIPES["light"].layout
    assert "MISSED its budget of +60.0%" in printed and "within its budget of 30.00 s" in printed
    assert "models=mine," in printed and "level=custom," in printed
    (mine,) = find_defenses(["paced-standard"], Path("mine"))
    for engine in mine.engine, replace(mine.engine, level="custom"):
        assert "level=custom" in engine.simulate(Path("pages.jsonl"), None, 0)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train-paced p --data=80", "write 80% or 0.8"),
        ("train-paced p --time=-1", "above 0"),
        ("train-paced p --median-seconds=inf", "above 0"),
        ("train t --data=150%", "from 1% to 100%"),
    ],
)
def test_a_wrong_budget_is_told_the_cause(words, cause, capsys):
    with pytest.raises(SystemExit):
        main([*words.split(), "--out=o"])
    assert cause in capsys.readouterr().err
