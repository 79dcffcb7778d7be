"""Large downloads and uploads through tor, one at a time."""

import asyncio
import random
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from sadlab.report.page import added, table
from sadlab.wire.circuits import shaping
from sadlab.wire.draws import Circuit
from sadlab.wire.middles import Middles
from sadlab.wire.network import TorClient, isolated_main
from sadlab.wire.settling import settle
from sadlab.wire.spread import spread_network
from sadlab.wire.streams import open_stream

BLOCK_BYTES = 100_000
REQUEST = b"begin"


@dataclass(frozen=True)
class Job:
    testnet: list[str]
    routes: list[str]
    # By direction.
    megabytes: dict[str, int]
    repeats: int
    # Seconds from the bridge to the server and back.
    round_trip: float


@dataclass(frozen=True)
class Transfer:
    size: int
    seconds: float
    # Both directions, and the padding after the last byte.
    link_bytes: int
    # What tor itself wrote and read in that time.
    tor_bytes: int
    # Of circuits and of streams.
    timeouts: int = 0
    # Whether the link was quiet before it, and went quiet after it.
    quiet: bool = True


async def transfer(
    client: TorClient,
    middles: Middles,
    circuit: Circuit,
    direction: str,
    size: int,
    turn: asyncio.Lock,
) -> Transfer:
    """Timed as a user would: from opening the stream, on a quiet link, to the last byte."""
    noise = random.Random(0).randbytes(2 * BLOCK_BYTES)
    starts = [number % BLOCK_BYTES for number in range(size // BLOCK_BYTES)]

    async def send() -> None:
        if lane is down:
            up.writer.write(REQUEST)
            await up.expect(REQUEST)
        for first in starts:
            lane.writer.write(noise[first : first + BLOCK_BYTES])
            await lane.writer.drain()

    await client.tap.wait_for_quiet()
    async with turn, shaping(client.control, middles, circuit):
        began_quiet = not client.tap.is_busy()
        client.tally.take()
        start = time.time()
        up, down = await open_stream(client.socks)
        lane = up if direction == "upload" else down
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(send())
            for first in starts:
                await lane.expect(noise[first : first + BLOCK_BYTES])
        seconds = time.time() - start
    print(f"{client.route} {direction}: {seconds:.1f} s", file=sys.stderr)
    up.writer.close()
    down.writer.close()
    ended_quiet = await client.tap.wait_for_quiet()
    # Reading a long tap would hold up the next transfer.
    _, signed_bytes = await asyncio.to_thread(client.tap.take, start)
    counts = client.tally.take()
    return Transfer(
        size=size,
        seconds=seconds,
        link_bytes=sum(map(abs, signed_bytes)),
        tor_bytes=counts["tor_bytes"],
        timeouts=counts["circuit_timeouts"] + counts["stream_timeouts"],
        quiet=began_quiet and ended_quiet,
    )


def summary(transfers: dict[tuple[str, str], list[Transfer]], first_route: str) -> str:
    """`transfers` is by direction and route. Each route is compared with the first."""
    lines = []
    for (direction, route), made in transfers.items():
        seconds = mean(one.seconds for one in made)
        link_bytes = mean(one.link_bytes for one in made)
        lines.append(
            [
                f"{direction}, {made[0].size / 1e6:g} MB",
                route,
                ", ".join(f"{one.seconds:.1f}" for one in made),
                f"{seconds / mean(one.seconds for one in transfers[direction, first_route]):.2f}",
                f"{8 * made[0].size / seconds / 1e6:.1f}",
                f"{link_bytes / 1e6:.1f}",
                added(link_bytes / mean(one.tor_bytes for one in made) - 1),
                str(sum(one.timeouts for one in made)),
                str(sum(not one.quiet for one in made)),
            ]
        )
    times = ["Seconds", f"Times {first_route}'s", "Mbit/s"]
    data = ["MB on the link", "Over tor's own"]
    return table(["Transfer", "Route", *times, *data, "Timeouts", "Link not quiet"], lines)


async def _measure(fields: dict[str, Any], scratch: Path) -> None:
    job = Job(**fields)
    # Each transfer has a tor of its own, so that the waits for a quiet link overlap.
    wanted = [(way, route) for way in job.megabytes for route in job.routes * job.repeats]
    running, turn = defaultdict(list), asyncio.Lock()
    async with spread_network(job.testnet, [route for _, route in wanted], scratch) as clients:
        await asyncio.gather(*(settle(client) for client, _ in clients))
        async with asyncio.TaskGroup() as tasks:
            for (way, route), (client, middles) in zip(wanted, clients, strict=True):
                size = job.megabytes[way] * 1_000_000
                work = transfer(client, middles, Circuit(job.round_trip), way, size, turn)
                running[way, route].append(tasks.create_task(work))
    transfers = {key: [task.result() for task in each] for key, each in running.items()}
    print(summary(transfers, job.routes[0]))


if __name__ == "__main__":
    isolated_main(_measure)
