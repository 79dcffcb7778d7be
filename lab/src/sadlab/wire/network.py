"""Runs a measurement against `sad-pt testnet`, inside namespaces of its own."""

import asyncio
import json
import logging
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sadlab.errors import LabError
from sadlab.wire.control import Control
from sadlab.wire.isolation import cancel_when_orphaned, raise_loopback
from sadlab.wire.tally import Tally
from sadlab.wire.tap import Tap
from sadlab.wire.visits import ROUTES


@dataclass(frozen=True)
class TorClient:
    """A bootstrapped tor, and the observer of its link."""

    route: str
    socks: str
    tap: Tap
    control: Control
    tally: Tally


@asynccontextmanager
async def private_network(
    testnet: Sequence[str], routes: Sequence[str], scratch: Path
) -> AsyncIterator[list[TorClient]]:
    """One client for each of `routes`. `testnet` is the command, with its programs and delays."""
    command = [*testnet, "--control", f"--dir={scratch / 'network'}"]
    for route in routes:
        arguments = " ".join(f"{key}={value}" for key, value in ROUTES[route].items())
        command.append(f"--client={arguments or route}")
    pipe = asyncio.subprocess.PIPE
    network = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
    assert network.stdout is not None
    ready = await network.stdout.readline()
    if not ready:
        raise LabError("the private network did not start")

    async def watch() -> None:
        await network.wait()
        raise LabError("the private network ended")

    async with asyncio.TaskGroup() as tasks:
        watchers, clients = [tasks.create_task(watch())], []
        for route, endpoint in zip(routes, json.loads(ready)["clients"], strict=True):
            control = Control(*await asyncio.open_unix_connection(endpoint["control"]))
            control.listeners.append(tally := Tally())
            watchers.append(tasks.create_task(control.listen()))
            await control.subscribe()
            tap = Tap(Path(endpoint["tap"]))
            clients.append(TorClient(route, endpoint["socks"], tap, control, tally))
        yield clients
        for watcher in watchers:
            watcher.cancel()


def isolated_main(measure: Callable[[dict[str, Any], Path], Coroutine[Any, Any, None]]) -> None:
    """The main of a module for `run_isolated`. `measure` gets the job and a scratch folder."""

    async def run(scratch: Path) -> None:
        cancel_when_orphaned()
        await measure(json.loads(sys.argv[1]), scratch)

    # After an interruption it warns of each child that outlives the loop.
    logging.getLogger("asyncio").setLevel(logging.ERROR)
    status = 0
    with tempfile.TemporaryDirectory(prefix="sad-wire-", ignore_cleanup_errors=True) as scratch:
        try:
            raise_loopback()
            asyncio.run(run(Path(scratch)))
        except* (LabError, OSError) as errors:
            print(f"sad-lab: {_first(errors)}", file=sys.stderr)
            status = 1
        except* (KeyboardInterrupt, asyncio.CancelledError):
            status = 130
    sys.stdout.flush()
    # This is its namespace's first process: the kernel ends tor and the browser with it.
    os._exit(status)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
