import asyncio
import json
import os
import random
import shutil
import ssl
from dataclasses import replace

import pytest
from h2 import events
from h2.connection import H2Connection

from sadlab.cli import main
from sadlab.errors import LabError
from sadlab.wire.browse import origins, pages, report
from sadlab.wire.browse.loads import Load
from sadlab.wire.browse.pages import Page, Request
from sadlab.wire.browse.simulated import simulate
from sadlab.wire.circuits import legs_with
from sadlab.wire.control import Control, Line, Refused
from sadlab.wire.draws import CELL_BYTES, Circuit, for_visit
from sadlab.wire.middles import Middles, Stretch
from sadlab.wire.tally import Tally
from sadlab.wire.visits import Recording, Setup

PAGE = Page(
    7,
    [
        Request(0, -1, 0, 20_000, "document", 0),
        Request(1, 0, 40, 200_000, "script", 1),
        Request(1, 1, 2000, 300, "xhr", 0),
    ],
)
SETUP = Setup(["a"], 25, 0, 50_000, None)
LOAD = Load(
    page=0,
    number=0,
    seconds=[0, 9],
    signed_bytes=[100_000, -1_100_000],
    load_seconds=4.0,
    body_bytes=220_300,
    failed_attempts=0,
    round_trip=0.3,
    cells_a_second=2000,
    ends=[1, 4, 7],
    connections=2,
    circuits=2,
    conflux=True,
    began_quiet=True,
    ended_quiet=True,
    tor_bytes=1_000_000,
    counts={"circuits": 5, "circuit_timeouts": 1, "streams": 2},
    circuit_timeout=1.5,
)


def test_a_page_has_loaded_with_its_first_response_and_all_that_count():
    assert PAGE.load_seconds([1, 4, 7]) == 4
    assert replace(PAGE, requests=PAGE.requests[:1]).load_seconds([1]) == 1


def test_pages_are_taken_from_the_whole_world_and_kept_unchanged(tmp_path):
    world = [replace(PAGE, site=site) for site in range(100)]
    chosen = pages.evenly(world, 30)
    assert sum(page.site < 50 for page in chosen) == 15
    pages.save(chosen, tmp_path)
    assert pages.read(tmp_path) == chosen
    with pytest.raises(LabError, match="has 100 sites"):
        pages.evenly(world, 101)


def test_a_visit_has_the_same_circuit_on_every_route():
    first, again, second = (Circuit.draw(for_visit(3, number)) for number in (0, 0, 1))
    assert first == again != second


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl for a certificate")
def test_responses_have_their_sizes_and_name_their_children(tmp_path):
    async def fetch_all():
        tls = origins.tls_context(tmp_path)
        trusting = ssl.create_default_context(cafile=tmp_path / "certificate.pem")
        async with origins.serving(PAGE, "x.test", tls, random.Random(0)) as served:
            reader, writer = await asyncio.open_connection(
                "127.0.0.1", served.port, ssl=trusting, server_hostname="name000.test"
            )
            http, bodies, ended = H2Connection(), {1: b"", 3: b"", 5: b""}, 0
            http.initiate_connection()
            for number, stream in enumerate(bodies):
                head = {":method": "GET", ":scheme": "https", ":authority": "x"}
                http.send_headers(stream, [*head.items(), (":path", f"/{number}?q")], True)
            while ended < len(bodies):
                writer.write(http.data_to_send())
                for event in http.receive_data(await reader.read(1 << 16)):
                    ended += isinstance(event, events.StreamEnded)
                    if isinstance(event, events.DataReceived):
                        bodies[event.stream_id] += event.data
                        http.acknowledge_received_data(len(event.data), event.stream_id)
            writer.close()
            return served.port, list(bodies.values())

    port, bodies = asyncio.run(asyncio.wait_for(fetch_all(), 60))
    assert list(map(len, bodies)) == [20_000, 200_000, 300]
    assert f'begin([[1,"https://origin1.x.test:{port}/1",40'.encode() in bodies[0]
    assert json.loads(bodies[1]) == [[2, f"https://origin1.x.test:{port}/2", 2000]]
    assert json.loads(bodies[2]) == []


def test_legs_share_their_bottleneck_in_each_direction():
    stretch = Stretch(Circuit(round_trip=0.4, cells_a_second=10))
    arrivals = [stretch.arrival(1, upstream, CELL_BYTES) for upstream in (False, False, True)]
    assert arrivals == pytest.approx([1.3, 1.4, 1.3])


def test_a_connection_gets_the_delay_that_its_relay_was_given():
    async def round_trip():
        async def echo(reader, writer):
            writer.write(await reader.readexactly(4))
            writer.close()

        relay = await asyncio.start_server(echo, "127.0.0.1", 0)
        port, middles = relay.sockets[0].getsockname()[1], Middles(random.Random(0))
        middles.assign([port], Stretch(Circuit(round_trip=1.0, cells_a_second=1000)))
        async with middles.serving() as proxy:
            reader, writer = await asyncio.open_connection("127.0.0.1", proxy)
            await asyncio.sleep(0.1)
        start = asyncio.get_running_loop().time()
        writer.write(f"PROXY TCP4 0.0.0.0 127.0.0.1 0 {port}\r\nping".encode())
        return await reader.read(), asyncio.get_running_loop().time() - start

    answer, seconds = asyncio.run(asyncio.wait_for(round_trip(), 60))
    assert answer == b"ping"
    assert seconds >= 1.0


