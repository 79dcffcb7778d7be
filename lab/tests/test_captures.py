import gzip
import io
import random
import struct
from ipaddress import ip_address

import dpkt
import pytest
from dpkt.tcp import TH_ACK, TH_SYN

from sadlab.cli import main
from sadlab.formats import Endpoint, Reading, pcap, read
from sadlab.traces import TraceError

CLIENT, BRIDGE = ("192.168.1.5", 50000), ("5.6.7.8", 443)
CLIENT6, BRIDGE6 = ("fd00::5", 50000), ("2a01::8", 443)
SIZES = [536, -1448, -1448, -188, 536]
CELLS = [1, *[-1] * 6, 1]
TIMES = [0, *[0.25] * 3, *[0.5] * 3, 1]
ETHERNET, RAW = 1, 101


def packet(sender, receiver, size=0, seq=0, flags=TH_ACK, udp=False):
    ports = {"sport": sender[1], "dport": receiver[1], "data": bytes(size), "sum": 1}
    inner = dpkt.udp.UDP(**ports)
    if not udp:
        inner = dpkt.tcp.TCP(**ports, seq=seq % 2**32, flags=flags, off=8, opts=b"\1" * 12)
    ends = {"src": ip_address(sender[0]).packed, "dst": ip_address(receiver[0]).packed}
    if ":" in sender[0]:
        return bytes(dpkt.ip6.IP6(**ends, nxt=17 if udp else 6, plen=len(inner), data=inner))
    return bytes(dpkt.ip.IP(**ends, p=17 if udp else 6, data=inner))


def connection(client=CLIENT, bridge=BRIDGE, sizes=SIZES, first=1000):
    """A handshake, then each size a quarter second after the last, and its acknowledgement."""
    packets = [
        (0, packet(client, bridge, 0, first - 1, TH_SYN)),
        (0.1, packet(bridge, client, 0, first - 1, TH_SYN | TH_ACK)),
    ]
    seq = {client: first, bridge: first}
    for at, size in enumerate(sizes):
        sender, receiver = (client, bridge) if size > 0 else (bridge, client)
        packets.append((1 + at / 4, packet(sender, receiver, abs(size), seq[sender])))
        packets.append((1.1 + at / 4, packet(receiver, sender, 0, seq[receiver])))
        seq[sender] += abs(size)
    return packets


def framed(link, ip):
    kind = b"\x08\x00" if ip[0] >> 4 == 4 else b"\x86\xdd"
    headers = {0: b"\2\0\0\0", 1: bytes(12) + kind, 113: bytes(14) + kind, 276: kind + bytes(18)}
    return headers.get(link, b"") + ip


def capture(packets, link=RAW, snap=2**18, order="<", nano=False, frame=framed):
    magic, ticks = (0xA1B23C4D, 1e9) if nano else (0xA1B2C3D4, 1e6)
    parts = [struct.pack(f"{order}IHH4I", magic, 2, 4, 0, 0, snap, link)]
    for time, ip in packets:
        whole = frame(link, ip)
        stamp = 1_700_000_000 + int(time), round(time % 1 * ticks)
        parts += [struct.pack(f"{order}4I", *stamp, len(whole[:snap]), len(whole)), whole[:snap]]
    return b"".join(parts)


def pcapng(packets):
    file = io.BytesIO()
    writer = dpkt.pcapng.Writer(file)
    for time, ip in packets:
        writer.writepkt(framed(ETHERNET, ip), 1_700_000_000 + time)
    return file.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(content, name="1.pcap", **options):
        (tmp_path / name).write_bytes(content)
        return read(tmp_path / name, reading=Reading(**options))

    return load


def assert_is_the_sample(traces):
    assert traces.direction.tolist() == CELLS
    assert traces.time == pytest.approx(TIMES, abs=1e-5)


@pytest.mark.parametrize("snap", [96, 2**18])
@pytest.mark.parametrize("ends", [(CLIENT, BRIDGE), (CLIENT6, BRIDGE6)])
@pytest.mark.parametrize("link", [0, ETHERNET, RAW, 113, 276])
def test_every_link_and_ip_version_whole_or_as_headers(load, link, ends, snap, caplog):
    assert_is_the_sample(load(capture(connection(*ends), link, snap)))
    assert "left out" not in caplog.text and "handshake" not in caplog.text


