"""An idle tor, a chat, keystrokes and a steady stream, side by side for a long time."""

import asyncio
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import trange

from sadlab.report.page import table
from sadlab.wire.circuits import shaping
from sadlab.wire.draws import Circuit
from sadlab.wire.middles import Middles
from sadlab.wire.network import TorClient, isolated_main
from sadlab.wire.settling import renew_circuits, settle
from sadlab.wire.spread import spread_network
from sadlab.wire.streams import open_stream
from sadlab.wire.visits import FRAME_BYTES

CHAT_MEAN_GAP = 15.0
CHAT_BYTES = (50, 400)
KEYSTROKE_GAPS = (1.0, 20.0)
# As ssh sends one.
KEYSTROKE_BYTES = 36
# 1 Mbit/s.
STREAM_GAP, STREAM_BYTES = 0.1, 12_500
# No other bytes pass this close to a lone frame.
LONE_SECONDS = 0.5


@dataclass(frozen=True)
class Job:
    testnet: list[str]
    routes: list[str]
    uses: list[str]
    minutes: int
    # Seconds from the bridge to the server and back.
    round_trip: float


class Message(NamedTuple):
    due: float
    upstream: bool
    size: int
    # The far end sends it back, and its delay is the round trip. All of a use's are, or none.
    echoed: bool = False


def chat(seconds: float) -> Iterator[Message]:
    rng, due = random.Random(0), 0.0
    while due < seconds:
        yield Message(due, rng.random() < 0.5, rng.randint(*CHAT_BYTES))
        due += rng.expovariate(1 / CHAT_MEAN_GAP)


def keystrokes(seconds: float) -> Iterator[Message]:
    rng, due = random.Random(0), 0.0
    while due < seconds:
        yield Message(due, True, KEYSTROKE_BYTES, echoed=True)
        due += rng.uniform(*KEYSTROKE_GAPS)


def stream(seconds: float) -> Iterator[Message]:
    for number in range(round(seconds / STREAM_GAP)):
        yield Message(number * STREAM_GAP, False, STREAM_BYTES)


def nothing(seconds: float) -> Iterator[Message]:
    return iter(())


# An idle tor that has yet to learn its circuit timeout, and builds test circuits.
NEW_TOR = "new"
USES = {"idle": nothing, NEW_TOR: nothing, "chat": chat, "echo": keystrokes, "stream": stream}


@dataclass(frozen=True)
class Outcome:
    seconds: float
    # What passed the observer: when, and how many bytes.
    times: list[float]
    sizes: list[int]
    # Each message's way from one end to the other, in the order of sending.
    delays: list[float]

    def megabytes_an_hour(self, first: float = 0, last: float = 1) -> float:
        """Between two fractions of the run."""
        shares = np.array(self.times) / self.seconds
        passed = np.array(self.sizes)[(first <= shares) & (shares < last)]
        return float(passed.sum() / 1e6 * 3600 / (self.seconds * (last - first)))

    def lone_megabytes_an_hour(self) -> float:
        gaps = np.diff(self.times, prepend=-np.inf, append=np.inf)
        lone = (np.minimum(gaps[:-1], gaps[1:]) > LONE_SECONDS) & (
            np.array(self.sizes) <= FRAME_BYTES
        )
        return float(np.extract(lone, self.sizes).sum() / 1e6 * 3600 / self.seconds)


async def use(client: TorClient, messages: list[Message], seconds: float) -> Outcome:
    """Messages are sent when they are due, whether or not the earlier ones have arrived."""
    lanes = await open_stream(client.socks) if messages else ()
    if messages:
        await client.tap.wait_for_quiet()
    start = time.time()
    delays = [0.0] * len(messages)

    async def each(upstream: bool, sending: bool) -> None:
        for number, message in enumerate(messages):
            if message.upstream == upstream:
                lane, content = lanes[not upstream], bytes([number % 251]) * message.size
                await asyncio.sleep(start + message.due - time.time())
                if sending:
                    lane.writer.write(content)
                else:
                    await lane.expect(content)
                    if message.echoed:
                        lanes[upstream].writer.write(content)
                        await lanes[upstream].expect(content)
                    delays[number] = time.time() - start - message.due

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(asyncio.sleep(seconds + 1))
        for upstream in (True, False):
            tasks.create_task(each(upstream, sending=True))
            tasks.create_task(each(upstream, sending=False))
    # Reading a long tap would hold up the other clients' last messages.
    times, signed_bytes = await asyncio.to_thread(client.tap.take, start)
    return Outcome(seconds, times, list(map(abs, signed_bytes)), delays)


def summary(outcomes: dict[tuple[str, str], Outcome]) -> str:
    """`outcomes` is by use and route."""
    traffic, delays = [], []
    for key, outcome in outcomes.items():
        rates = [outcome.megabytes_an_hour(*part) for part in ((0, 1), (0, 0.25), (0.75, 1))]
        lone = outcome.lone_megabytes_an_hour()
        traffic.append([*key, *(f"{rate:,.2f}" for rate in (*rates, lone))])
        if outcome.delays:
            quarter = -(-len(outcome.delays) // 4)
            parts = (outcome.delays, outcome.delays[:quarter], outcome.delays[-quarter:])
            values = [*map(np.median, parts), *np.percentile(outcome.delays, [90, 100])]
            delays.append([*key, f"{len(outcome.delays):,}", *(f"{value:.2f}" for value in values)])
    names, quarters = ["Use", "Route"], ["First quarter", "Last quarter"]
    return "\n\n".join(
        [
            table([*names, "MB an hour", *quarters, "In lone frames"], traffic),
            table([*names, "Messages", "Median delay, s", *quarters, "90%", "Longest"], delays),
        ]
    )


async def _measure(fields: dict[str, Any], scratch: Path) -> None:
    job = Job(**fields)
    seconds = 60 * job.minutes
    names = [name for name in job.uses for _ in job.routes]

    async def run(name: str, client: TorClient, middles: Middles) -> Outcome:
        if name != NEW_TOR:
            await settle(client)
            await renew_circuits(client.control)
            await client.tap.wait_for_quiet()
        async with shaping(client.control, middles, Circuit(job.round_trip)):
            return await use(client, [*USES[name](seconds)], seconds)

    async with (
        spread_network(job.testnet, job.routes * len(job.uses), scratch) as clients,
        asyncio.TaskGroup() as tasks,
    ):
        running = {
            (name, client.route): tasks.create_task(run(name, client, middles))
            for name, (client, middles) in zip(names, clients, strict=True)
        }
        for _ in trange(job.minutes, unit="minute", disable=None):
            await asyncio.sleep(60)
    print(summary({key: task.result() for key, task in running.items()}))


if __name__ == "__main__":
    isolated_main(_measure)
