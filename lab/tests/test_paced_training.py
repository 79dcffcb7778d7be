import json
import subprocess

import numpy as np
import pytest
import torch

from sadlab import _sim
from sadlab.cli import main
from sadlab.engine import find_binary
from sadlab.paced import training
from sadlab.paced.export import export
from sadlab.paced.fitting import Fitting
from sadlab.paced.picker import Picker
from sadlab.paced.recipe import RECIPES
from sadlab.paced.rollout import Batch
from sadlab.paced.watcher import Watcher

MENU = RECIPES["standard"].layout.menu()
PAGES = _sim.Pages.generate(12)


def batch(picker, seed=3):
    loads = [*map(_sim.Runs.visits(PAGES, seed).load, range(len(PAGES)))]
    return Batch(loads, [_sim.NetworkPath()] * len(loads), picker, seed)


def save_pages(path, sites):
    graphs = _sim.Pages.generate(sites).requests()
    lines = (json.dumps({"site": site, "requests": rows}) for site, rows in enumerate(graphs))
    path.write_text("\n".join(lines))
    return str(path)


def test_training_is_charged_what_simulate_reports(needs_engine, tmp_path):
    picker = Picker(MENU)
    with torch.no_grad():
        # No pick is left to chance, which the engine draws in its own way.
        picker.threshold.steepness += 8
        torch.nn.init.normal_(picker.correction.last)
    export({"standard": (MENU, picker)}, tmp_path / "paced")
    flags = [f"--sites={len(PAGES)}", "--seed=3", f"--models={tmp_path}", "--json"]
    report = json.loads(subprocess.check_output([find_binary(), "simulate", "generated", *flags]))
    rollout = batch(picker).play([MENU.compiled()] * len(PAGES))
    assert rollout.data.sum() == report["defended"]["bytes"]
    assert rollout.seconds.sum() == pytest.approx(report["defended"]["seconds"])


def test_a_replay_differs_only_from_the_reversed_pick_on():
    played, menus = batch(Picker(MENU)), [MENU.compiled()] * len(PAGES)
    first = played.play(menus).picks
    doubtful = played.doubtful(first)
    second = played.play(menus, doubtful).picks
    assert sorted(doubtful.link.tolist()) == list(range(len(PAGES)))
    for link, turn in zip(doubtful.link, doubtful.turn, strict=True):
        a, b = (each.only((each.link == link) & (each.turn <= turn)) for each in (first, second))
        assert torch.equal(a.observation, b.observation)
        assert (a.leaves != b.leaves).nonzero().tolist() == [[turn]]


def test_a_path_of_its_own_is_blamed_and_a_shared_one_is_not():
    watcher, worlds = Watcher(20, memory=50), np.zeros(20, int)
    paths = [np.int16([site == 0]) for site in range(20)]
    accuracy = [watcher.watch(paths, worlds) for _ in range(30)]
    assert accuracy[0] == pytest.approx(1 / 20) and accuracy[-1] == pytest.approx(2 / 20)
    blame = watcher.blame(paths, worlds)
    assert blame[0] > 0.99 and blame[1:].max() < 0.15


def test_an_interrupted_training_ends_where_a_whole_one_does(tmp_path, monkeypatch):
    def trained(cache):
        return Fitting(PAGES, tmp_path / cache, effort=0.08).model(RECIPES["standard"])

    whole, step = trained("whole"), training.Trainer.step

    def interrupted(trainer, *arguments, **named):
        if trainer.judge.steps == 11:
            raise KeyboardInterrupt
        step(trainer, *arguments, **named)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training.Trainer, "step", interrupted)
        trained("parts")
    resumed = trained("parts")
    assert resumed.layout.menu() == whole.layout.menu() != MENU
    assert torch.equal(resumed.picker.correction.last, whole.picker.correction.last)


def test_trained_folders_run_and_leave_the_closed_world_out(needs_engine, tmp_path, monkeypatch):
    seen, visits = set(), _sim.Runs.visits

    class Spied:
        @staticmethod
        def visits(pages, *arguments, **named):
            seen.update(pages.sites)
            return visits(pages, *arguments, **named)

    pages = save_pages(tmp_path / "pages.jsonl", 108)
    flags = [f"--cache={tmp_path / 'cache'}", "--effort=0.01", "--leave-out=1", "--level=light"]
    folders = [f"--out={tmp_path / 'model' / 'paced'}", f"--rivals={tmp_path}"]
    monkeypatch.setattr(training, "_sim", type("Sim", (), {**vars(_sim), "Runs": Spied}))
    assert main(["train-paced", pages, *flags, *folders]) == 0
    assert seen == set(range(100, 108))
    for name in ("model", "rule", "constant"):
        flags = ["--sites=2", "--level=light", f"--models={tmp_path / name}"]
        assert b"custom" in subprocess.check_output(
            [find_binary(), "simulate", "generated", *flags]
        )


def test_traces_are_refused_with_the_cause(tmp_path, capsys):
    assert main(["train-paced", "loads.npz", f"--out={tmp_path}"]) != 0
    assert "pages, not traces" in capsys.readouterr().err
