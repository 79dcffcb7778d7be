"""Drives headless Chromium over its DevTools pipe."""

from __future__ import annotations

import asyncio
import itertools
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sadlab.errors import LabError

Message = dict[str, Any]

FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    # The capture's namespace makes its user root, for whom Chromium has no sandbox.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--window-size=400,300",
    # Pages are laid out but never painted, and a tab keeps its process: a third of the CPU time.
    "--enable-begin-frame-control",
    "--run-all-compositor-stages-before-draw",
    "--disable-site-isolation-trials",
    "--disable-features=SpareRendererForSitePerProcess,BackForwardCache,RenderDocument,"
    "ProactivelySwapBrowsingInstance",
)
# Chromium reads commands from descriptor 3 and answers on 4.
_MOVE_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >&2'
_MEASURE = """(() => {
    const [page] = performance.getEntriesByType("navigation");
    const parts = [page, ...performance.getEntriesByType("resource")];
    const bytes = parts.reduce((sum, part) => sum + part.encodedBodySize, 0);
    return [page.responseStatus, performance.timeOrigin / 1000, page.loadEventStart / 1000, bytes];
})()"""


class LoadFailed(LabError):
    """One visit went wrong. Another try may work."""


@dataclass(frozen=True)
class Loaded:
    """By the browser's own clock and count."""

    unix_start: float
    seconds: float
    body_bytes: int


class Browser:
    def __init__(self, process: asyncio.subprocess.Process, log: Path) -> None:
        assert process.stdin is not None and process.stdout is not None
        self._commands, self._answers, self._log = process.stdin, process.stdout, log
        self._ids = itertools.count(1)
        # By a command's id, or by the session whose load event is awaited.
        self._waiting: dict[int | str, asyncio.Future[Message]] = {}

    @staticmethod
    async def start(program: str, scratch: Path) -> Browser:
        """The browser ends when its pipe closes."""
        log = scratch / "chromium.log"
        command = [program, *FLAGS, f"--user-data-dir={scratch / 'profile'}"]
        with log.open("wb") as errors:
            pipe = asyncio.subprocess.PIPE
            process = await asyncio.create_subprocess_exec(
                "sh", "-c", _MOVE_PIPES, "sh", *command, stdin=pipe, stdout=pipe, stderr=errors
            )
        return Browser(process, log)

    async def listen(self) -> None:
        """Hands out the browser's messages. It must run beside every other method."""
        with suppress(asyncio.IncompleteReadError):
            while True:
                message = json.loads((await self._answers.readuntil(b"\0"))[:-1])
                loaded = message.get("method") == "Page.loadEventFired"
                waiter = self._waiting.pop(message.get("sessionId" if loaded else "id"), None)
                if waiter is not None and not waiter.done():
                    waiter.set_result(message)
        ending = self._log.read_text(errors="replace")[-1000:]
        raise LabError(f"Chromium ended; its log ends:\n{ending}")

    async def open_tab(self, socks: str) -> str:
        """A tab that shares nothing with the others, and reaches everything through tor."""
        context = await self._call(
            "Target.createBrowserContext",
            proxyServer=f"socks5://{socks}",
            proxyBypassList="<-loopback>",
        )
        tab = await self._call("Target.createTarget", url="about:blank", **context)
        session: str = (await self._call("Target.attachToTarget", flatten=True, **tab))["sessionId"]
        await self._call("Page.enable", session)
        return session

    async def stop(self, session: str) -> None:
        await self._call("Page.stopLoading", session)

    async def load(self, session: str, url: str) -> Loaded:
        loaded = self._expect(session)
        navigation = await self._call("Page.navigate", session, url=url)
        if "errorText" in navigation:
            raise LoadFailed(navigation["errorText"])
        await loaded
        answer = await self._call(
            "Runtime.evaluate", session, expression=_MEASURE, returnByValue=True
        )
        status, unix_start, seconds, body_bytes = answer["result"].get("value", (0, 0, 0, 0))
        if status != 200 or seconds <= 0:
            raise LoadFailed(f"HTTP status {status} after {seconds} s")
        return Loaded(unix_start, seconds, body_bytes)

    async def _call(self, method: str, session: str | None = None, **params: object) -> Message:
        number = next(self._ids)
        command = {"id": number, "method": method, "params": params}
        if session is not None:
            command["sessionId"] = session
        self._commands.write(json.dumps(command).encode() + b"\0")
        answer = await self._expect(number)
        if "error" in answer:
            raise LoadFailed(f"{method}: {answer['error'].get('message')}")
        result: Message = answer["result"]
        return result

    def _expect(self, key: int | str) -> asyncio.Future[Message]:
        self._waiting[key] = asyncio.get_running_loop().create_future()
        return self._waiting[key]
