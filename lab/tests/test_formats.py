import os
import pickle
import random

import numpy as np
import pytest

from sadlab.cli import main
from sadlab.formats import Reading, read, text
from sadlab.traces import TraceError, Traces

WANG = {"0-0": "0\t1\n0.5\t-1\n", "0-1": "0\t-1\n0.25\t-1\n2\t1\n", "1-0": "0\t1\n1\t1\n"}
DIRECTIONS = np.array([[1, -1, 0, 0], [-1, -1, 1, 0], [1, 1, 0, 0]])
TIMES = [0, 0.5, 0, 0.25, 2, 0, 1]
LABELS = [0, 0, 1]


def folder_of(root, files):
    for name, content in files.items():
        path = root / "set" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root / "set"


def npz_of(root, **arrays):
    np.savez_compressed(root / "set.npz", **arrays)
    return root / "set.npz"


def pickles_of(root, x, y=LABELS, protocol=2):
    pair = {"X_test_NoDef.pkl": x, "y_test_NoDef.pkl": y}
    return folder_of(root, {name: pickle.dumps(item, protocol) for name, item in pair.items()})


def assert_is_the_sample(traces, timed=True):
    assert traces.direction.tolist() == [1, -1, -1, -1, 1, 1, 1]
    assert traces.lengths.tolist() == [2, 3, 2]
    assert traces.label.tolist() == LABELS
    assert traces.real is None
    assert traces.time == (pytest.approx(TIMES, abs=2e-6) if timed else None)


@pytest.mark.parametrize(
    "content",
    [
        WANG["0-1"],
        "0\t-1\r\n0.25\t-1\r\n2\t1\r\n",
        "\ufeff0 -1\n  0.25   -1 \n2 \t+1",
        "\n0.0\t-1.0\n\n \t\n2.5e-1\t-1.0\n2.0\t1.0\n\n",
        '# time direction\n"0"\t"-1"\n"0.25"\t"-1"\n"2"\t"1"\n',
        "1700000000.5\t-1\n1700000000.75\t-1\n1700000002.5\t1\n",
    ],
)
def test_wang_text_reads_the_same_however_it_was_saved(tmp_path, content):
    assert_is_the_sample(read(folder_of(tmp_path, WANG | {"0-1": content})))


def test_stray_files_are_left_out_and_named(tmp_path, caplog):
    strays = {".DS_Store": b"\0\xff", "._0-0": b"\0", "0-0~": "x", "README.md": "x", "7/a": "x"}
    strays["notes-2.txt"] = "x"
    assert_is_the_sample(read(folder_of(tmp_path, WANG | strays)))
    assert "left out 6" in caplog.text and "README.md" in caplog.text


def test_wang_names_give_labels_in_numeric_order(tmp_path):
    files = {"10-0.cell": "0 1", "2-10": "0 1\n0 1", "2-9": "0 1\n0 1\n0 -888", "0": "0 1"}
    traces = read(folder_of(tmp_path, files))
    assert traces.label.tolist() == [2, 2, 10, -1]
    assert traces.lengths.tolist() == [3, 2, 1, 1]
    assert np.flatnonzero(~traces.real).tolist() == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0\t1\n\n0.5\n1\t1\n", "line 3: expected two numbers"),
        ("time\tdirection\n0\t1\n", "line 1: expected two numbers"),
        ("0\t1\n0,5\t-1\n", "line 2: expected two numbers"),
        ("0\t1\t512\n", "line 1: expected two numbers"),
        ("0\t1\n\n1\t0\n", "line 3: the second number"),
        ("1\t0.25\n", "line 1: the second number"),
        ("0\t1\nnan\t1\n", "line 2: the time is not a finite"),
        ("#DIV/0!\t1\n0\t1\n", "line 1: expected two numbers"),
        ("1\t1\n0.5\t1\n", "line 2: the time is earlier"),
        ("0\t1\n".encode("utf-16"), "line 1: not UTF-8"),
        ("\n", "holds no cells"),
    ],
)
def test_a_broken_file_gets_its_name_line_and_cause(tmp_path, content, message):
    with pytest.raises(TraceError, match=f"0-1.*{message}"):
        read(folder_of(tmp_path, WANG | {"0-1": content}))


