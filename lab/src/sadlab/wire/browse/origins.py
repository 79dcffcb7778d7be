"""Serves one visit's page from all of its origins, over TLS and HTTP/2."""

import asyncio
import json
import random
import socket
import ssl
import subprocess
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from sadlab.errors import LabError
from sadlab.wire.browse.pages import Page
from sadlab.wire.draws import CONNECT_WAIT, SERVER_WAIT

SCRIPT = Path(__file__).with_name("page.js").read_text()
# So many names make the certificate as long as a usual chain.
CERTIFICATE_NAMES = 150
FRAME_BYTES = 16_384


def tls_context(scratch: Path) -> ssl.SSLContext:
    key, certificate = scratch / "key.pem", scratch / "certificate.pem"
    names = ",".join(f"DNS:name{number:03}.test" for number in range(CERTIFICATE_NAMES))
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=test"]
    command += ["-addext", f"subjectAltName={names}", "-keyout", str(key), "-out", str(certificate)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"openssl made no certificate: {done.stderr.strip()}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])
    return context


class Origins:
    """They share a port, and differ in their names under `domain`."""

    def __init__(self, page: Page, domain: str, port: int, rng: random.Random) -> None:
        self.port = port
        self.connections = 0
        self._page, self._domain, self._rng = page, domain, rng
        self._server_waits = [SERVER_WAIT.draw(rng) for _ in page.requests]
        self._children = defaultdict(list)
        for number, request in enumerate(page.requests[1:], 1):
            self._children[max(request.parent, 0)].append(number)

    def url(self, number: int) -> str:
        origin = self._page.requests[number].origin
        return f"https://origin{origin}.{self._domain}:{self.port}/{number}"

    def response(self, number: int) -> tuple[str, bytes]:
        """Its type and body. The body is longer than recorded only if its links do not fit."""
        requests = self._page.requests
        children = [[n, self.url(n), requests[n].think_ms] for n in self._children[number]]
        links, size = json.dumps(children, separators=(",", ":")), requests[number].size
        if number > 0:
            return "application/json", links.encode().ljust(size)
        head = b'<!DOCTYPE html><link rel=icon href="data:,"><!--'
        tail = f"--><script>{SCRIPT}begin({links})</script>".encode()
        return "text/html; charset=utf-8", head.ljust(size - len(tail)) + tail

    async def serve(self, accepted: socket.socket, tls: ssl.SSLContext) -> None:
        self.connections += 1
        with accepted, suppress(OSError, H2Error):
            # The wait follows the client's hello. Sooner, the circuit's round trip would hide it.
            await _readable(accepted)
            await asyncio.sleep(CONNECT_WAIT.draw(self._rng))
            loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
            protocol = asyncio.StreamReaderProtocol(reader)
            transport, _ = await loop.connect_accepted_socket(lambda: protocol, accepted, ssl=tls)
            try:
                await self._converse(
                    reader, asyncio.StreamWriter(transport, protocol, reader, loop)
                )
            finally:
                transport.abort()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        http = H2Connection(H2Configuration(client_side=False))
        http.initiate_connection()
        heard = asyncio.Event()

        async def respond(stream: int, number: int) -> None:
            await asyncio.sleep(self._server_waits[number])
            kind, body = self.response(number)
            headers = {":status": "200", "content-type": kind, "access-control-allow-origin": "*"}
            with suppress(OSError, H2Error):
                http.send_headers(stream, list(headers.items()))
                sent = 0
                while sent < len(body):
                    while (room := min(http.local_flow_control_window(stream), FRAME_BYTES)) <= 0:
                        heard.clear()
                        await heard.wait()
                    piece, sent = body[sent : sent + room], sent + room
                    http.send_data(stream, piece, end_stream=sent >= len(body))
                    writer.write(http.data_to_send())
                    await writer.drain()
                    # Responses take turns.
                    await asyncio.sleep(0)

        responses = []
        try:
            while received := await reader.read(1 << 16):
                for event in http.receive_data(received):
                    if isinstance(event, events.RequestReceived):
                        number = int(dict(event.headers)[b":path"][1:].partition(b"?")[0])
                        responses.append(asyncio.create_task(respond(event.stream_id, number)))
                writer.write(http.data_to_send())
                heard.set()
        finally:
            for response in responses:
                response.cancel()


@asynccontextmanager
async def serving(
    page: Page, domain: str, tls: ssl.SSLContext, rng: random.Random
) -> AsyncIterator[Origins]:
    """On a new port, so that the browser has nothing cached or connected."""
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        listener.setblocking(False)
        origins = Origins(page, domain, listener.getsockname()[1], rng)

        async def accept() -> None:
            async with asyncio.TaskGroup() as connections:
                while True:
                    accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                    accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    connections.create_task(origins.serve(accepted, tls))

        accepting = asyncio.create_task(accept())
        try:
            yield origins
        finally:
            accepting.cancel()
            with suppress(asyncio.CancelledError):
                await accepting


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
