import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from sadlab.cli import main
from sadlab.errors import LabError
from sadlab.traces import Traces
from sadlab.wire import bulk, costs, endurance, isolation, streams, tap
from sadlab.wire.folds import folds
from sadlab.wire.report import report
from sadlab.wire.site import read_pages
from sadlab.wire.visits import FRAME_BYTES, Recording, Setup, Visit, to_traces

SETUP = Setup(["a.html", "b.html"], 25, 88, 50_000, None)


def visit(page=0, number=0, seconds=(0, 1), signed_bytes=(536, -536), load_seconds=1.0):
    return Visit(page, number, list(seconds), list(signed_bytes), load_seconds, 500, 0)


def test_a_recording_resumes_only_with_the_same_setup(tmp_path):
    recording = Recording(tmp_path / "plain")
    recording.begin(SETUP)
    recording.add(visit(page=1))
    recording.begin(SETUP)
    assert sorted(recording.missing(2)) == [(0, 0), (0, 1), (1, 1)]
    with pytest.raises(LabError, match="other link_delay_ms"):
        recording.begin(replace(SETUP, link_delay_ms=50))
    assert recording.visits() == [visit(page=1)]


def test_records_become_their_slots_and_other_bytes_the_slots_that_they_fill():
    seen = visit(seconds=[0, 1, 2, 3], signed_bytes=[FRAME_BYTES, -1656, 2 * FRAME_BYTES, -536])
    assert to_traces([seen], "paced").direction.tolist() == [1, -1, -1, -1, 1, 1, -1]
    assert to_traces([seen], "plain").time.tolist() == [0, 0, 1, 1, 1, 1, 2, 2, 2, 3]


def test_the_tap_waits_for_quiet_and_for_whole_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(tap, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(tap, "WRITE_LAG", 0.0)
    start = float(int(time.time()))
    path = tmp_path / "tap"
    path.write_text(f"{start - 1}\t9\n{start + 1.25}\t536\n{start + 2}\t-10")
    observer = tap.Tap(path)
    asyncio.run(observer.wait_for_quiet())
    assert time.time() > start + 1.25
    assert observer.take(start) == ([1.25], [536])
    with path.open("a") as file:
        file.write("72\n")
    assert observer.take(start) == ([2.0], [-1072])
    with pytest.raises(LabError, match="bypassed the link"):
        observer.take_load(start, body_bytes=1)


def test_the_tap_gives_up_on_a_link_that_stays_busy(tmp_path, monkeypatch):
    monkeypatch.setattr(tap, "QUIET_SECONDS", 0.5)
    monkeypatch.setattr(tap, "PATIENCE_SECONDS", 1.0)
    path = tmp_path / "tap"
    path.write_text(f"{time.time()}\t536\n")
    observer = tap.Tap(path)
    assert not observer.is_busy()
    with path.open("a") as file:
        file.writelines(f"{time.time() + tenths / 10}\t568\n" for tenths in range(600))
    assert observer.is_busy()
    assert asyncio.run(observer.wait_for_quiet()) is False


def test_a_predicted_load_ends_with_the_last_cell_before_the_load_event():
    seen = visit(seconds=[0, 1, 3], signed_bytes=[1, -1, -1], load_seconds=1.5)
    simulated = Traces(
        direction=np.array([1, -1, -1, -1], np.int8),
        time=np.array([0, 1.25, 1.25, 9], np.float32),
        offsets=np.array([0, 4]),
        label=np.zeros(1, np.int32),
        real=np.array([True, False, True, True]),
    )
    prediction = costs.predicted([seen], to_traces([seen], "plain"), simulated)
    assert prediction.load_seconds.tolist() == [1.75]
    assert prediction.link_bytes.tolist() == [2 * FRAME_BYTES + (FRAME_BYTES + 536 + 16)]


def test_folds_test_each_load_once_and_never_learn_from_it():
    traces = to_traces([visit(page) for page in range(3) for _ in range(20)], "plain")
    splits = list(folds(traces))
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(60))
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(60))
        assert [np.bincount(traces.label[part]).min() for part in split] == [14, 2, 4]


