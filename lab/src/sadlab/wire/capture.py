"""Boots the private network and makes the visits that a capture still lacks."""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from sadlab.errors import LabError
from sadlab.wire.browser import Browser, LoadFailed
from sadlab.wire.isolation import cancel_when_orphaned, raise_loopback, run_isolated
from sadlab.wire.site import Site
from sadlab.wire.tap import Tap
from sadlab.wire.visits import ROUTES, Recording, Visit

VISIT_TIMEOUT = 180
ATTEMPTS = 3


@dataclass(frozen=True)
class Job:
    """Each route's recording under `folder` has been begun, all with the same pages and delays."""

    folder: str
    root: str
    routes: list[str]
    visits: int
    clients_per_route: int
    chromium: str
    # `sad-pt testnet` with its programs and delays.
    testnet: list[str]

    def recording(self, route: str) -> Recording:
        return Recording(Path(self.folder, route))


def capture(job: Job) -> None:
    run_isolated(__name__, json.dumps(asdict(job)))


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
        try:
            loaded = await self.browser.load(self.tab, self.site.fresh_url(self.pages[page]))
        finally:
            self.site.hang_up()
        await self.tap.wait_for_quiet()
        seconds, signed_bytes = self.tap.take(loaded.unix_start)
        if -sum(size for size in signed_bytes if size < 0) < loaded.body_bytes:
            raise LabError("the browser got more bytes than the observer saw: it bypassed the link")
        return Visit(
            page=page,
            number=number,
            seconds=seconds,
            signed_bytes=signed_bytes,
            load_seconds=loaded.seconds,
            body_bytes=loaded.body_bytes,
            failed_attempts=failures,
            load_average=os.getloadavg()[0],
        )


async def _boot(
    job: Job, routes: list[str], scratch: Path
) -> tuple[asyncio.subprocess.Process, Any]:
    command = [*job.testnet, f"--dir={scratch / 'network'}"]
    for route in routes:
        arguments = " ".join(f"{key}={value}" for key, value in ROUTES[route].items())
        command.append(f"--client={arguments or route}")
    pipe = asyncio.subprocess.PIPE
    network = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
    assert network.stdout is not None
    ready = await network.stdout.readline()
    if not ready:
        raise LabError("the private network did not start")
    return network, json.loads(ready)["clients"]


async def _run(job: Job, scratch: Path) -> None:
    cancel_when_orphaned()
    missing = {route: job.recording(route).missing(job.visits) for route in job.routes}
    routes = [route for route in job.routes for _ in missing[route][: job.clients_per_route]]
    pages = job.recording(job.routes[0]).setup().pages
    network, endpoints = await _boot(job, routes, scratch)
    browser = await Browser.start(job.chromium, scratch)
    queues = {route: iter(wanted) for route, wanted in missing.items()}
    progress = tqdm(total=sum(map(len, missing.values())), unit="visit", disable=None)

    async def watch_network() -> None:
        await network.wait()
        raise LabError("the private network ended")

    async with asyncio.TaskGroup() as tasks:
        watchers = [tasks.create_task(browser.listen()), tasks.create_task(watch_network())]
        workers = []
        for route, endpoint in zip(routes, endpoints, strict=True):
            tab = await browser.open_tab(endpoint["socks"])
            client = _Client(browser, Tap(Path(endpoint["tap"])), Site(Path(job.root)), tab, pages)
            work = client.work(queues[route], job.recording(route), progress)
            workers.append(tasks.create_task(work))
        await asyncio.wait(workers)
        for watcher in watchers:
            watcher.cancel()
    progress.close()


def _main() -> None:
    status = 0
    with tempfile.TemporaryDirectory(prefix="sad-wire-", ignore_cleanup_errors=True) as scratch:
        try:
            raise_loopback()
            asyncio.run(_run(Job(**json.loads(sys.argv[1])), Path(scratch)))
        except* (LabError, LoadFailed, OSError) as errors:
            print(f"sad-lab: {errors.exceptions[0]}", file=sys.stderr, flush=True)
            status = 1
        except* (KeyboardInterrupt, asyncio.CancelledError):
            status = 130
    # This is its namespace's first process: the kernel ends tor and the browser with it.
    os._exit(status)


if __name__ == "__main__":
    _main()
