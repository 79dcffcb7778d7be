"""Maybenot's machines in the simulator, and the files that hold them."""

import json

import numpy as np
import pytest
from test_baselines import loads, real_times
from test_live_rivals import times, visits

from sadlab.defenses.maybenot import READY_MADE, from_file
from sadlab.errors import LabError
from sadlab.traces import DOWN, UP
from sadlab.visits.visiting import Costs

# Serialized by the crate. From its side's first cell on, a PAD pads every 0.25 s, a FLOOD without
# a pause, and a BLOCK blocks once for 0.9 s. ECHO answers each real cell with a dummy.
PAD = "02eNpti8EJADAIA5MO0JVKN/Ph4KKCiHifI4EDJidFEpBXt89A9P7uhdEatMUELw=="
PAD_BYPASS = "02eNpti8EJADAIA5MO0JVKN/Ph4KKCiHifI4EDJidFEpBXd2xH9P7uhdEatP4EMA=="
PAD_BYPASS_REPLACE = "02eNpti8EJADAIxO46QFcq3cyHgysKImI+gUCAyUmRBORVZgRH9P7uhfEatTYEMQ=="
PAD_REPLACE = "02eNpti8EJADAIA5MO0JVKN/Ph4IqCiHifSwIBJidFEpBXs1dGEL2/e2F8DbT9BDA="
FLOOD = "02eNqNi7EJAAAIw1If8zVPFxEcOpmlNBBwYkcSVJ6e+8XaBj23AYk="
ECHO = "02eNqNi8EJAAAIhLwWa7VGr34RPRL8CMLGSkkQPnOXD8eaQwUBiQ=="
BLOCK = "02eNqNyLEJACAMBdH7Wcch1KlsHd1CCCFFyGsODjL7kQR3+pbRtM7YsZUHo3gDDg=="
BLOCK_BYPASSABLE = "02eNqNyLEJACAQwMDk13EIdSpbR7cQRCzkrwkEXrGjwqxnG5LTRul3fxajzAMP"
BLOCK_A_DAY = "02eNqNyLEJACAMBdH72cMt7AUncRS3dB0LQUKKkNccHET2Ign2+FtGzTqtT9fUBdjyBFw="

THREE_UP = loads([(0, UP), (0.1, UP), (0.1, UP)])


@pytest.fixture
def written(tmp_path):
    def read(text, encoding="utf-8", idle_seconds=0.95):
        (tmp_path / "machines").write_bytes(text.encode(encoding))
        return from_file(tmp_path / "machines", idle_seconds)

    return read


def release(defenses, padding=(0, 0)):
    limits = dict(zip(("min_padding_frac", "max_padding_frac"), padding, strict=True))
    limits |= {"min_blocking_frac": 0, "max_blocking_frac": 0}
    document = {"client_limits": limits, "server_limits": limits, "defenses": defenses}
    return json.dumps(document, indent=2)


@pytest.mark.parametrize(
    ("machines", "real", "dummies"),
    [
        ([PAD], [0, 0.1, 0.1], [0.25, 0.5, 0.75, 1]),
        ([BLOCK], [0, 0.9, 0.9], []),
        ([BLOCK_BYPASSABLE, PAD], [0, 0.9, 0.9], [0.9, 0.9, 0.9, 1, 1.25, 1.5, 1.75]),
        ([BLOCK, PAD_BYPASS], [0, 0.9, 0.9], [0.9, 0.9, 0.9, 1, 1.25, 1.5, 1.75]),
        ([BLOCK_BYPASSABLE, PAD_BYPASS], [0, 0.9, 0.9], [0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75]),
        ([BLOCK_BYPASSABLE, PAD_REPLACE], [0, 0.9, 0.9], [1, 1.25, 1.5, 1.75]),
        ([BLOCK_BYPASSABLE, PAD_BYPASS_REPLACE], [0, 0.25, 0.5], [0.75, 1, 1.25]),
    ],
    ids=["pad", "block", "both", "sealed", "bypass", "replace", "bypass and replace"],
)
def test_padding_and_blocking_meet_as_their_flags_say(written, machines, real, dummies):
    defended = written("".join(f"client {machine}\n" for machine in machines))(THREE_UP, 0)
    assert defended.time[defended.real] == pytest.approx(real)
    assert defended.time[~defended.real] == pytest.approx(dummies)


def test_the_bridge_hears_of_a_cell_only_once_it_has_crossed(written):
    assert times(written(f"bridge {ECHO}")(THREE_UP, 0), DOWN) == pytest.approx([0.05, 0.15])


