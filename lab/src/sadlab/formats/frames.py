"""Finds the frames in a pcap or pcapng file.

The layouts are dpkt's. Its own readers drop a frame's length on the wire, which offload needs,
and give every interface the first one's link type and clock.
"""

import struct
from typing import Any, NamedTuple

import dpkt
import numpy as np
from dpkt import pcap, pcapng
from numpy.typing import NDArray

# Eight times libpcap's largest frame. A longer record is damage, not a capture cut short.
MAX_RECORD_BYTES = 2**21
PCAPNG_MAGIC = pcapng.PCAPNG_BT_SHB.to_bytes(4)


class Frames(NamedTuple):
    time: NDArray[np.float64]
    link_type: NDArray[np.int64]
    # Where in the file each begins, how much of it was kept, and its length on the wire.
    start: NDArray[np.int64]
    kept: NDArray[np.int64]
    length: NDArray[np.int64]
    cut_short: bool


def find(content: bytes) -> Frames:
    """Raises `ValueError` with the cause."""
    try:
        return _in_pcapng(content) if content.startswith(PCAPNG_MAGIC) else _in_pcap(content)
    except (dpkt.UnpackError, struct.error, IndexError):
        raise ValueError("not a pcap or pcapng file, or a damaged one") from None


def numbers_at(content: bytes, places: NDArray[np.int64], dtype: str) -> NDArray[np.int64]:
    """The number that begins at each place. One past the end gives the last that there is."""
    count = len(content) - np.dtype(dtype).itemsize + 1
    every: NDArray[Any] = np.ndarray(count, dtype, content, strides=1)
    return every[np.minimum(places, count - 1)].astype(np.int64)


def _in_pcap(content: bytes) -> Frames:
    magic = pcap.FileHdr(content).magic
    if magic not in pcap.MAGIC_TO_PKT_HDR:
        raise dpkt.UnpackError
    record = pcap.MAGIC_TO_PKT_HDR[magic]
    order, record_bytes = record.__hdr_fmt__[0], record.__hdr_len__
    header = (pcap.LEFileHdr if order == "<" else pcap.FileHdr)(content)
    kept_at = struct.Struct(f"{order}8xI").unpack_from
    places, at, last = [], header.__hdr_len__, len(content) - record_bytes
    while at <= last:
        places.append(at)
        at += record_bytes + kept_at(content, at)[0]
    starts = np.array(places, np.int64)
    seconds, fraction, kept, length = (
        numbers_at(content, starts + field, f"{order}u4") for field in (0, 4, 8, 12)
    )
    if (kept > MAX_RECORD_BYTES).any():
        raise ValueError(f"packet {np.argmax(kept > MAX_RECORD_BYTES) + 1} is damaged")
    per_second = 1e9 if magic in (pcap.TCPDUMP_MAGIC_NANO, pcap.PMUDPCT_MAGIC_NANO) else 1e6
    time = seconds - seconds[:1] + fraction / per_second
    # The upper bits describe a frame's checksum.
    link_type = np.full(len(starts), header.linktype & 0xFFFF)
    whole = slice(-1 if at > len(content) else None)
    start = starts + record_bytes
    return Frames(
        time[whole], link_type[whole], start[whole], kept[whole], length[whole], at != len(content)
    )


def _in_pcapng(content: bytes) -> Frames:
    rows: list[tuple[float, int, int, int, int]] = []
    interfaces: list[tuple[int, int, int]] = []
    at, order = 0, ">"
    while at + 12 <= len(content):
        if content.startswith(PCAPNG_MAGIC, at):
            big = content.startswith(pcapng.BYTE_ORDER_MAGIC.to_bytes(4), at + 8)
            interfaces, order = [], ">" if big else "<"
        kind, size = struct.unpack_from(f"{order}II", content, at)
        if size < 12 or size % 4 or (size > MAX_RECORD_BYTES and at + size > len(content)):
            raise ValueError(f"the block at byte {at} is damaged")
        if at + size > len(content):
            break
        if kind == pcapng.PCAPNG_BT_IDB:
            interfaces.append(_interface(content[at : at + size], order))
        elif kind == pcapng.PCAPNG_BT_EPB:
            interface, high, low, kept, length = struct.unpack_from(f"{order}5I", content, at + 8)
            link_type, per_second, offset = interfaces[interface]
            rows.append(
                (offset + (high << 32 | low) / per_second, link_type, at + 28, kept, length)
            )
        elif kind in (pcapng.PCAPNG_BT_SPB, pcapng.PCAPNG_BT_PB):
            raise ValueError("it has simple or obsolete packet blocks; rewrite it with editcap")
        at += size
    table = np.array(rows, np.float64).reshape(-1, 5).T
    link_types, starts, kepts, lengths = table[1:].astype(np.int64)
    return Frames(table[0], link_types, starts, kepts, lengths, at != len(content))


def _interface(block: bytes, order: str) -> tuple[int, int, int]:
    """Its link type, its clock's ticks in a second, and that clock's offset in seconds."""
    little = order == "<"
    parsed = (pcapng.InterfaceDescriptionBlockLE if little else pcapng.InterfaceDescriptionBlock)(
        block
    )
    options = {option.code: option.data for option in parsed.opts}
    binary, exponent = divmod(options.get(pcapng.PCAPNG_OPT_IF_TSRESOL, b"\6")[0], 128)
    (offset,) = struct.unpack(f"{order}q", options.get(pcapng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    return parsed.linktype, (2 if binary else 10) ** exponent, offset
