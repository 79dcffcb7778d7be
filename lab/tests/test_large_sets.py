import argparse
import tracemalloc

import numpy as np
import pytest

from sadlab.cli import main
from sadlab.commands import options
from sadlab.formats import read
from sadlab.traces import TraceError, Traces

SITES, LOADS, WIDTH = 8, 100, 20_000
CELLS = SITES * LOADS * WIDTH


@pytest.fixture(scope="module")
def awf(tmp_path_factory):
    """A load's rank within its site is the place of its one upstream cell."""
    data = np.full((SITES * LOADS, WIDTH), -1, np.int8)
    data[np.arange(len(data)), np.arange(len(data)) % LOADS] = 1
    labels = np.repeat([f"site{site}.test" for site in range(SITES)], LOADS).astype(object)
    path = tmp_path_factory.mktemp("large") / "awf.npz"
    np.savez_compressed(path, data=data, labels=labels)
    return path


@pytest.fixture
def over_the_limit(monkeypatch):
    for module in ("archive", "formats.selection", "commands.options"):
        monkeypatch.setattr(f"sadlab.{module}.MAX_CELLS", CELLS // 2)
    monkeypatch.setattr("sadlab.formats.sad.PIECE_CELLS", 2**16)


def worlds(*words):
    parser = argparse.ArgumentParser()
    options.add_common(parser)
    return options.read_worlds(parser.parse_args(map(str, words)))


def ranks(traces):
    return (np.flatnonzero(traces.direction == 1) % WIDTH).tolist()


def test_convert_holds_only_a_piece_of_a_set(awf, tmp_path, over_the_limit, monkeypatch):
    tracemalloc.start()
    assert main(["convert", str(awf), str(tmp_path / "ours.npz")]) == 0
    assert main(["convert", str(tmp_path / "ours.npz"), str(tmp_path / "again.npz")]) == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < CELLS / 4
    monkeypatch.undo()
    assert ranks(Traces.load(tmp_path / "again.npz")) == list(range(LOADS)) * SITES


def test_attacks_get_every_site_of_a_set_over_the_limit(awf, tmp_path, over_the_limit, caplog):
    assert main(["convert", str(awf), str(tmp_path / "ours.npz")]) == 0
    for path in (awf, tmp_path / "ours.npz"):
        closed, _ = worlds(path)
        assert ranks(closed) == [0, 16, 33, 50, 66, 83] * SITES
        assert closed.label.tolist() == np.arange(SITES).repeat(6).tolist()
        assert ranks(worlds(path, "--loads-per-site", 4)[0]) == [0, 25, 50, 75] * SITES
        with pytest.raises(TraceError, match=r"over the limit.*--loads-per-site"):
            read(path)
    assert caplog.text.count("only 48 of its 800 loads") == 2


def test_a_set_within_the_limit_is_read_whole_but_for_the_presets_open_world(awf):
    closed, mixed = worlds(awf, "--preset", "tiny", "--unmonitored", "site0.test")
    assert ranks(closed) == list(range(LOADS)) * (SITES - 1)
    assert ranks(mixed)[len(closed) :] == [at * LOADS // 30 for at in range(30)]
    assert (mixed.label[len(closed) :] == -1).all()


def test_a_fault_in_a_later_piece_names_its_trace(tmp_path, monkeypatch):
    monkeypatch.setattr("sadlab.formats.sad.PIECE_CELLS", 2)
    np.savez(tmp_path / "a.npz", direction=[1, 1, 1, 1, 1, 0], offsets=[0, 2, 4, 6], label=[0] * 3)
    with pytest.raises(TraceError, match="trace 2, cell 1"):
        read(tmp_path / "a.npz")