def test_every_container(load):
    packets = connection()
    assert_is_the_sample(load(capture(packets, order=">")))
    assert_is_the_sample(load(capture(packets, nano=True)))
    assert_is_the_sample(load(gzip.compress(capture(packets)), "1.pcap.gz"))
    assert_is_the_sample(load(pcapng(packets), "1.pcapng"))
    assert_is_the_sample(load(gzip.compress(pcapng(packets)), "1.PCAPNG.GZ"))
    assert_is_the_sample(load(pcapng(packets[:5]) + pcapng(packets[5:])))


def test_each_pcapng_interface_has_its_own_link_and_clock(load):
    ng, packets = dpkt.pcapng, connection()
    options = [ng.PcapngOptionLE(code=9, data=b"\x09"), ng.PcapngOptionLE(code=0)]
    content = pcapng(packets[:5]) + bytes(
        ng.InterfaceDescriptionBlockLE(linktype=RAW, opts=options)
    )
    for time, ip in packets[5:]:
        high, low = divmod(1_700_000_000 * 10**9 + round(time * 1e9), 2**32)
        content += bytes(
            ng.EnhancedPacketBlockLE(iface_id=1, ts_high=high, ts_low=low, pkt_data=ip)
        )
    assert_is_the_sample(load(content))


def test_vlan_tags_trailers_and_ipv6_options_are_not_data(load):
    def tagged(_, ip):
        return bytes(12) + b"\x88\xa8\0\1\x81\0\0\2\x08\0" + ip + bytes(300)

    def with_options(_, ip):
        length = (len(ip) - 40 + 200).to_bytes(2)
        return ip[:4] + length + b"\0" + ip[7:40] + b"\6\x18" + bytes(198) + ip[40:]

    assert_is_the_sample(load(capture(connection(), ETHERNET, frame=tagged)))
    assert_is_the_sample(load(capture(connection(CLIENT6, BRIDGE6), frame=with_options)))


@pytest.mark.parametrize("stated", [True, False])
def test_an_offloaded_segment_counts_in_full(load, stated):
    def frame(_, ip):
        return ip if stated else ip[:2] + bytes(2) + ip[4:]

    traces = load(capture(connection(sizes=[514, -100 * 514]), snap=64, frame=frame))
    assert traces.direction.tolist() == [1] + [-1] * 100


@pytest.mark.parametrize("first", [1000, 2**32 - 2000])
def test_a_byte_counts_once_when_it_is_first_seen(tmp_path, first):
    down = [(0, 1000), (2000, 1000), (1000, 1000), (0, 1000), (2500, 1000), (3499, 1)]
    packets = connection(sizes=[], first=first) + [
        (1 + at, packet(BRIDGE, CLIENT, size, first + start))
        for at, (start, size) in enumerate(down)
    ]
    (tmp_path / "1.pcap").write_bytes(capture(packets))
    _, sizes = pcap.payloads(tmp_path / "1.pcap", Reading())
    assert sizes.tolist() == [-1000, -1000, -1000, 0, -500, 0]


def test_other_traffic_is_left_out_and_named(load, caplog):
    others = connection(("192.168.1.5", 50001), ("9.9.9.9", 80), [100, -600])
    others.append((0.5, packet(CLIENT, ("9.9.9.9", 53), 60, udp=True)))
    arp = struct.pack("<4I", 1_700_000_000, 0, 42, 42) + bytes(12) + b"\x08\x06" + b"\x45" * 28
    assert_is_the_sample(load(capture(others + connection(), ETHERNET) + arp))
    assert "keeps 4,156 bytes with 5.6.7.8:443 and drops 768" in caplog.text


