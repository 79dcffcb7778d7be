"""Speaks to a tor client's control socket."""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from sadlab.errors import LabError

EVENTS = "CIRC STREAM BUILDTIMEOUT_SET CONN_BW"
_FIELD = re.compile(r"[A-Z_]+=")


@dataclass(frozen=True)
class Line:
    """An event, or a line of a listing: its leading words, and its `KEY=value` fields."""

    words: list[str]
    fields: dict[str, str]

    @staticmethod
    def parse(text: str) -> "Line":
        parts = text.split()
        named = (part.split("=", 1) for part in parts if _FIELD.match(part))
        return Line([part for part in parts if not _FIELD.match(part)], dict(named))


class Refused(LabError):
    """tor did not do as it was told."""


class Control:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._answers: deque[asyncio.Future[tuple[str, list[str]]]] = deque()
        # Each is called with every event.
        self.listeners: list[Callable[[Line], None]] = []

    async def subscribe(self) -> None:
        await self.ask("AUTHENTICATE")
        await self.ask(f"SETEVENTS {EVENTS}")

    async def listen(self) -> None:
        """Hands out tor's messages. It must run beside every other method."""
        while True:
            status, lines = await self._message()
            if status == "650":
                event = Line.parse(lines[0])
                for listener in self.listeners:
                    listener(event)
            elif not (answer := self._answers.popleft()).done():
                answer.set_result((status, lines))

    async def ask(self, command: str) -> list[str]:
        answer = asyncio.get_running_loop().create_future()
        self._answers.append(answer)
        self._writer.write(f"{command}\r\n".encode())
        status, lines = await answer
        if status != "250":
            raise Refused(f"tor refused `{command}`: {lines[-1]}")
        return list(lines)

    async def listing(self, key: str) -> list[Line]:
        """The lines of a `GETINFO` answer."""
        first, *rest, _ = await self.ask(f"GETINFO {key}")
        return [Line.parse(line) for line in (first.removeprefix(f"{key}="), *rest) if line]

    async def _message(self) -> tuple[str, list[str]]:
        lines = []
        while True:
            line = await self._line()
            lines.append(line[4:])
            if line[3] == " ":
                return line[:3], lines
            if line[3] == "+":
                while (line := await self._line()) != ".":
                    lines.append(line)

    async def _line(self) -> str:
        if line := await self._reader.readline():
            return line.decode().rstrip("\r\n")
        raise LabError("a tor client ended")
