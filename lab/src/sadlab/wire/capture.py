"""Boots the private network and makes the visits that a capture still lacks."""

import asyncio
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from sadlab.errors import LabError
from sadlab.wire.browser import Browser, LoadFailed
from sadlab.wire.network import isolated_main, private_network
from sadlab.wire.site import Site
from sadlab.wire.tap import Tap
from sadlab.wire.visits import Recording, Visit

VISIT_TIMEOUT = 180
ATTEMPTS = 3


@dataclass(frozen=True)
class Job:
    """Each route's recording under `folder` has been begun, all with the same pages and delays."""

    testnet: list[str]
    routes: list[str]
    folder: str
    root: str
    visits: int
    clients_per_route: int
    chromium: str

    def recording(self, route: str) -> Recording:
        return Recording(Path(self.folder, route))


@dataclass(frozen=True)
class _Client:
    """One tor client, which loads one page at a time."""

    browser: Browser
    tap: Tap
    site: Site
    tab: str
    pages: list[str]

    async def work(
        self, wanted: Iterator[tuple[int, int]], recording: Recording, progress: Any
    ) -> None:
        # Not kept: after its bootstrap, tor is still building circuits.
        await self._visit(0, 0)
        for page, number in wanted:
            recording.add(await self._visit(page, number))
            progress.update()

    async def _visit(self, page: int, number: int) -> Visit:
        for failures in range(ATTEMPTS):
            try:
                async with asyncio.timeout(VISIT_TIMEOUT):
                    return await self._attempt(page, number, failures)
            except (LoadFailed, TimeoutError) as error:
                cause = str(error) or f"not loaded and quiet within {VISIT_TIMEOUT} s"
                tqdm.write(f"{self.pages[page]}: {cause}", sys.stderr)
                await self.browser.stop(self.tab)
        raise LabError(f"{self.pages[page]} failed {ATTEMPTS} times in a row")

    async def _attempt(self, page: int, number: int, failures: int) -> Visit:
        if failures:
            await self.tap.wait_for_quiet()
        self.site.hang_up()
        loaded = await self.browser.load(self.tab, self.site.fresh_url(self.pages[page]))
        await self.tap.wait_for_quiet()
        seconds, signed_bytes = self.tap.take_load(loaded.unix_start, loaded.body_bytes)
        return Visit(
            page=page,
            number=number,
            seconds=seconds,
            signed_bytes=signed_bytes,
            load_seconds=loaded.seconds,
            body_bytes=loaded.body_bytes,
            failed_attempts=failures,
        )


async def _capture(fields: dict[str, Any], scratch: Path) -> None:
    job = Job(**fields)
    missing = {route: job.recording(route).missing(job.visits) for route in job.routes}
    routes = [route for route in job.routes for _ in missing[route][: job.clients_per_route]]
    pages = job.recording(job.routes[0]).setup().pages
    queues = {route: iter(wanted) for route, wanted in missing.items()}
    async with (
        private_network(job.testnet, routes, scratch) as tors,
        asyncio.TaskGroup() as tasks,
    ):
        browser = await Browser.start(job.chromium, scratch)
        listener = tasks.create_task(browser.listen())
        with tqdm(total=sum(map(len, missing.values())), unit="visit", disable=None) as progress:
            workers = []
            for tor in tors:
                tab = await browser.open_tab(tor.socks)
                client = _Client(browser, tor.tap, Site(Path(job.root)), tab, pages)
                work = client.work(queues[tor.route], job.recording(tor.route), progress)
                workers.append(tasks.create_task(work))
            await asyncio.wait(workers)
        listener.cancel()


if __name__ == "__main__":
    isolated_main(_capture)