def test_broken_files_are_reported_together(tmp_path):
    with pytest.raises(TraceError, match=r"(?s)0-0, line 1.*1-0, line 1"):
        read(folder_of(tmp_path, WANG | {"0-0": "x", "1-0": "y"}))


def test_an_oversized_file_is_refused_unread(tmp_path):
    folder = folder_of(tmp_path, WANG)
    os.truncate(folder / "0-1", text.MAX_FILE_BYTES + 1)
    with pytest.raises(TraceError, match="0-1: over the limit"):
        read(folder)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"README": ""}, "no traces here"),
        (WANG | {"0-0.cell": "0 1"}, "name the same load"),
        ({"a/1.csv": "0,1", "a/1.cell": "0 1"}, "name the same load"),
        (WANG | {"0/0.log": "0,s"}, "both Wang-style text and Maybenot logs"),
        ({"0/0.log": "0,s\n5,sent\n"}, "0.log, line 2: the event must be"),
        ({"0/0.log": "0,s\n0.5,r\n"}, "line 2: the time must be whole nanoseconds"),
        ({"X_test_NoDef.pkl": ""}, "y_test_NoDef.pkl: no such file"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(tmp_path, files, message):
    with pytest.raises(TraceError, match=message):
        read(folder_of(tmp_path, files))


def test_maybenot_logs(tmp_path):
    files = {
        "0/9.log": "0;s\n500000000;r\n",
        "0/10.log": "7,rn,514\r\n\r\n250000007, r\r\n2000000007.0\tsn\r\n",
        "1/0001-0000-0000.log": "0,s\n1000000000,s",
        "1/notes.txt": "x",
    }
    assert_is_the_sample(read(folder_of(tmp_path, files)))
    traces = read(folder_of(tmp_path, {"unmonitored/0.log": "0,s\n1,rp\n2,sp"}))
    assert traces.label.tolist() == [*LABELS, -1]
    assert traces.direction[~traces.real].tolist() == [-1, 1]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize(
    "x",
    [
        DIRECTIONS.tolist(),
        list(DIRECTIONS.astype(np.float32)),
        [list(row) for row in DIRECTIONS],
        DIRECTIONS.astype(">i2"),
        np.asfortranarray(DIRECTIONS),
        DIRECTIONS[:, :, None] * 512.0,
    ],
)
def test_df_pickles_of_every_shape(tmp_path, x, protocol):
    assert_is_the_sample(read(pickles_of(tmp_path, x, np.array(LABELS), protocol)), timed=False)


def test_a_python_2_pickle(tmp_path):
    x = (
        b"\x80\x02cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x03K\x04\x86cnumpy\ndtype\nU\x02i1K\x00K\x01\x87R"
        b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89U\x0c%btb."
    ) % DIRECTIONS.astype(np.int8).tobytes()
    folder = folder_of(tmp_path, {"X_test_A.pkl": x, "y_test_A.pkl": b"(lp0\nI0\naI0\naI1\na."})
    assert_is_the_sample(read(folder / "X_test_A.pkl"), timed=False)


def test_df_open_world_labels_become_unmonitored(tmp_path):
    parts = {"train": [0, 1, 2], "test_Mon": [1, 0, 1], "test_Unmon": [2, 2, 2]}
    files = {f"y_{part}_NoDef.pkl": pickle.dumps(y) for part, y in parts.items()}
    files |= {f"X_{part}_NoDef.pkl": pickle.dumps(DIRECTIONS) for part in parts}
    assert read(folder_of(tmp_path, files)).label.tolist() == [0, 1, -1, 1, 0, 1, -1, -1, -1]


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    in_npz = npz_of(tmp_path, data=DIRECTIONS, labels=np.array([MakesAFolder()] * 3))
    for path in (pickles_of(tmp_path, MakesAFolder()), in_npz):
        with pytest.raises(TraceError, match=r"refused.*mkdir"):
            read(path)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(TraceError, match=r"refused.*dictionary"):
        read(pickles_of(tmp_path, {"a": 1}))


def test_damaged_files_are_read_or_refused_and_never_crash(tmp_path):
    rng = random.Random(1)
    npz = npz_of(tmp_path, data=DIRECTIONS, labels=np.array(["a", "a", "b"], object))
    refused = 0
    for path in (npz, pickles_of(tmp_path, DIRECTIONS) / "X_test_NoDef.pkl"):
        clean = path.read_bytes()
        for _ in range(300):
            damaged = bytearray(clean)
            damaged[rng.randrange(len(clean))] = rng.randrange(256)
            path.write_bytes(damaged)
            try:
                read(path).check()
            except TraceError as error:
                assert path.stem[1:] in str(error)
                refused += 1
    assert refused > 200


@pytest.mark.parametrize("kind", [object, "U9", "S9"])
def test_awf_names_are_numbered(tmp_path, kind):
    labels = np.array(["a.test", "a.test", "b.test"], kind)
    path = npz_of(tmp_path, data=DIRECTIONS.astype(np.int16), labels=labels)
    assert_is_the_sample(read(path), timed=False)


@pytest.mark.parametrize("first", [0, 1e-7, 3])
def test_wflib_with_times(tmp_path, first):
    x = DIRECTIONS * (np.array([[0, 0.5, 0, 0], [0, 0.25, 2, 0], [0, 1.0, 0, 0]]) + first)
    x[2, :2] += 1e-7
    assert_is_the_sample(read(npz_of(tmp_path, X=x, y=np.array(LABELS, float))))


def test_wflib_with_directions_only(tmp_path):
    assert_is_the_sample(read(npz_of(tmp_path, X=DIRECTIONS[:, None], y=LABELS)), timed=False)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1, 0, -1]], [0], "row 0: column 1 is 0"),
        ([[0.0, 1, -1]], [0], "row 0: column 0 is 0"),
        ([[1, 1], [0, 0]], [0, 0], "row 1: the trace has no cells"),
        ([[1, np.inf]], [0], "row 0: column 1 is not a finite"),
        ([[2, -1.5]], [0], "row 0: the time in column 1 is earlier"),
        ([[0, 2, -3]], [0], "row 0: column 0 is an integer 0"),
        ([[0] * 600 + [0.5]], [0], "row 0: it begins with 600 zeros"),
        ([[1]] * 70 + [[0.5]], [0] * 71, "row 70: column 0 is a fraction"),
        ([[1, 1]], [[0, 1]], "multi-tab"),
        ([[1, 1]], [0, 1], "2 labels for 1 traces"),
        ([[1, 1]], [0.5], "row 0: 0.5 is neither"),
    ],
)
def test_a_broken_matrix_gets_its_row_and_cause(tmp_path, x, y, message):
    with pytest.raises(TraceError, match=rf"set\.npz.*{message}"):
        read(npz_of(tmp_path, X=x, y=y))