def test_only_a_visits_middles_keep_their_delay():
    middles, visits = Middles(random.Random(0)), Stretch(Circuit(1.0, 1000))
    middles.assign([1], visits)
    other = middles.stretch(2, now=0)
    assert middles.stretch(2, now=1) is other
    assert middles.stretch(2, now=60) is not other
    assert middles.stretch(1, now=60) is visits
    middles.release()
    assert middles.stretch(1, now=60) is not visits


def test_a_circuit_brings_the_other_leg_of_its_set():
    listing = ["4 BUILT a CONFLUX_ID=AA", "5 BUILT b", "6 BUILT c CONFLUX_ID=AA", "7 BUILT d"]
    status = [Line.parse(line) for line in listing]
    assert [leg.words[0] for leg in legs_with("6", status)] == ["4", "6"]
    assert [leg.words[0] for leg in legs_with("5", status)] == ["5"]


def test_events_are_counted_between_answers_and_a_late_circuit_only_once():
    said = """\
650 CIRC 9 LAUNCHED PURPOSE=GENERAL
650 CIRC 9 FAILED $A~relay1 PURPOSE=MEASURE_TIMEOUT REASON=TIMEOUT
250+circuit-status=
4 BUILT $A~relay1,$B~relay2 CONFLUX_ID=AA
.
250 OK
650 CIRC 9 CLOSED $A~relay1 REASON=TIMEOUT
650 CIRC 8 CLOSED $A~relay1 REASON=FINISHED
650 STREAM 3 NEW 0 a.test:1
650 STREAM 3 DETACHED 4 a.test:1 REASON=TIMEOUT
650 CONN_BW ID=1 TYPE=OR READ=500 WRITTEN=30
650 CONN_BW ID=2 TYPE=DIR READ=9 WRITTEN=9
650 BUILDTIMEOUT_SET COMPUTED TOTAL_TIMES=100 TIMEOUT_MS=1250
552 Unknown circuit
"""
    tally = Tally()

    async def converse():
        async def tor(reader, writer):
            await reader.readuntil(b"CLOSECIRCUIT 1\r\n")
            writer.write(said.replace("\n", "\r\n").encode())
            writer.close()

        server = await asyncio.start_server(tor, "127.0.0.1", 0)
        control = Control(*await asyncio.open_connection(*server.sockets[0].getsockname()))
        control.listeners.append(tally)
        asked = control.listing("circuit-status"), control.ask("CLOSECIRCUIT 1"), control.listen()
        return await asyncio.gather(*asked, return_exceptions=True)

    listing, refusal, ending = asyncio.run(converse())
    assert listing == [Line(["4", "BUILT", "$A~relay1,$B~relay2"], {"CONFLUX_ID": "AA"})]
    assert isinstance(refusal, Refused)
    assert "a tor client ended" in str(ending)
    timeouts = {"circuits": 1, "circuit_timeouts": 1, "streams": 1, "stream_timeouts": 1}
    assert tally.take() == {**timeouts, "tor_bytes": 530, "tor_bytes_up": 30}
    assert (tally.take(), tally.circuit_timeout) == ({}, 1.25)


def test_routes_are_compared_over_the_visits_that_both_have():
    slower = replace(LOAD, load_seconds=5.0, signed_bytes=[-2_500_000], tor_bytes=1)
    loads = report.paired({"obfs4": [LOAD, replace(LOAD, number=1)], "paced": [slower]})
    assert "| paced | 5.00 | +25% | 1.0, 1.0 | 2.50 | +150% |" in report.cost_table(loads)
    assert "| obfs4 | 1.50 | 1 of 5 | 0 of 2 | 0 | 0 |" in report.timeout_table(loads)


def test_a_visit_is_simulated_on_its_own_circuit(needs_engine):
    def seconds(load, socks_round_trip):
        return simulate(PAGE, load, SETUP, "obfs4", socks_round_trip)[0].seconds

    usual = seconds(LOAD, False)
    assert seconds(replace(LOAD, round_trip=0.6), False) > 1.5 * usual
    # The last request that counts is behind two connections.
    assert seconds(LOAD, True) - usual == pytest.approx(2 * 0.35, abs=0.1)


def test_visits_of_another_command_are_refused(tmp_path):
    recording = Recording(tmp_path)
    recording.add(LOAD)
    assert recording.visits_as(Load) == [LOAD]
    with pytest.raises(LabError, match="another `wire` command"):
        recording.visits()


@pytest.mark.skipif(
    not (os.environ.get("SAD_LAB_WIRE") and shutil.which("firefox-esr")),
    reason="takes minutes: set SAD_LAB_WIRE=1, with tor and firefox-esr at hand",
)
def test_firefox_follows_a_graph_over_conflux(tmp_path):
    pages.save([PAGE, replace(PAGE, site=8)], tmp_path)
    command = ["wire", "browse", str(tmp_path / "out"), str(tmp_path / pages.FILE_NAME)]
    assert main([*command, "--routes=plain", "--sites=1", "--visits=1"]) == 0
    [load] = Recording(tmp_path / "out/plain").visits_as(Load)
    assert load.conflux
    assert load.load_seconds == load.ends[1] > 6 * load.round_trip
    assert load.ends[2] > load.ends[1] + 2
    assert load.tor_bytes == pytest.approx(load.link_bytes, rel=0.05)
