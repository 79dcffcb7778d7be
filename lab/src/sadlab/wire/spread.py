"""A private network whose circuits differ in delay, for clients that run tor's defaults.

Were they all alike, tor would learn a timeout with no slack, and retry whatever came a little late.
"""

import random
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from sadlab.wire.middles import Middles
from sadlab.wire.network import TorClient, private_network

# A measured stream's legs take a few as their middles. Other circuits should seldom queue there.
RELAYS = 11


@asynccontextmanager
async def spread_network(
    testnet: Sequence[str], routes: Sequence[str], scratch: Path
) -> AsyncIterator[list[tuple[TorClient, Middles]]]:
    """Each client has a bridge of its own, whose way to the relays is its `Middles`."""
    middles = [Middles(random.Random(seed)) for seed in range(len(routes))]
    async with AsyncExitStack() as stack:
        ports = [await stack.enter_async_context(each.serving()) for each in middles]
        command = [*testnet, "--tor-defaults", f"--relays={RELAYS}"]
        command += [f"--bridge-via={port}" for port in ports]
        clients = await stack.enter_async_context(private_network(command, routes, scratch))
        yield list(zip(clients, middles, strict=True))
