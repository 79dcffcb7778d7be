import re
from dataclasses import replace

import pytest

from sadlab.cli import main
from sadlab.commands.report import EXPERIMENTS
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.report import page


def run(command, traces, folder, *options):
    traces.save(folder / "loads.npz")
    common = [str(folder / "loads.npz"), "--preset=tiny", f"--cache={folder / 'cache'}"]
    return main([command, *common, *options])


def test_the_tiny_preset_runs_every_experiment(needs_engine, make_loads, tmp_path):
    out = tmp_path / "out"
    assert run("report", make_loads(unmonitored=30), tmp_path, f"--out={out}") == 0
    text = (out / "paper.md").read_text() + (out / "comparison.md").read_text()
    assert re.findall(r"<!-- begin (\S+) -->", text) == list(EXPERIMENTS)
    assert all((out / plot).stat().st_size for plot in re.findall(r"\]\((\S+\.png)\)", text))
    assert re.search(
        r"\| `paper` \| \+[34]\d% \| \+0% \| [\d.]+% .* \| [\d.]+% \| [\d.]+% \|", text
    )
    assert text.count(f"--preset=tiny --cache={tmp_path / 'cache'} --out={out}`") == len(
        EXPERIMENTS
    )


def test_a_set_without_times_gets_what_needs_none(loads, tmp_path):
    options = ["--only=live", "--only=retraining", "--only=comparison", f"--out={tmp_path}"]
    assert run("report", replace(loads, time=None), tmp_path, *options) == 0
    assert "Not run: the engine needs cell times" in (tmp_path / "paper.md").read_text()
    comparison = (tmp_path / "comparison.md").read_text()
    assert "| Walkie-Talkie (simulated) | +" in comparison
    assert "these loads have no times: `paper`; FRONT." in comparison


def test_a_missing_engine_is_reported_before_any_work(loads, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SAD_PT", str(tmp_path / "absent"))
    assert run("report", loads, tmp_path, f"--out={tmp_path}") == 1
    assert "SAD_PT is" in capsys.readouterr().err
    assert not (tmp_path / "cache").exists()


def test_unmonitored_loads_alone_are_refused(make_loads, tmp_path, capsys):
    assert run("attack", make_loads(sites=0, unmonitored=10), tmp_path) == 1
    assert "fewer than two monitored sites" in capsys.readouterr().err


def test_train_writes_a_folder_that_the_engine_runs(needs_engine, loads, tmp_path):
    assert run("train", loads, tmp_path, f"--out={tmp_path / 'paper'}") == 0
    defended = Engine("paper", injection_rate=1.0, models=tmp_path)(loads, 0)
    assert 0.8 < (~defended.real).sum() / defended.real.sum() < 1.05


def test_writing_a_section_again_keeps_the_text_around_it(tmp_path):
    path = tmp_path / "page.md"
    page.write(path, "Title", "one", page.Section("First", ["old"]))
    path.write_text(path.read_text() + "\nMy remark.\n")
    page.write(path, "Title", "one", page.Section("First", ["new"]))
    assert path.read_text() == (
        "# Title\n\n<!-- begin one -->\n\n## First\n\nnew\n\n<!-- end one -->\n\nMy remark.\n"
    )


def test_a_page_with_a_lost_mark_is_left_alone(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("<!-- begin one -->\nMy remark.\n")
    with pytest.raises(LabError, match="put that line back"):
        page.write(path, "Title", "one", page.Section("First", []))
    assert path.read_text().endswith("My remark.\n")
