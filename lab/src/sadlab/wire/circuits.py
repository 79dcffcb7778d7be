"""Follows which circuits tor chooses for a measurement, and gives those their delay and rate."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from sadlab.wire.control import Control, Line, Refused
from sadlab.wire.draws import Circuit
from sadlab.wire.middles import Middles, Stretch


@dataclass
class Used:
    """The circuits that carried a visit."""

    circuits: set[str] = field(default_factory=set)
    conflux: bool = False


def legs_with(circuit: str, status: Sequence[Line]) -> list[Line]:
    """That circuit's line of `circuit-status`, and those of its conflux set."""
    sets = {line.fields.get("CONFLUX_ID") for line in status if line.words[0] == circuit} - {None}
    return [
        line for line in status if line.words[0] == circuit or line.fields.get("CONFLUX_ID") in sets
    ]


@asynccontextmanager
async def shaping(control: Control, middles: Middles, circuit: Circuit) -> AsyncIterator[Used]:
    """For the user's streams. It closes their circuits, so each visit has new ones."""
    relays = await control.listing("ns/all")
    ports = {line.words[1]: int(line.words[-2]) for line in relays if line.words[0] == "r"}
    used, stretch = Used(), Stretch(circuit)
    chosen: asyncio.Queue[str] = asyncio.Queue()

    def hear(event: Line) -> None:
        match event.words:
            case ["STREAM", _, "SENTCONNECT", number, target] if ".exit:" not in target:
                # tor names its own directory streams so.
                chosen.put_nowait(number)

    async def follow() -> None:
        # Done long before the stream's first cell has crossed the link.
        while True:
            legs = legs_with(await chosen.get(), await control.listing("circuit-status"))
            used.circuits.update(leg.words[0] for leg in legs)
            used.conflux |= len(legs) > 1
            middle_names = (leg.words[2].split(",")[1].partition("~")[2] for leg in legs)
            middles.assign((ports[name] for name in middle_names), stretch)

    control.listeners.append(hear)
    follower = asyncio.create_task(follow())
    try:
        yield used
        if follower.done():
            follower.result()
    finally:
        follower.cancel()
        control.listeners.remove(hear)
        middles.release()
        for number in used.circuits:
            with suppress(Refused):
                await control.ask(f"CLOSECIRCUIT {number}")
