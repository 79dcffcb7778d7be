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

from sadlab.report.page import table
from sadlab.wire.network import TorClient, isolated_main, private_network
from sadlab.wire.streams import open_stream

BLOCK_BYTES = 100_000


@dataclass(frozen=True)
class Job:
    testnet: list[str]
    routes: list[str]
    megabytes: int
    repeats: int


@dataclass(frozen=True)
class Transfer:
    mbit_per_second: float
    # Both directions, and the padding after the last byte.
    link_bytes: int


async def transfer(client: TorClient, direction: str, size: int) -> Transfer:
    """Timed from the first byte written to the last one read, starting on a quiet link."""
    up, down = await open_stream(client.socks)
    lane = up if direction == "upload" else down
    noise = random.Random(0).randbytes(2 * BLOCK_BYTES)
    starts = [number % BLOCK_BYTES for number in range(size // BLOCK_BYTES)]

    async def send() -> None:
        for first in starts:
            lane.writer.write(noise[first : first + BLOCK_BYTES])
            await lane.writer.drain()

    await client.tap.wait_for_quiet()
    start = time.time()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(send())
        for first in starts:
            await lane.expect(noise[first : first + BLOCK_BYTES])
    seconds = time.time() - start
    await client.tap.wait_for_quiet()
    _, signed_bytes = client.tap.take(start)
    up.writer.close()
    down.writer.close()
    return Transfer(8 * size / seconds / 1e6, sum(map(abs, signed_bytes)))


def summary(transfers: dict[tuple[str, str], list[Transfer]], first_route: str) -> str:
    """`transfers` is by direction and route. Each route is compared with the first."""
    lines = []
    for (direction, route), made in transfers.items():
        rate, link_bytes = _means(made)
        first_rate, first_bytes = _means(transfers[direction, first_route])
        rates = ", ".join(f"{one.mbit_per_second:.1f}" for one in made)
        share, extra = f"{rate / first_rate:.0%}", f"{link_bytes / first_bytes - 1:+.0%}"
        lines.append([direction, route, rates, share, f"{link_bytes / 1e6:.1f}", extra])
    compared = [f"Of {first_route}'s rate", "MB on the link", f"Over {first_route}"]
    return table(["Transfer", "Route", "Mbit/s", *compared], lines)


def _means(made: list[Transfer]) -> tuple[float, float]:
    return mean(one.mbit_per_second for one in made), mean(one.link_bytes for one in made)


async def _measure(fields: dict[str, Any], scratch: Path) -> None:
    job = Job(**fields)
    transfers = defaultdict(list)
    async with private_network(job.testnet, job.routes, scratch) as clients:
        for direction in ("download", "upload"):
            for client in clients * job.repeats:
                made = await transfer(client, direction, job.megabytes * 1_000_000)
                transfers[direction, client.route].append(made)
                print(
                    f"{client.route} {direction}: {made.mbit_per_second:.1f} Mbit/s",
                    file=sys.stderr,
                )
    print(summary(transfers, job.routes[0]))


if __name__ == "__main__":
    isolated_main(_measure)
