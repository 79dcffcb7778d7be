import numpy as np
import pytest
import torch

from sadlab.cli import main
from sadlab.engine import Engine
from sadlab.overhead import overhead
from sadlab.picks.recorded import simulate_picks
from sadlab.paced.export import export
from sadlab.report.reshaping import Load, heavy, loads_of, traces_of
from sadlab.paced.policy import Policy
from sadlab.paced.recipe import RATES, RECIPES, STOP
from sadlab.paced.rollout import open_links, play
from sadlab.paced.scenarios import Kind, Scenario, draw_scenario
from sadlab.paced.sites import training_pages, unseen_sites
from sadlab.split import split
from sadlab.traces import DOWN, UP

pytestmark = pytest.mark.usefixtures("needs_engine")
levels = pytest.mark.parametrize("level", RECIPES)


def flow(way, rate, seconds):
    direction = np.full(int(rate * seconds), way, np.int8)
    direction[31::31] *= -1
    return Load(direction, np.linspace(0, seconds, len(direction), dtype=np.float32), 0)


def cost(level, load):
    traces = traces_of([load])
    return overhead(traces, Engine("paced", level)(traces, 0))


def test_training_is_charged_what_simulate_reports(tmp_path, make_loads):
    torch.manual_seed(0)
    recipe = RECIPES["standard"]
    policy = Policy(recipe)
    export({"standard": (recipe, policy)}, tmp_path / "paced")
    recorded = loads_of(make_loads(sites=10, visits=2))
    for loads in (recorded, [heavy(load) for load in recorded]):
        scenarios = [Scenario.of(load) for load in loads]
        links = open_links(scenarios, recipe, seed=5)
        rollout = play(policy, links, scenarios)
        traces = traces_of(loads)
        defended, picks = simulate_picks(Engine(models=tmp_path), traces, 5)
        for index, load in enumerate(picks):
            drawn = np.where(load.code == STOP, len(RATES), load.code)[load.code >= STOP]
            assert rollout.pick[rollout.link == index].tolist() == drawn.tolist()
        engine = overhead(traces, defended)
        charged = links.spent()[:, :2].sum(0) / links.undefended().sum(0)
        assert charged == pytest.approx([engine.bandwidth, engine.time], rel=1e-4)


def test_every_kind_of_scenario_plays(make_loads):
    rng, recipe = np.random.default_rng(0), RECIPES["standard"]
    pages = loads_of(make_loads())
    scenarios = [draw_scenario(pages, rng) for _ in range(200)]
    assert {scenario.kind for scenario in scenarios} == set(Kind)
    torch.manual_seed(0)
    rollout = play(Policy(recipe), open_links(scenarios, recipe, seed=0), scenarios)
    assert rollout.so_far.isfinite().all() and rollout.foresight.min() >= 0
    # The engine never draws what the chances that training works with rule out.
    assert rollout.log_chances.gather(1, rollout.pick[:, None]).min() > -15


def test_training_sees_no_held_out_load_or_site(make_loads):
    traces = make_loads(sites=10, visits=10)
    unseen, pages = unseen_sites(traces), training_pages(traces)
    assert len(unseen) == 2
    assert {page.label for page in pages} == set(traces.label.tolist()) - set(unseen.tolist())
    allowed = {load.time.tobytes() for load in loads_of(traces.select(split(traces).train))}
    assert all(page.time.tobytes() in allowed for page in pages)


def test_trained_models_run_and_are_reported(tmp_path, make_loads):
    make_loads(sites=5, visits=5).save(tmp_path / "loads.npz")
    common = [str(tmp_path / "loads.npz"), f"--cache={tmp_path / 'cache'}"]
    assert main(["train-paced", *common, f"--out={tmp_path / 'paced'}", "--effort=0.004"]) == 0
    flags = [f"--out={tmp_path}", f"--models={tmp_path}", "--preset=tiny"]
    assert main(["report-paced", *common, *flags]) == 0
    report = (tmp_path / "paced.md").read_text()
    for row in ("| light |", "| strong |", "| Heavy | +", "| Overlapping another | +"):
        assert row in report


@levels
@pytest.mark.parametrize("way", [DOWN, UP])
def test_a_bulk_transfer_reaches_its_rate_with_little_padding(level, way):
    spent = cost(level, flow(way, 11_000, 17))
    assert 1 / (1 + spent.time) > 0.6
    assert spent.bandwidth < 0.5


@levels
def test_a_long_stream_neither_stalls_nor_runs_away(level):
    spent = cost(level, flow(DOWN, 600, 300))
    assert spent.time < 0.5
    assert spent.bandwidth < 1


@levels
def test_padding_falls_and_ends_after_a_long_download(level):
    defended = Engine("paced", level)(traces_of([flow(DOWN, 2000, 90)]), 0)
    after = defended.time - defended.time[defended.real][-1]
    assert after[-1] < 35
    assert np.sum(after > 0) < 15_000
