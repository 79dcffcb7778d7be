"""A packet capture of one load. Headers are read for all packets at once, which is far faster."""

from functools import partial
from ipaddress import ip_address
from pathlib import Path

import numpy as np
from dpkt import ethernet, ip, tcp
from numpy.typing import NDArray

from sadlab.formats import cells, frames, link
from sadlab.formats.endpoint import Endpoint
from sadlab.formats.files import content_of
from sadlab.formats.frames import Frames, numbers_at
from sadlab.formats.source import Load, Reading
from sadlab.traces import TraceError

NAME = "packet captures"
MAX_FILE_BYTES = 2**30
# By link type: the bytes of its header, and where that has an EtherType.
LINKS: dict[int, tuple[int, int | None]] = {
    1: (14, 12),  # Ethernet
    113: (16, 14),  # Linux cooked
    276: (20, 0),  # Linux cooked, version 2
    **dict.fromkeys((0, 108), (4, None)),  # Loopback
    **dict.fromkeys((12, 14, 101, 228, 229), (0, None)),  # Raw IP
}
VLAN_TAGS = (ethernet.ETH_TYPE_8021Q, ethernet.ETH_TYPE_8021AD, ethernet.ETH_TYPE_QINQ1)
IPV6_OPTIONS = (ip.IP_PROTO_HOPOPTS, ip.IP_PROTO_ROUTING, ip.IP_PROTO_DSTOPTS)
MAX_NESTING = 4
# Up to its flags.
TCP_BYTES_NEEDED = 14


def read_load(path: Path, reading: Reading) -> Load:
    time, signed_bytes = payloads(path, reading)
    return cells.from_payloads(signed_bytes, time, reading, path)


def payloads(path: Path, reading: Reading) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The time of each packet on the link, and the new bytes that it carried: up is positive."""
    content = content_of(path, MAX_FILE_BYTES)
    try:
        found = frames.find(content)
        packets = _tcp_packets(content, found)
    except ValueError as error:
        raise TraceError(f"{path}: {error}") from None
    if found.cut_short:
        reading.note("left out a last packet that was cut off", path)
    return link.follow(packets, reading, path)


def _ip_starts(content: bytes, found: Frames) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Where each frame's IP header would be, and whether its link lets it have one."""
    start, may_be_ip = found.start.copy(), np.ones(len(found.start), np.bool_)
    for link_type in np.unique(found.link_type).tolist():
        if link_type not in LINKS:
            raise ValueError(
                f"link type {link_type} is none of Ethernet, Linux cooked, raw IP and loopback"
            )
        header_bytes, type_at = LINKS[link_type]
        these = found.link_type == link_type
        start[these] += header_bytes
        if type_at is not None:
            kind = numbers_at(content, found.start[these] + type_at, ">u2")
            for _ in range(MAX_NESTING):
                tagged = np.isin(kind, VLAN_TAGS)
                kind = np.where(tagged, numbers_at(content, start[these] + 2, ">u2"), kind)
                start[these] += 4 * tagged
            may_be_ip[these] = np.isin(kind, (ethernet.ETH_TYPE_IP, ethernet.ETH_TYPE_IP6))
    return start, may_be_ip


def _tcp_packets(content: bytes, found: Frames) -> link.Packets:
    byte, short, word = (partial(numbers_at, content, dtype=f">u{size}") for size in (1, 2, 4))
    start, may_be_ip = _ip_starts(content, found)
    first = byte(start)
    v4, v6 = (may_be_ip & (first >> 4 == version) for version in (4, 6))
    protocol = byte(start + np.where(v4, 9, 6))
    tcp_start = start + np.where(v4, 4 * (first & 15), 40)
    for _ in range(MAX_NESTING):
        at = np.flatnonzero(v6 & np.isin(protocol, IPV6_OPTIONS))
        protocol[at] = byte(tcp_start[at])
        tcp_start[at] += 8 + 8 * byte(tcp_start[at] + 1)
    # With segmentation offload, the length may be left for the card to fill in.
    stated = short(start + np.where(v4, 2, 4))
    end = np.where(stated == 0, found.start + found.length, start + stated + 40 * v6)

    is_tcp = (protocol == ip.IP_PROTO_TCP) & (v6 | v4 & (short(start + 6) & ip.IP_OFFMASK == 0))
    unread = (found.start + found.kept < tcp_start + TCP_BYTES_NEEDED) & (found.kept < found.length)
    if (is_tcp & unread).any():
        raise ValueError("the snap length cuts off TCP's header; capture with -s 128 or more")
    other_bytes = int((end - tcp_start)[(v4 | v6) & ~is_tcp].clip(min=0).sum())
    start, tcp_start, end, v6 = start[is_tcp], tcp_start[is_tcp], end[is_tcp], v6[is_tcp]

    # Both addresses lie side by side, in two words or in eight.
    addresses, words = start + np.where(v6, 8, 12), np.where(v6, 8, 2)
    keys = [word(addresses + 4 * at) * (at < words) for at in range(words.max(initial=0))]
    examples, flow = link.group([word(tcp_start), *keys])

    def ends_of(packet: int) -> tuple[Endpoint, Endpoint]:
        size, ports = 2 * words[packet], short(tcp_start[packet] + np.array([0, 2])).tolist()
        both = content[addresses[packet] : addresses[packet] + 2 * size].ljust(2 * size)
        sender, receiver = ip_address(both[:size]), ip_address(both[size:])
        return Endpoint(sender, ports[0]), Endpoint(receiver, ports[1])

    flags = byte(tcp_start + 13)
    return link.Packets(
        time=found.time[is_tcp],
        flow=flow,
        flows=[ends_of(packet) for packet in examples],
        size=(end - tcp_start - 4 * (byte(tcp_start + 12) >> 4)).clip(min=0),
        flags=flags,
        sequence=word(tcp_start + 4) + (flags & tcp.TH_SYN != 0),
        other_bytes=other_bytes,
    )
