"""Finds the link to the bridge among captured packets, and which end is the client."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dpkt.tcp import TH_ACK, TH_SYN
from numpy.typing import NDArray

from sadlab.formats.endpoint import Endpoint
from sadlab.formats.source import Reading
from sadlab.traces import DOWN, UP, TraceError

# A sender and a receiver. For a connection, the client and the bridge.
Flow = tuple[Endpoint, Endpoint]

FIRST_EPHEMERAL_PORT = 32768
# Another connection with this share of the busiest one's bytes could as well be the link.
RIVAL_SHARE = 0.25


@dataclass(frozen=True)
class Packets:
    time: NDArray[np.float64]
    # Indices into `flows`.
    flow: NDArray[np.int64]
    flows: Sequence[Flow]
    size: NDArray[np.int64]
    flags: NDArray[np.int64]
    # Of each one's first byte.
    sequence: NDArray[np.int64] | None
    # Of UDP and the like.
    other_bytes: int = 0


def group(keys: Sequence[NDArray[Any]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first row of each group with equal keys, in order, and every row's group."""
    order = np.lexsort(keys)
    begins = np.arange(len(order)) == 0
    for key in keys:
        begins[1:] |= np.diff(key[order]) != 0
    firsts = order[begins]
    number = np.empty(len(order), np.int64)
    number[order] = firsts.argsort().argsort()[begins.cumsum() - 1]
    return np.sort(firsts), number


def follow(
    packets: Packets, reading: Reading, where: object
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The times and signed sizes of the link's packets, less what they repeat."""
    totals = np.bincount(packets.flow, packets.size, len(packets.flows)).astype(np.int64)
    sent = Counter(dict(zip(packets.flows, totals.tolist(), strict=True)))
    if not sent.total():
        raise TraceError(f"{where}: it holds no TCP data, and UDP is not read")
    link = _named_link(sent, reading, where) or _busiest_link(packets, sent, reading, where)
    sign = np.array(
        [UP if flow in link else DOWN if flow[::-1] in link else 0 for flow in packets.flows]
    )
    if others := packets.other_bytes + totals[sign == 0].sum():
        taken = f"{totals[sign != 0].sum():,} bytes with {min(str(bridge) for _, bridge in link)}"
        reading.note(
            "left out traffic beside the link (--bridge)",
            f"{where}, which keeps {taken} and drops {others:,}",
        )

    # A card with several queues stamps packets slightly out of order.
    order = np.argsort(packets.time, kind="stable")
    order = order[(sign[packets.flow[order]] != 0) & (packets.size[order] > 0)]
    flow, size = packets.flow[order], packets.size[order]
    if packets.sequence is not None:
        for number in np.unique(flow):
            these = flow == number
            size[these] = _new_bytes(packets.sequence[order[these]], size[these])
        if repeated := packets.size[order].sum() - size.sum():
            reading.note("left out retransmissions", f"{where} ({repeated:,} bytes)")
    return packets.time[order], sign[flow] * size


def _connections(sent: Counter[Flow], reading: Reading) -> Counter[Flow]:
    """Bytes both ways, under each order of two ends that the user's options allow."""
    return Counter(
        {
            (client, bridge): size
            for flow in sent
            for client, bridge in (flow, flow[::-1])
            if (size := sent[flow] + sent[flow[::-1]])
            and (reading.client is None or reading.client.covers(client))
            and (not reading.bridges or any(each.covers(bridge) for each in reading.bridges))
        }
    )


def _named_link(sent: Counter[Flow], reading: Reading, where: object) -> set[Flow]:
    """Empty unless the user named a bridge."""
    link = set(_connections(sent, reading))
    if not link:
        raise TraceError(f"{where}: no data fits --client and --bridge; {_busiest(sent)}")
    if not reading.bridges:
        return set()
    if any(flow[::-1] in link for flow in link):
        raise TraceError(f"{where}: both ends fit --bridge; give its address and its port")
    if reading.client is None and len({client.address for client, _ in link}) > 1:
        raise TraceError(f"{where}: several clients use the bridge; give --client ADDRESS")
    return link


def _busiest_link(
    packets: Packets, sent: Counter[Flow], reading: Reading, where: object
) -> set[Flow]:
    """The busiest connection, and any other from that client to that bridge."""
    connections = _connections(sent, reading)
    busiest = connections.most_common(1)[0][0]
    if busiest[::-1] in connections:
        busiest = _from_client(busiest, packets, sent, reading, where)
    client, bridge = busiest
    link = {flow for flow in connections if (flow[0].address, flow[1]) == (client.address, bridge)}
    size = sum(connections[flow] for flow in link)
    rivals = (each for flow, each in connections.items() if not {flow, flow[::-1]} & link)
    if max(rivals, default=0) > RIVAL_SHARE * size or packets.other_bytes > size:
        raise TraceError(
            f"{where}: no one connection is clearly the link; give --bridge ADDRESS:PORT, once "
            f"for each. Besides {packets.other_bytes:,} bytes that are not TCP, {_busiest(sent)}"
        )
    return link


def _from_client(
    flow: Flow, packets: Packets, sent: Counter[Flow], reading: Reading, where: object
) -> Flow:
    """The flow or its reverse: whichever the client sends."""
    for packet in np.flatnonzero(packets.flags & TH_SYN):
        opening = packets.flows[packets.flow[packet]]
        if opening in (flow, flow[::-1]):
            return (opening[1], opening[0]) if packets.flags[packet] & TH_ACK else opening

    # Each sign is +1 if it points to the flow's sender, and -1 if to its receiver.
    first, second = flow
    port = _is_ephemeral(first) - _is_ephemeral(second)
    address = _is_local(first) - _is_local(second)
    there, back = sent[flow], sent[second, first]
    volume = (back > there) - (there > back)
    signs = port + address if port and address else port + address + volume
    if abs(signs) < 2:
        raise TraceError(
            f"{where}: with no handshake, either of {first} and {second} could be the client; "
            "give --client ADDRESS or --bridge ADDRESS:PORT"
        )
    client, bridge = flow if signs > 0 else (second, first)
    reading.note(
        "found no handshake, and told the client by port, address and volume (--client)",
        f"{where}, where it is {client}",
    )
    return client, bridge


def _is_ephemeral(end: Endpoint) -> bool:
    return (end.port or 0) >= FIRST_EPHEMERAL_PORT


def _is_local(end: Endpoint) -> bool:
    return end.address is not None and not end.address.is_global


def _busiest(sent: Counter[Flow]) -> str:
    flows = (f"{flow[0]} to {flow[1]} ({size:,} bytes)" for flow, size in sent.most_common(4))
    return f"the busiest flows are {', '.join(flows)}"


def _new_bytes(sequence: NDArray[np.int64], size: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many of each packet's bytes no earlier one carried."""
    start = (sequence - sequence[0]).astype(np.int32).astype(np.int64)  # Sequence numbers wrap.
    end = start + size
    if (start[1:] >= end[:-1]).all():
        return size
    edges = np.union1d(start, end)
    low, high = edges.searchsorted(start), edges.searchsorted(end)
    # For each stretch between two edges, the first packet to carry it. Earlier ones write last.
    carrier = np.full(len(edges) - 1, len(size))
    for packet in range(len(size) - 1, -1, -1):
        carrier[low[packet] : high[packet]] = packet
    return np.bincount(carrier, np.diff(edges), len(size) + 1)[:-1].astype(np.int64)
