import json
import re
import subprocess

import numpy as np
import pytest

from sadlab import _sim
from sadlab.attacks.base import Budget
from sadlab.cli import main
from sadlab.commands.evaluate import DEFENSES
from sadlab.engine import CHECKOUT, Engine, find_binary
from sadlab.visits import arena as visit_arena
from sadlab.visits.arena import VisitArena
from sadlab.visits.visiting import visit
from sadlab.visits.world import Conditions, World, choose_sites

HARS = CHECKOUT / "crates/sad-sim/tests/pages"


@pytest.fixture
def pages(tmp_path):
    """Three small sites, each six times the size of the one before, in two years."""
    lines = [
        {"site": 7 * site, "year": year, "requests": [[0, -1, 0, 20_000 * 6**site, "script", 1]]}
        for year in (2024, 2026)
        for site in range(3)
    ]
    path = tmp_path / "pages.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def world(pages, tmp_path):
    return World.of(choose_sites([str(pages)], None, []), Conditions(), tmp_path)


@pytest.fixture
def evaluate(pages, tmp_path, capsys):
    def run(*flags, source=pages):
        usual = [f"--cache={tmp_path / 'cache'}", "--visits=8", "--test-visits=4"]
        status = main(["evaluate", str(source), *usual, *flags])
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def seeds(monkeypatch):
    """Notes the visits a site and the seed of each batch, in batches of two visits a site."""
    asked = []

    def watched(world, defense, visits, seed):
        asked.append((visits, seed))
        return visit(world, defense, visits, seed)

    monkeypatch.setattr(visit_arena, "visit", watched)
    monkeypatch.setattr(visit_arena, "BATCH", 6)
    return asked


def test_the_default_gets_its_time_data_and_best_attacker(needs_engine, evaluate):
    printed = evaluate("--preset=tiny")
    assert printed.startswith("paced-standard on 3 sites")
    assert re.search(r"^Time \+[1-9].*\nData \+[1-9]", printed, re.M)
    rows = re.findall(r"^  (\S+) \(slim\): (.*), validation (.*)%$", printed, re.M)
    assert [row[0] for row in rows] == ["rates", "outline", "picks"]
    name, figure, _ = max(rows, key=lambda row: float(row[2]))
    assert f"Accuracy {figure}, by {name}," in printed


def test_undefended_sites_cost_nothing_and_are_told_apart(evaluate):
    printed = evaluate("--defense=none", "--attack=rates", "--circuits-alike")
    assert "Time +0.0%" in printed and "Data +0.0%" in printed
    assert "Accuracy 100.0%" in printed


@pytest.mark.parametrize("name", [name for name in DEFENSES if name != "none"])
def test_every_defense_runs_on_pages(needs_engine, world, name):
    visits = visit(world, DEFENSES[name], 2, 0)
    visits.traces.check()
    assert visits.traces.label.tolist() == [0, 7, 14] * 2
    assert visits.price.data > 0
    if name in ("front", "dfd", "wtf-pad"):
        assert visits.price.time == 0
    elif name not in ("walkie-talkie", "paper"):
        assert visits.price.time > 0
    assert len(visits.picks) == (6 if name.startswith("paced") else 0)


def test_simulate_and_the_binding_get_the_same_pages_and_conditions(needs_engine, tmp_path):
    conditions = Conditions(
        {"circuit_delay": (0.1, 0.2), "size_scale": (0.5, 0.1)}, True, 0.3, 0.2, 3e6, 5e5, 0.05
    )
    world = World.of(choose_sites(["generated"], 3, []), conditions, tmp_path)
    assert world.pages.sites == [0, 1, 2]
    command = [find_binary(), "simulate", "generated", "--sites=3", "--json", *conditions.flags()]
    report = json.loads(subprocess.check_output(command))
    spreads, path = conditions.for_binding()
    runs = _sim.Runs.visits(world.pages, 0, spreads)
    data, seconds = _sim.carry([runs.load(run) for run in range(3)], path).costs()
    assert report["undefended"] == {"bytes": data.sum(), "seconds": pytest.approx(seconds.sum())}
    assert visit(world, Engine(), 1, 0).price.data == pytest.approx(report["data"], rel=0.01)


def test_a_network_gets_fresh_visits_each_epoch(world, tmp_path, seeds):
    VisitArena(world, None, tmp_path, visits=5, test_visits=8).retrain("rf", Budget(epochs=3))
    assert sorted(visits for visits, _ in seeds) == sorted([4, *[2, 2, 1] * 3, 8])
    assert len({seed for _, seed in seeds}) == len(seeds)


def test_the_cheap_attacks_share_one_pass_and_results_are_kept(
    needs_engine, world, tmp_path, seeds
):
    def confidences(seed=0):
        arena = VisitArena(world, Engine(), tmp_path, visits=4, test_visits=2, seed=seed)
        results = [arena.retrain(name, Budget(epochs=1)) for name in ("rates", "picks")]
        return np.concatenate([result.test.confidence for result in results]).tolist()

    first = confidences()
    assert len(seeds) == 4
    assert confidences() == first
    assert len(seeds) == 5
    assert confidences(seed=1) != first


def test_a_world_takes_the_sites_that_there_are(pages):
    assert choose_sites([str(pages)], None, [2026, 2024]).sites == [0, 7, 14]
    assert choose_sites([str(pages)], 2, []).sites == [0, 7]
    assert len(choose_sites(["generated"], None, [])) == 100


def test_hars_are_pages_too(evaluate):
    printed = evaluate("--defense=front", "--attack=k-fp", source=HARS / "chromium.har")
    assert printed.startswith("front on 2 sites") and "by k-fp" in printed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--sites=1"], "two or more"),
        (["--sites=4"], "hold 3 sites"),
        (["--year=1999"], "0 sites from 1999"),
        (["--defense=front", "--models=m"], "--models is for our own"),
        (["--defense=none", "--attack=picks"], "only the paced profile"),
        (["--defense=walkie-talkie", "--attack=rates"], "rates needs cell times"),
        (["--circuit-rate=1,0"], "circuit-rate needs"),
        (["--link-rate=1kbit"], "bit/s or more"),
        (["--link-rtt=-1"], "round trip must be"),
    ],
)
def test_what_cannot_work_is_refused(evaluate, flags, cause):
    assert cause in evaluate(*flags)


def test_a_folder_named_generated_is_read(pages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "generated").mkdir()
    pages.rename(tmp_path / "generated/pages.jsonl")
    assert choose_sites(["generated"], None, []).sites == [0, 7, 14]
