"""The way from one bridge to its middle relays, which gives each circuit its delay and rate.

The bridge connects to relays through this proxy, so a connection here carries just the
circuits that have that relay in the middle.
"""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

from sadlab.wire.draws import CELL_BYTES, Circuit

PIECE_BYTES = 8 * CELL_BYTES
# Few relays stand for thousands, so a circuit that is tried again must meet a new delay.
REDRAW_SECONDS = 2.0


class Stretch:
    """A circuit's delay and bottleneck. All that shares it shares its rate."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._busy_until = {True: 0.0, False: 0.0}

    def arrival(self, now: float, upstream: bool, size: int) -> float:
        sending = size / CELL_BYTES / self._circuit.cells_a_second
        self._busy_until[upstream] = max(now, self._busy_until[upstream]) + sending
        return self._busy_until[upstream] + self._circuit.round_trip / 2


class Middles:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        # Both by the relay's port.
        self._assigned: dict[int, Stretch] = {}
        self._drawn: dict[int, tuple[float, Stretch]] = {}

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[int]:
        """Gives its port."""
        with closing(await asyncio.start_server(self._connect, "127.0.0.1", 0)) as server:
            yield server.sockets[0].getsockname()[1]

    def assign(self, ports: Iterable[int], stretch: Stretch) -> None:
        self._assigned.update(dict.fromkeys(ports, stretch))

    def release(self) -> None:
        self._assigned.clear()

    def stretch(self, port: int, now: float) -> Stretch:
        """Other circuits differ too, or the timeout that tor learns would mean nothing."""
        if port in self._assigned:
            return self._assigned[port]
        if port not in self._drawn or self._drawn[port][0] <= now:
            self._drawn[port] = now + REDRAW_SECONDS, Stretch(Circuit.draw(self._rng))
        return self._drawn[port][1]

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Python 3.11 logs a server's task that ends by being cancelled.
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            # HAProxy's line ends with the port that is wanted.
            port = int((await reader.readuntil(b"\r\n")).split()[-1])
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(
                _carry(reader, far_writer, partial(self.stretch, port), upstream=True),
                _carry(far_reader, writer, partial(self.stretch, port), upstream=False),
            )
        writer.close()


async def _carry(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    stretch: Callable[[float], Stretch],
    upstream: bool,
) -> None:
    """The queue has no bound: tor's congestion window is what limits it."""
    now = asyncio.get_running_loop().time
    under_way: asyncio.Queue[tuple[float, bytes] | None] = asyncio.Queue()

    async def take() -> None:
        with suppress(OSError):
            while piece := await reader.read(PIECE_BYTES):
                under_way.put_nowait((stretch(now()).arrival(now(), upstream, len(piece)), piece))
        under_way.put_nowait(None)

    async def deliver() -> None:
        while arriving := await under_way.get():
            await asyncio.sleep(arriving[0] - now())
            writer.write(arriving[1])
        writer.close()

    await asyncio.gather(take(), deliver())