def test_a_likely_open_world_is_not_taken_for_a_site(tmp_path):
    path = npz_of(tmp_path, X=np.ones((7, 2)), y=[0, 1, 2, 2, 2, 2, 2])
    with pytest.raises(TraceError, match="--unmonitored 2"):
        read(path)
    assert read(path, 2).label.tolist() == [0, 1] + [-1] * 5
    assert read(path, "none").label.max() == 2
    assert read(path, "all").label.max() == -1


@pytest.mark.parametrize(("to", "name"), [("sad", "a.npz"), ("wflib", "b.npz"), ("wang", "c")])
def test_converting_keeps_what_an_observer_sees(tmp_path, to, name):
    source = folder_of(tmp_path, WANG | {"5": "0 1\n3 -888"})
    assert main(["convert", str(source), str(tmp_path / name), "--to", to]) == 0
    before, after = read(source), read(tmp_path / name)
    assert after.direction.tolist() == before.direction.tolist()
    assert after.label.tolist() == [*LABELS, -1]
    assert after.time == pytest.approx(before.time, abs=2e-6)
    assert (after.real is None) == (to != "sad")


def test_wflib_output_is_what_wflib_expects(tmp_path, capsys):
    source = folder_of(tmp_path, {"4-0": "0 -1\n1 1\n2 1", "9-0": "0 1", "0": "0 1"})
    main(["convert", str(source), str(tmp_path / "out.npz"), "--to", "wflib", "--length", "2"])
    with np.load(tmp_path / "out.npz") as written:
        assert np.sign(written["X"]).tolist() == [[-1, 1], [1, 0], [1, 0]]
        assert written["y"].tolist() == [0, 1, 2]
    assert "1 loads were cut" in capsys.readouterr().out


