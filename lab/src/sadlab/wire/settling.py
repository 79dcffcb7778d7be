"""Turns a new tor into one that has been in use: one that has learned its circuit timeout.

A new tor waits 60 s for a circuit, so that none times out, and builds test circuits until it has
timed a hundred. Left alone it takes half an hour or more over that.
"""

import asyncio
from contextlib import suppress

from sadlab.errors import LabError
from sadlab.wire.control import Control, Line, Refused
from sadlab.wire.network import TorClient

MOST_CIRCUITS = 300


async def settle(client: TorClient, at_once: int = 10) -> None:
    """Builds circuits over the client's own route."""
    for _ in range(0, MOST_CIRCUITS, at_once):
        if client.tally.circuit_timeout is not None:
            return
        await asyncio.gather(*(_build_one(client.control) for _ in range(at_once)))
    raise LabError(f"tor learned no circuit timeout from {MOST_CIRCUITS} circuits")


async def renew_circuits(control: Control) -> None:
    """tor keeps those that it built while learning for just three minutes, then replaces them."""
    for line in await control.listing("circuit-status"):
        with suppress(Refused):
            await control.ask(f"CLOSECIRCUIT {line.words[0]}")


async def _build_one(control: Control) -> None:
    events: asyncio.Queue[Line] = asyncio.Queue()
    control.listeners.append(events.put_nowait)
    circuit = (await control.ask("EXTENDCIRCUIT 0"))[0].split()[1]
    ends = [["CIRC", circuit, status] for status in ("BUILT", "FAILED", "CLOSED")]
    while (await events.get()).words[:3] not in ends:
        pass
    control.listeners.remove(events.put_nowait)
    with suppress(Refused):
        await control.ask(f"CLOSECIRCUIT {circuit}")