def test_a_blocked_request_delays_its_reply(written):
    defended = written(f"client {BLOCK}")(loads([(0, UP), (0.1, UP), (0.6, DOWN)]), 0)
    assert real_times(defended, DOWN) == pytest.approx([1.4])


def test_machines_that_block_or_pad_for_ever_are_ended(written):
    assert written(f"client {BLOCK_A_DAY}", idle_seconds=5)(THREE_UP, 0).time.tolist() == [0, 5, 5]
    with pytest.raises(LabError, match=r"maybenot:.*load 0: it takes over \d+ slots"):
        written(f"client {FLOOD}")(THREE_UP, 0)


def test_each_load_draws_a_defense_and_limits_from_a_release(written):
    pages = loads(*[[(0, UP)] * 4] * 60)
    defense = written(release([[[PAD], []], [[], []]], padding=(0.2, 0.5)), idle_seconds=10)
    assert set(defense(pages, 0).lengths - 4) == {0, 2, 3, 4}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        f"# Mine\n\nclient {PAD}\nserver\t{ECHO}\n",
        "A description\n" + json.dumps({"client": [PAD], "server": [ECHO], "note": None}),
        json.dumps({"client": [PAD], "server": [ECHO]}),
        json.dumps({"client": [PAD], "server": [ECHO]}, indent=1),
        release([[[PAD], [ECHO]]]),
        json.dumps(json.loads(release([[[PAD], [ECHO]]]))),
    ],
    ids=["plain", "defenses", "no description", "one defense", "release", "release in a line"],
)
def test_every_layout_is_read_with_windows_line_ends(written, text, encoding):
    defended = written(text.replace("\n", "\r\n"), encoding)(THREE_UP, 0)
    assert defended.direction[~defended.real].tolist() == [DOWN] * 2 + [UP] * 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "holds no machines"),
        (release([]), "holds no machines"),
        (PAD, "line 1: expected `client MACHINE` or `bridge MACHINE`"),
        (f"client {PAD}\nclient {PAD[:-24]}", "the client: machine 2: "),
        (f"bridge 01{PAD[2:]}", "the bridge: machine 1: .*version"),
        ("client front 1 5 5 0", "needs a budget of 2 or more"),
        ("client tamaraw nan 1", "needs an interval"),
        ("client regulator_client 1 1", "needs U"),
        ("bridge regulator_server 277 1 3 0 20", "needs R"),
        ("bridge scrambler_server 160 500 9 1", "needs an interval"),
        ('About\n{"client": []}', "line 2: 'server' is missing"),
        ('About\n{"client": [], "server": 3}', "line 2: the bridge's machines must be a list"),
        ('About\n{"client": [', "line 2: not JSON"),
        (release([[[]]]), "defense 1: expected the client's machines and the bridge's"),
        (release([[[], []]], padding=(0.5, 0.2)), "limits must be"),
        ("\xff\xd8\xff\xe0", "not text"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(written, text, message):
    with pytest.raises(LabError, match=f"machines: .*{message}"):
        written(text, "latin-1")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(LabError, match="absent: No such file"):
        from_file(tmp_path / "absent")


@pytest.mark.parametrize("name", READY_MADE)
def test_ready_made_machines_carry_visits_whole(name):
    rival, pages = READY_MADE[name], visits()
    defense = rival.build(**{name: knob.start for name, knob in rival.knobs.items()})
    first, again = (defense.carry(pages, np.random.default_rng(0)) for _ in range(2))
    assert np.array_equal(first.frames()[1], again.frames()[1])
    assert first.frames()[2].sum() == len(pages.carry().frames()[0])
    data, time, _ = Costs(*pages.carry().costs(), *first.costs()).price(slice(None))
    assert data > 0
    assert (time > 1e-6) == name.endswith(("regulator", "tamaraw", "scrambler"))


@pytest.mark.parametrize("name", [name for name, rival in READY_MADE.items() if rival.knobs])
@pytest.mark.parametrize("limit", ["least", "most"])
def test_the_limits_of_the_knobs_are_usable(name, limit):
    rival = READY_MADE[name]
    defense = rival.build(**{name: getattr(knob, limit) for name, knob in rival.knobs.items()})
    assert defense(loads([(0, UP), (0.5, DOWN), (0.6, DOWN)]), 0).real.sum() == 3


def test_tamaraw_keeps_its_interval_until_its_timer_ends():
    defended = READY_MADE["maybenot-tamaraw"].build()(loads([(0, UP), (0.5, UP), (0.5, UP)]), 0)
    assert real_times(defended, UP) == pytest.approx([0, 0.52, 0.56])
    assert np.diff(defended.time[:38]) == pytest.approx(0.04, abs=1e-5)
    assert 1.5 < defended.time[-1] < 1.55