def test_the_report_tells_a_leaking_route_from_one_that_hides(tmp_path):
    for route, sizes in (("plain", (5000, 15000)), ("obfs4", (20000, 20000))):
        recording = Recording(tmp_path / route)
        recording.begin(SETUP)
        for page, size in enumerate(sizes):
            for number in range(5):
                recording.add(visit(page, number, signed_bytes=[size // 10, -size]))
    tables = report(tmp_path, ["cumul", "rates"])
    assert "| plain | 100.0% (72-100) | 100.0% (72-100) |" in tables
    assert "| obfs4 | 50.0% (24-76) | 50.0% (24-76) |" in tables
    assert "| obfs4 | 22 | +100% (100 to 100) | 1.00 |" in tables


def test_a_transfer_is_compared_with_the_first_route_in_its_direction():
    made = {
        ("download", "obfs4"): [bulk.Transfer(10**6, 10, 2_000_000, 1_000_000)],
        ("upload", "obfs4"): [bulk.Transfer(10**6, 2, 1_000_000, 1_000_000)],
        ("upload", "paced"): [
            bulk.Transfer(10**6, 2, 1_000_000, 1_000_000, timeouts=2),
            bulk.Transfer(10**6, 6, 2_000_000, 1_000_000, quiet=False),
        ],
    }
    row = "| upload, 1 MB | paced | 2.0, 6.0 | 2.00 | 2.0 | 1.5 | +50% | 2 | 1 |"
    assert row in bulk.summary(made, "obfs4")


def test_a_long_run_shows_growth_and_counts_lone_frames_apart():
    times, sizes = [10, 20, 20.1, 3000], [500, 500, 500, 1_000_000]
    outcome = endurance.Outcome(3600, times, sizes, [1, 1, 1, 9])
    assert outcome.lone_megabytes_an_hour() == pytest.approx(0.0005)
    tables = endurance.summary({("chat", "paced"): outcome})
    assert "| chat | paced | 1.00 | 0.01 | 4.00 | 0.00 |" in tables
    assert "| chat | paced | 4 | 1.00 | 1.00 | 9.00 |" in tables


@pytest.mark.parametrize(
    ("arrives", "ends", "fault"),
    [(b"abd", False, "wrong bytes"), (b"ab", True, "was cut"), (b"ab", False, "stalled")],
)
def test_a_stream_that_goes_wrong_stops_the_measurement(monkeypatch, arrives, ends, fault):
    monkeypatch.setattr(streams, "STALL_SECONDS", 0.01)

    async def receive():
        reader = asyncio.StreamReader()
        reader.feed_data(arrives)
        if ends:
            reader.feed_eof()
        await streams.Lane(None, reader).expect(b"abc")

    with pytest.raises(LabError, match=fault):
        asyncio.run(receive())


def test_a_page_list_is_checked(tmp_path):
    for name in SETUP.pages:
        (tmp_path / name).touch()
    listing = tmp_path / "pages.txt"
    listing.write_bytes(b"\xef\xbb\xbf# mine\r\n a.html \r\n\r\nb.html")
    assert read_pages(listing, tmp_path) == SETUP.pages
    listing.write_text("a.html\nc.html")
    with pytest.raises(LabError, match=r"line 2: 'c\.html' is not a file"):
        read_pages(listing, tmp_path)


def test_a_capture_starts_only_in_a_new_namespace():
    unshare = ["unshare", *isolation.UNSHARE]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this machine gives no network namespaces")
    twice = "from sadlab.wire.isolation import raise_loopback as up; up(); print('up'); up()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [*unshare, sys.executable, "-c", twice], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "up\n"
    assert "lo is up, so this is no new namespace" in done.stderr


@pytest.mark.skipif(
    not (os.environ.get("SAD_LAB_WIRE") and shutil.which("chromium-headless-shell")),
    reason="takes minutes: set SAD_LAB_WIRE=1, with tor and chromium-headless-shell at hand",
)
def test_a_real_browser_is_seen_with_its_padding(tmp_path):
    for name, size in (("a.html", 10_000), ("b.html", 200_000)):
        (tmp_path / name).write_text(f"<!--{'x' * size}-->")
    (tmp_path / "pages.txt").write_text("a.html\nb.html\n")
    command = ["wire", "capture", str(tmp_path / "out"), f"--root={tmp_path}"]
    command += [f"--pages={tmp_path}/pages.txt", "--routes=paced", "--visits=1", "--clients=1"]
    assert main(command) == 0
    seen = json.loads((tmp_path / "out/paced/1-0.json").read_text())
    assert seen["body_bytes"] == 200_007
    assert seen["load_seconds"] > 2 * SETUP.circuit_rtt
    assert sum(map(abs, seen["signed_bytes"])) > 1.2 * seen["body_bytes"]