def test_a_second_busy_connection_needs_the_user_to_choose(load):
    content = capture(connection() + connection(CLIENT, ("9.9.9.9", 443), [-9 * 514]))
    with pytest.raises(TraceError, match=r"give --bridge.*9\.9\.9\.9:443"):
        load(content)
    assert_is_the_sample(load(content, bridges=(Endpoint.parse("5.6.7.8"),)))
    assert len(load(content, bridges=(Endpoint.parse(":443"),)).direction) == len(CELLS) + 9
    with pytest.raises(TraceError, match="no data fits"):
        load(content, bridges=(Endpoint.parse("[::1]:443"),))


def test_a_new_connection_to_the_same_bridge_is_the_same_link(load):
    content = capture(connection() + connection(("192.168.1.5", 50001), sizes=[-4 * 514]))
    assert len(load(content).direction) == len(CELLS) + 4


@pytest.mark.parametrize("skipped", [0, 1])
def test_the_handshake_outweighs_every_other_sign(load, skipped):
    packets = connection(BRIDGE, CLIENT, [5140, -514])[skipped:]
    assert load(capture(packets)).direction.tolist() == [1] * 10 + [-1]


def test_mid_connection_the_client_is_inferred_aloud(load, caplog):
    assert load(capture(connection()[4:])).direction.tolist() == CELLS[1:]
    assert "no handshake" in caplog.text and "192.168.1.5:50000" in caplog.text
    assert load(capture(connection(sizes=[-514, 1028])[2:])).direction.tolist() == [-1, 1, 1]


@pytest.mark.parametrize(
    ("client", "bridge"),
    [
        (("127.0.0.1", 50000), ("127.0.0.1", 40000)),
        (("10.0.0.1", 1025), ("10.0.0.2", 40000)),
        (("5.6.7.8", 50000), ("10.0.0.2", 443)),
    ],
)
def test_mid_connection_a_doubtful_client_is_asked_for(load, client, bridge):
    content = capture(connection(client, bridge)[2:])
    with pytest.raises(TraceError, match="could be the client; give --client"):
        load(content)
    assert_is_the_sample(load(content, client=Endpoint(None, client[1])))
    assert_is_the_sample(load(content, bridges=(Endpoint(None, bridge[1]),)))


@pytest.mark.parametrize("write", [capture, pcapng])
@pytest.mark.parametrize("lost", [3, 60])
def test_a_cut_off_last_packet_is_left_out_and_named(load, caplog, write, lost):
    assert_is_the_sample(load(write(connection())[:-lost]))
    assert "cut off" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a pcap"),
        (b"time,direction\n" * 9, "not a pcap"),
        (capture([]), "no TCP data"),
        (capture([(0, packet(CLIENT, BRIDGE, 900, udp=True))]), "UDP is not read"),
        (capture(connection(), 127), "link type 127"),
        (capture(connection(), snap=30), "snap length"),
        (capture(connection()) + b"\xff" * 40, "packet 13 is damaged"),
    ],
    ids=range(7),
)
def test_an_unreadable_capture_says_why(load, content, message):
    with pytest.raises(TraceError, match=rf"1\.pcap: .*{message}"):
        load(content)


def test_damaged_captures_are_read_or_refused_and_never_crash(load):
    rng, refused = random.Random(1), 0
    for clean in (capture(connection(), ETHERNET, 66), pcapng(connection(sizes=[300, -400]))):
        for _ in range(200):
            damaged = bytearray(clean[: rng.choice([None, rng.randrange(1, len(clean))])])
            damaged[rng.randrange(min(400, len(damaged)))] = rng.randrange(256)
            try:
                load(damaged).check()
            except TraceError:
                refused += 1
    assert 20 < refused < 380


def test_convert_takes_folders_of_captures_and_its_flags(tmp_path, capsys):
    for site in ("b.org", "a.com"):
        (tmp_path / "set" / site).mkdir(parents=True)
        (tmp_path / "set" / site / "visit-1.pcap").write_bytes(capture(connection()))
    flags = ["--client", "5.6.7.8", "--cell-bytes", "1000"]
    assert main(["convert", str(tmp_path / "set"), str(tmp_path / "out.npz"), *flags]) == 0
    assert "0=a.com, 1=b.org" in capsys.readouterr().err
    assert read(tmp_path / "out.npz").direction.tolist() == [-1, 1, 1, 1] * 2
