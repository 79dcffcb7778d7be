"""TCP streams through tor whose two ends are both in this process, and so share a clock."""

import asyncio
import socket
import struct
from dataclasses import dataclass

from sadlab.errors import LabError

# A stream on which nothing arrives for this long, while something is due, has stalled.
STALL_SECONDS = 120
_GREETING, _ACCEPTED = b"\x05\x01\x00", b"\x05\x00"
_CONNECT_IPV4, _REPLY_BYTES = b"\x05\x01\x00\x01", 10


@dataclass(frozen=True)
class Lane:
    """One direction of a stream: what is written to `writer` arrives at `reader`."""

    writer: asyncio.StreamWriter
    reader: asyncio.StreamReader

    async def expect(self, content: bytes) -> None:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                arrived = await self.reader.readexactly(len(content))
        except TimeoutError:
            raise LabError(f"a stream stalled for {STALL_SECONDS} s") from None
        except asyncio.IncompleteReadError:
            raise LabError("a stream was cut") from None
        if arrived != content:
            raise LabError("a stream delivered wrong bytes")


async def open_stream(socks: str) -> tuple[Lane, Lane]:
    """Upstream and downstream, between tor's SOCKS port and a server behind an exit."""
    accepted: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
    server = await asyncio.start_server(lambda *end: accepted.put_nowait(end), "127.0.0.1", 0)
    host, port = server.sockets[0].getsockname()
    socks_host, socks_port = socks.rsplit(":", 1)
    reader, writer = await asyncio.open_connection(socks_host, int(socks_port))
    to_tor = Lane(writer, reader)
    writer.write(_GREETING)
    await to_tor.expect(_ACCEPTED)
    writer.write(_CONNECT_IPV4 + socket.inet_aton(host) + struct.pack("!H", port))
    if not (await reader.read(_REPLY_BYTES)).startswith(_ACCEPTED):
        raise LabError("tor could not open a stream")
    far_reader, far_writer = await accepted.get()
    server.close()
    return Lane(writer, far_reader), Lane(far_writer, reader)