def test_a_refused_conversion_changes_nothing(tmp_path, capsys):
    source = npz_of(tmp_path, X=DIRECTIONS, y=LABELS)
    assert main(["convert", str(source), str(tmp_path / "out"), "--to", "wang"]) == 1
    assert "needs cell times" in capsys.readouterr().err
    assert main(["convert", str(source), str(source)]) == 1
    assert list(tmp_path.iterdir()) == [source]
    assert main(["convert", str(source), str(tmp_path / "out.npz")]) == 0
    assert_is_the_sample(Traces.load(tmp_path / "out.npz"), timed=False)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_cells_that_tie_at_time_zero_keep_their_directions(tmp_path, kind):
    x = np.array([[0.0, 0.0, -0.31, 0.35, 0], [-0.0, 0.0, -0.0, 1, 0], [0.0, -1, 0, 0, 0]], kind)
    for path in (
        npz_of(tmp_path, X=x, y=LABELS),
        pickles_of(tmp_path, x.tolist()),
    ):
        traces = read(path)
        assert traces.direction.tolist() == [1, 1, -1, 1, -1, 1, -1, 1, 1, -1]
        assert traces.time == pytest.approx([0, 0, 0.31, 0.35, 0, 0, 0, 1, 0, 1])


def test_whole_seconds_are_not_taken_for_sizes(tmp_path):
    traces = read(npz_of(tmp_path, X=[[0.0, -2, 7], [1, 1, 0]], y=[0, 1]))
    assert traces.direction.tolist() == [1, -1, 1, 1, 1]
    assert traces.time.tolist() == [0, 2, 7, 0, 0]


def sized(root, form, sizes):
    """One load of packets that are a second apart."""
    rows, padded = list(enumerate(sizes)), np.array([[*sizes, 0]])
    if form == "wflib":
        return npz_of(root, X=padded.astype(float), y=[0])
    if form == "awf":
        return npz_of(root, data=padded.astype(np.int16), labels=["a"])
    if form == "df":
        return pickles_of(root, padded, [0])
    lines = {
        "0-0": [f"{at}\t{size}" for at, size in rows],
        "0/0.log": [f"{at * 10**9},{'s' if size > 0 else 'r'},{abs(size)}" for at, size in rows],
        "0/0.csv": ["time,size", *(f"{at},{size}" for at, size in rows)],
    }
    return folder_of(root, {form: "\n".join(lines[form])})


@pytest.mark.parametrize("form", ["0-0", "0/0.log", "0/0.csv", "wflib", "awf", "df"])
@pytest.mark.parametrize(
    ("sizes", "cells"),
    [
        ([543, -1448], [1, -3]),
        ([543, -1448, -1448, -1448, 888, -796], [1, -3, -3, -2, 2, -2]),
        ([200, -200, 200, -200, 0, 200, -200, 200], [0, 0, 1, -1, 0, 0, 0, 1]),
        ([543, -543] * 20, [1, -1] * 20),
        ([566, -52, -1080, 52] * 12, [1, 0, -2, 0] * 12),
    ],
    ids=["rising", "carried, and 888 is a size", "small", "lone cells", "with headers"],
)
def test_packets_become_cells_in_every_format(tmp_path, form, sizes, cells):
    traces = read(sized(tmp_path, form, sizes))
    assert traces.direction.tolist() == np.sign(cells).repeat(np.abs(cells)).tolist()
    assert traces.real is None
    if "0" in form:
        time = np.arange(len(cells)).repeat(np.abs(cells))
        assert traces.time.tolist() == (time - time[0]).tolist()
    else:
        assert traces.time is None


