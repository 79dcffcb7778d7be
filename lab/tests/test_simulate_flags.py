import json
import subprocess

import numpy as np
import pytest

from sadlab.engine import find_binary
from sadlab.traces import Traces

pytestmark = pytest.mark.usefixtures("needs_engine")

PAGE = '{"site": 0, "requests": [[0, -1, 0, 5000, "document", 1]]}\n'


def simulate(folder, *words, given=None):
    command = [find_binary(), "simulate", "--profile=paper", *words]
    return subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.jsonl b.jsonl", "cannot take traces"),
        ("a.jsonl out.npz --undefended sub/../out.npz", "a file of their own"),
        ("a.jsonl out.npz --undefended new/", "not a folder"),
        ("download --drop-chance 0.5", "are for pages"),
        ("download --tour", "are for pages"),
        ("a.jsonl --seconds 60", "--seconds is for"),
        ("in.npz out.npz --link-rate 1Mbit", "already hold their link's rate"),
        ("b.jsonl out.npz", "from 0 up"),
    ],
)
def test_what_would_lose_a_file_or_mislead_is_refused(tmp_path, loads, words, cause):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.jsonl").write_text(PAGE)
    (tmp_path / "b.jsonl").write_text(PAGE.replace("0", "-5", 1))
    loads.save(tmp_path / "in.npz")
    done = simulate(tmp_path, *words.split())
    assert done.returncode == 1
    assert cause in done.stderr
    assert not (tmp_path / "out.npz").exists()
    assert "-5" in (tmp_path / "b.jsonl").read_text()


def test_a_pipe_and_a_folder_named_like_a_use_are_pages(tmp_path):
    (tmp_path / "video").mkdir()
    (tmp_path / "video/a.jsonl").write_text(PAGE)
    from_pipe = simulate(tmp_path, "/dev/stdin", given=PAGE).stdout
    assert from_pipe.startswith("1 visit")
    assert simulate(tmp_path, "video").stdout == from_pipe


def test_a_page_that_comes_first_costs_data_and_is_not_timed(tmp_path):
    (tmp_path / "a.jsonl").write_text(PAGE)

    def cost(*flags):
        done = simulate(tmp_path, "a.jsonl", "--json", "--visits=50", "--circuits-alike", *flags)
        return [json.loads(done.stdout)["undefended"][key] for key in ("bytes", "seconds")]

    assert np.divide(cost("--following"), cost()) == pytest.approx([2, 1], rel=0.1)


def test_a_tour_shuffles_its_pages_and_has_stragglers(tmp_path):
    lines = (PAGE.replace("0", str(site), 1) for site in range(8))
    (tmp_path / "a.jsonl").write_text("".join(lines))
    done = simulate(tmp_path, "a.jsonl", "--tour", "--undefended=plain.npz", "--circuits-alike")
    assert done.stdout.startswith("1 tour, ") and "MB an hour" in done.stdout
    plain = Traces.load(tmp_path / "plain.npz")
    rounds = plain.label.reshape(15, 8)
    assert (np.sort(rounds) == np.arange(8)).all() and len(np.unique(rounds, axis=0)) > 10
    # The page itself takes a second. Tor's own cells alone would be four in those twenty seconds.
    assert 15 < np.sum(plain.time > 10) / len(plain) < 60
    assert plain.time.min() == 0 and plain.time[: plain.offsets[-2]].max() < 30
