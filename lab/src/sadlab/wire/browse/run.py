"""Boots the private network and makes the visits that one route still lacks."""

import asyncio
import ssl
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from sadlab.errors import LabError
from sadlab.wire import draws
from sadlab.wire.browse import pages
from sadlab.wire.browse.firefox import Firefox, domain_through
from sadlab.wire.browse.loads import Load
from sadlab.wire.browse.origins import serving, tls_context
from sadlab.wire.browser import LoadFailed
from sadlab.wire.circuits import shaping
from sadlab.wire.middles import Middles
from sadlab.wire.network import TorClient, isolated_main
from sadlab.wire.settling import settle
from sadlab.wire.spread import spread_network
from sadlab.wire.visits import Recording

ATTEMPTS = 3
# As tor builds a conflux set. With more, they would queue on a thin link and teach a long timeout.
CIRCUITS_AT_ONCE = 2


@dataclass(frozen=True)
class Job:
    """The route's recording under `folder` has been begun, and its pages saved."""

    testnet: list[str]
    route: str
    folder: str
    visits: int
    clients: int
    browsers: int
    firefox: str


@dataclass(frozen=True)
class _Client:
    """A tor with a bridge of its own. It lends its Firefox on while its link goes quiet."""

    tor: TorClient
    middles: Middles
    browsers: asyncio.Queue[Firefox]
    tls: ssl.SSLContext
    pages: list[pages.Page]

    async def work(
        self, wanted: Iterator[tuple[int, int]], recording: Recording, progress: Any
    ) -> None:
        await settle(self.tor, CIRCUITS_AT_ONCE)
        await self.tor.tap.wait_for_quiet()
        self.tor.tally.take()
        for page, number in wanted:
            recording.add(await self._visit(page, number))
            progress.update()

    async def _visit(self, page: int, number: int) -> Load:
        earlier: Counter[str] = Counter()
        for failures in range(ATTEMPTS):
            try:
                return await self._attempt(page, number, failures, earlier)
            except LoadFailed as error:
                tqdm.write(f"site {self.pages[page].site}: {error}", sys.stderr)
                await self.tor.tap.wait_for_quiet()
        raise LabError(f"site {self.pages[page].site} failed {ATTEMPTS} times in a row")

    async def _attempt(self, page: int, number: int, failures: int, earlier: Counter[str]) -> Load:
        tor, graph, rng = self.tor, self.pages[page], draws.for_visit(page, number)
        circuit = draws.Circuit.draw(rng)
        firefox = await self.browsers.get()
        try:
            earlier.update(tor.tally.take())
            began_quiet = not tor.tap.is_busy()
            async with (
                serving(graph, domain_through(tor.socks), self.tls, rng) as origins,
                shaping(tor.control, self.middles, circuit) as used,
            ):
                loaded = await firefox.load(origins.url(0))
        finally:
            self.browsers.put_nowait(firefox)
        ended_quiet = await tor.tap.wait_for_quiet()
        counts, body_bytes = tor.tally.take(), sum(request.size for request in graph.requests)
        seconds, signed_bytes = tor.tap.take_load(loaded.unix_start, body_bytes)
        return Load(
            page=page,
            number=number,
            seconds=seconds,
            signed_bytes=signed_bytes,
            load_seconds=graph.load_seconds(loaded.ends),
            body_bytes=body_bytes,
            failed_attempts=failures,
            round_trip=circuit.round_trip,
            cells_a_second=circuit.cells_a_second,
            ends=loaded.ends,
            connections=origins.connections,
            circuits=len(used.circuits),
            conflux=used.conflux,
            began_quiet=began_quiet,
            ended_quiet=ended_quiet,
            tor_bytes=counts["tor_bytes"],
            counts=dict(earlier + counts),
            circuit_timeout=tor.tally.circuit_timeout,
        )


async def _browse(fields: dict[str, Any], scratch: Path) -> None:
    job = Job(**fields)
    recording = Recording(Path(job.folder, job.route))
    missing = recording.missing(job.visits)
    graphs, tls, wanted = pages.read(Path(job.folder)), tls_context(scratch), iter(missing)
    routes = [job.route] * min(job.clients, len(missing))
    browsers: asyncio.Queue[Firefox] = asyncio.Queue()
    for number in range(min(job.browsers, len(routes))):
        browsers.put_nowait(await Firefox.start(job.firefox, scratch / f"firefox{number}"))
    async with spread_network(job.testnet, routes, scratch) as tors:
        with tqdm(desc=job.route, total=len(missing), unit="visit", disable=None) as progress:
            async with asyncio.TaskGroup() as tasks:
                for tor, middles in tors:
                    client = _Client(tor, middles, browsers, tls, graphs)
                    tasks.create_task(client.work(wanted, recording, progress))


if __name__ == "__main__":
    isolated_main(_browse)
