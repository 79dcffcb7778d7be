"""Follows the file in which `sad-pt testnet` notes what passes on a client's link."""

import asyncio
import time
from pathlib import Path

from sadlab.errors import LabError

# Longer than the engine's gap for a lone frame, so that each visit finds the link at rest.
QUIET_SECONDS = 2.0
# The most keepalives that tor's two ends send in that time.
KEEPALIVES = 4
# tor's own traffic can keep a link from ever going quiet.
PATIENCE_SECONDS = 120.0
# The file is written four times a second.
WRITE_LAG = 0.3


class Tap:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._read_to = 0
        self._sightings: list[tuple[float, int]] = []

    def is_busy(self) -> bool:
        """Whether more has just passed than tor's keepalives would explain."""
        self._catch_up()
        since = time.time() - QUIET_SECONDS
        return sum(at > since for at, _ in self._sightings[-KEEPALIVES - 1 :]) > KEEPALIVES

    async def wait_for_quiet(self) -> bool:
        """Until nothing has passed for `QUIET_SECONDS`, counting from now. False if it gave up."""
        last = began = time.time()
        while (left := last + QUIET_SECONDS + WRITE_LAG - time.time()) > 0:
            if last - began > PATIENCE_SECONDS:
                return False
            await asyncio.sleep(left)
            self._catch_up()
            if self._sightings:
                last = max(last, self._sightings[-1][0])
        return True

    def take(self, start: float) -> tuple[list[float], list[int]]:
        """Seconds and signed bytes since the Unix time `start`. Forgets everything."""
        self._catch_up()
        seen = [sighting for sighting in self._sightings if sighting[0] >= start]
        self._sightings = []
        return [round(at - start, 6) for at, _ in seen], [size for _, size in seen]

    def take_load(self, start: float, body_bytes: int) -> tuple[list[float], list[int]]:
        """The same for a page, whose bodies must all have crossed this link."""
        seconds, signed_bytes = self.take(start)
        if -sum(size for size in signed_bytes if size < 0) < body_bytes:
            raise LabError("the browser got more bytes than the observer saw: it bypassed the link")
        return seconds, signed_bytes

    def _catch_up(self) -> None:
        with self._path.open("rb") as file:
            file.seek(self._read_to)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                at, size = line.split()
                self._sightings.append((float(at), int(size)))
                self._read_to += len(line)
