import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from sadlab import _sim
from sadlab.attacks.base import Budget
from sadlab.catalogue import CONTENDERS, find_defense
from sadlab.cli import main
from sadlab.engine import CHECKOUT, Engine, find_binary
from sadlab.scoring import Guesses, Result, headline
from sadlab.visits import arena as visit_arena
from sadlab.visits.arena import VisitArena
from sadlab.visits.repeats import on_repeats
from sadlab.visits.sizes import by_size
from sadlab.visits.visiting import visit, visit_for_picks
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
        usual = [
            f"--cache={tmp_path / 'cache'}",
            "--visits=8",
            "--test-visits=6",
            "--table-visits=20",
        ]
        status = main(["evaluate", str(source), *usual, *flags])
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def seeds(monkeypatch):
    """Notes the visits a site and the seed of each batch, in batches of two visits a site."""
    asked = []

    def watched(make):
        def noted(world, defense, visits, seed):
            asked.append((visits, seed))
            return make(world, defense, visits, seed)

        return noted

    for name in ("visit", "visit_for_traces"):
        monkeypatch.setattr(visit_arena, name, watched(getattr(visit_arena, name)))
    monkeypatch.setattr(visit_arena, "BATCH", 6)
    return asked


def test_the_default_gets_its_time_data_and_best_attacker(needs_engine, evaluate):
    printed = evaluate("--preset=tiny")
    assert printed.startswith("paced-standard on 3 sites")
    assert re.search(r"^Time \+[1-9].*\nData \+[1-9]", printed, re.M)
    rows = dict(re.findall(r"^  (\S+) \(slim\): ([\d.]+)%", printed, re.M))
    assert list(rows) == ["rates", "outline", "table", "picks"]
    assert f"Accuracy {max(rows.values(), key=float)}% " in printed
    assert "With 5 visits to one site: " in printed and " paths in 60 visits" in printed
    least, most = re.findall(r"tells (\S+) .* to (\S+) .* of 1.58 bits", printed)[0]
    assert 0 <= float(least) <= 1.58 and 0 <= float(most) <= 1.58
    assert len(re.findall(r"^  [\d.]+-[\d.]+ +\+", printed, re.M)) == 3


def test_the_headline_is_never_below_an_attacker_that_ran():
    right, wrong = (Guesses(np.int32([0]), np.int32([site]), np.ones(1)) for site in (0, 1))
    line = headline([Result("a", right, wrong), Result("b", wrong, right)])
    assert line.startswith("100.0%") and "by b," in line


def test_several_visits_multiply_their_evidence():
    # One visit in five rules a site out. The others lean the wrong way, and would fool a mean.
    sure, leaning = [[0.0, 1.0, 0], [1.0, 0.0, 0]], [[0.7, 0.3, 0], [0.3, 0.7, 0]]
    scores = np.float32([*sure, *leaning * 4])
    guesses = Guesses.of(np.int32([9, 4] * 5), np.int32([4, 9]), scores)
    assert guesses.accuracy == 0.2
    assert on_repeats(Result("a", guesses, guesses), sites=2, visits=5).accuracy == 1


def test_costs_and_recall_go_by_page_size(world):
    visits = visit(world, find_defense("tamaraw").defense, 4, 0)
    labels = visits.traces.label
    groups = by_size(visits.costs, Guesses(labels, np.full_like(labels, 14), np.ones(12)))
    assert [group.recall for group in groups] == [0, 0, 1]
    assert [group.most for group in groups] == pytest.approx([28e3, 135e3, 785e3], rel=0.05)
    assert groups[0].price.data > visits.price.data > groups[-1].price.data


@pytest.mark.parametrize("is_tour", [False, True])
def test_the_tables_visits_are_as_the_others(needs_engine, world, is_tour):
    world = replace(world, is_tour=is_tour)
    quick, full = visit_for_picks(world, Engine(), 3, 1), visit(world, Engine(), 3, 1)
    assert [load.path() for load in quick] == [load.path() for load in full.picks]
    assert full.traces.label.tolist() == [0, 7, 14] * 3


def test_a_tour_is_cut_into_its_pages(needs_engine, world, evaluate):
    visits = visit(replace(world, is_tour=True), Engine(), 4, 0)
    real = np.add.reduceat(visits.traces.real, visits.traces.offsets[:-1], dtype=int)
    assert (np.diff(real.reshape(4, 3)) > 50).all()
    for index, load in enumerate(visits.picks):
        frames = np.sum(visits.traces.time[visits.traces.span(index)] < load.time[-1])
        assert load.totals()[-1].sum() == pytest.approx(frames, rel=0.05)
    assert "MB an hour: " in evaluate("--tour", "--attack=table")


def test_on_a_throttled_link_the_wire_shows_a_heavy_page(needs_engine, evaluate, tmp_path):
    requests = [[[0, -1, 0, size, "script", 1]] for size in (3_000_000, 6_000_000)]
    lines = [json.dumps({"site": site, "requests": rows}) for site, rows in enumerate(requests)]
    (heavy := tmp_path / "heavy.jsonl").write_text("\n".join(lines))
    assert "Accuracy 100.0%" in evaluate("--link-rate=1Mbit", "--attack=rates", source=heavy)


def test_undefended_sites_cost_nothing_and_are_told_apart(evaluate):
    printed = evaluate("--defense=none", "--attack=rates", "--circuits-alike")
    assert "Time +0.0%" in printed and "Data +0.0%" in printed
    assert "Accuracy 100.0%" in printed


@pytest.mark.parametrize("name", [*list(CONTENDERS)[1:], "tamaraw-idle"])
def test_every_defense_runs_on_pages(needs_engine, world, name):
    visits = visit(world, find_defense(name).defense, 2, 0)
    visits.traces.check()
    assert visits.traces.label.tolist() == [0, 7, 14] * 2
    assert visits.price.data > 0
    if name in ("front", "dfd", "wtf-pad"):
        assert visits.price.time == 0
    elif name not in ("walkie-talkie", "paper", "random"):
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
        arena = VisitArena(
            world, Engine(), tmp_path, visits=4, test_visits=2, seed=seed, table_visits=4
        )
        results = [arena.retrain(name, Budget(epochs=1)) for name in ("rates", "outline", "picks")]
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
        (["--defense=paper", "--attack=table"], "only the paced profile"),
        (["--defense=front", "--tour"], "--tour is for our own"),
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
