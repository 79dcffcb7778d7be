"""Drives headless Firefox over Marionette, one page at a time."""

from __future__ import annotations

import asyncio
import itertools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sadlab.errors import LabError
from sadlab.wire.browser import LoadFailed

START_SECONDS = 120
LOAD_SECONDS = 300
# A name says which tor it goes through. Firefox's own requests meet a closed port.
PROXIES = r"""function FindProxyForURL(url, host) {
    const tor = host.match(/\.socks(\d+)\.test$/);
    return "SOCKS5 127.0.0.1:" + (tor ? tor[1] : 1);
}"""
PREFERENCES = {
    "marionette.port": 0,
    "network.proxy.type": 2,
    "network.proxy.autoconfig_url": f"data:text/plain,{quote(PROXIES)}",
    "network.proxy.socks_remote_dns": True,
    "network.proxy.socks5_remote_dns": True,
    "network.proxy.failover_direct": False,
    # As in Tor Browser: no second try beside a slow connection, and none made on a guess.
    "network.http.connection-retry-timeout": 0,
    "network.http.speculative-parallel-limit": 0,
    "browser.cache.disk.enable": False,
    "browser.cache.memory.enable": False,
    "privacy.reduceTimerPrecision": False,
    # The rest saves CPU time: a tab keeps its process, and little is drawn or remembered.
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.sessionhistory.max_total_viewers": 0,
    "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False,
    "places.history.enabled": False,
    "layout.frame_rate": 1,
    "ui.prefersReducedMotion": 1,
}
_AWAIT_VISIT = """const [done] = arguments;
(window.visit ?? Promise.reject("the page has no script")).then(done, why => done(String(why)));"""


@dataclass(frozen=True)
class Loaded:
    """By the browser's own clock."""

    unix_start: float
    # The seconds after which each request ended.
    ends: list[float]


def domain_through(socks: str) -> str:
    """Firefox reaches the names under it through the tor at that address."""
    return f"socks{socks.rpartition(':')[2]}.test"


class Firefox:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._ids = itertools.count(1)

    @staticmethod
    async def start(program: str, profile: Path) -> Firefox:
        """It ends with the namespace that it runs in."""
        profile.mkdir()
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
        (profile / "user.js").write_text("".join(lines))
        log, port = profile / "log", profile / "MarionetteActivePort"
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", str(profile)]
        settings = {"HOME": str(profile), "MOZ_HEADLESS_WIDTH": "500", "MOZ_HEADLESS_HEIGHT": "300"}
        with log.open("wb") as output:
            process = await asyncio.create_subprocess_exec(
                *command,
                env=os.environ | settings,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = asyncio.get_running_loop().time() + START_SECONDS
        while not (port.exists() and port.read_text()):
            if process.returncode is not None or asyncio.get_running_loop().time() > deadline:
                ending = log.read_text(errors="replace")[-1000:]
                raise LabError(f"Firefox did not start; its log ends:\n{ending}")
            await asyncio.sleep(0.2)
        firefox = Firefox(*await asyncio.open_connection("127.0.0.1", int(port.read_text())))
        await firefox._receive()
        timeouts = dict.fromkeys(("pageLoad", "script"), 1000 * LOAD_SECONDS)
        await firefox._call("NewSession", acceptInsecureCerts=True, timeouts=timeouts)
        return firefox

    async def load(self, url: str) -> Loaded:
        """Until every request has ended, whether it counts or not."""
        try:
            await self._call("Navigate", url=url)
            visit = (await self._call("ExecuteAsyncScript", script=_AWAIT_VISIT, args=[]))["value"]
        finally:
            await self._call("Navigate", url="about:blank")
        if not isinstance(visit, dict):
            raise LoadFailed(visit)
        return Loaded(visit["start"], visit["ends"])

    async def _call(self, command: str, **parameters: object) -> Any:
        number = next(self._ids)
        message = json.dumps([0, number, f"WebDriver:{command}", parameters]).encode()
        self._writer.write(b"%d:%s" % (len(message), message))
        # An answer to a command that was given up may come first.
        while (answer := await self._receive())[1] != number:
            pass
        *_, error, result = answer
        if error:
            raise LoadFailed(f"{error['error']}: {error['message']}")
        return result

    async def _receive(self) -> Any:
        try:
            length = int((await self._reader.readuntil(b":"))[:-1])
            return json.loads(await self._reader.readexactly(length))
        except asyncio.IncompleteReadError:
            raise LabError("Firefox ended") from None