def test_the_user_can_say_what_a_size_holds(tmp_path, caplog):
    path = sized(tmp_path, "0-0", [1100, -2100, *[52] * 3])
    assert len(read(path).direction) == 6 and "took 52 bytes of headers" in caplog.text
    assert len(read(path, reading=Reading(header_bytes=100, cell_bytes=100)).direction) == 30


def test_maybenot_padding_is_carried_apart_from_data(tmp_path):
    traces = read(folder_of(tmp_path, {"0/0.log": "0,r,700\n1,rp,1400\n2,r,328\n3,rp,142"}))
    assert traces.real.tolist() == [True, False, False, False, True]


@pytest.mark.parametrize(
    ("sizes", "message"),
    [([1, -1] * 9 + [999], "neither directions nor"), ([3, -9], "no cell"), ([2**40], "over 20")],
)
def test_values_that_are_no_sizes_are_refused(tmp_path, sizes, message):
    with pytest.raises(TraceError, match=f"0-0: .*{message}"):
        read(sized(tmp_path, "0-0", sizes))


def loads_named(root, names):
    """The load of each name has as many cells as its place in the list."""
    line = {".log": "0,s\n", ".csv": "0,1\n"}
    files = {name: line.get(name[-4:], "0 1\n") * at for at, name in enumerate(names, start=1)}
    return folder_of(root, files)


@pytest.mark.parametrize(
    "names",
    [
        ["a.com/visit-9.csv", "a.com/visit-10.csv", "b.org/x.csv", "unmonitored/1.csv"],
        ["a.com/9", "a.com/10.txt", "b.org/0.cell", "Unmonitored/0.log"],
        ["a.com-9", "a.com-10", "b.org-0", "0"],
        ["a.com_9.csv", "a.com_10.csv", "b.org_0.csv", "7.csv"],
    ],
)
def test_sites_are_named_by_folder_or_file(tmp_path, names):
    traces = read(loads_named(tmp_path, [*names, "sites.csv", "a.com/tor.log"]))
    assert traces.lengths.tolist() == [1, 2, 3, 4]
    assert traces.label.tolist() == [0, 0, 1, -1]
    assert traces.names == {0: "a.com", 1: "b.org"}


def test_one_sites_folder_or_file_is_that_site(tmp_path):
    root = loads_named(tmp_path, ["b/visit-1.csv", "b/visit-2.csv", "a/1.csv", "c/1.csv"])
    traces = read([root / "b", root / "c" / "1.csv", root / "a"])
    assert [traces.names[label] for label in traces.label] == ["b", "b", "c", "a"]


def test_a_class_folder_of_maybenot_logs_is_one_site_and_not_one_for_each_page(tmp_path):
    assert read(loads_named(tmp_path, ["0003-0000-0.log", "0003-0001-0.log"])).label.tolist() == [
        3,
        3,
    ]


def test_a_name_is_one_site_across_inputs_and_conversions(tmp_path, capsys):
    first = loads_named(tmp_path / "1", ["b.org/1", "c.net/1"])
    second = npz_of(tmp_path, data=DIRECTIONS, labels=["c.net", "a.com", "b.org"])
    numbered = loads_named(tmp_path / "2", ["0-0", "1-0"])
    for to in ("sad", "wflib"):
        assert main(["convert", str(first), str(tmp_path / f"{to}.npz"), "--to", to]) == 0
        assert "sites: 0=b.org, 1=c.net" in capsys.readouterr().err
    for each in (first, tmp_path / "sad.npz", tmp_path / "wflib.npz"):
        assert read([each, second]).label.tolist() == [1, 2, 2, 0, 1]
        assert read([second, each]).label.tolist() == [2, 0, 1, 1, 2]
        assert read([each, numbered]).label.tolist() == [2, 3, 0, 1]
    assert read([first, second], "b.org").label.tolist() == [-1, 1, 1, 0, -1]


def test_dummies_keep_their_places_among_loads_without(tmp_path):
    source = folder_of(tmp_path, {"0-0": "0 1\n0 1", "0-1": "0 -888\n0 1", "0-2": "0 -1"})
    assert main(["convert", str(source), str(tmp_path / "out.npz")]) == 0
    for traces in (read(source), Traces.load(tmp_path / "out.npz")):
        assert traces.real.tolist() == [True, True, False, True, True]
