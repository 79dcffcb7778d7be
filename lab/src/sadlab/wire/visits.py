"""A capture on disk: a folder per route, with its setup and one file per visit."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sadlab.errors import LabError
from sadlab.store import replacing
from sadlab.traces import DOWN, UP, Traces, offsets_of

FORMAT_VERSION = 1
# A record of ours with one slot, and the most of tor's stream that a slot carries.
FRAME_BYTES = 568
PAYLOAD_BYTES = 536
# A record's further slots share one more tag.
TAG_BYTES = 16
# Each route, with its bridge-line arguments if it is one of ours.
ROUTES: dict[str, dict[str, str]] = {
    "plain": {},
    "obfs4": {},
    "paper": {"profile": "paper"},
    "paced": {"profile": "paced"},
    "paced-light": {"profile": "paced", "level": "light"},
    "paced-strong": {"profile": "paced", "level": "strong"},
}


@dataclass(frozen=True)
class Setup:
    """All that must stay the same for visits to belong to one capture."""

    pages: list[str]
    link_delay_ms: int
    relay_delay_ms: int
    link_kbit: int
    # Of the binary, for our own routes: its models are embedded.
    sad_pt_sha256: str | None
    format: int = FORMAT_VERSION

    @property
    def link_rtt(self) -> float:
        return 2 * self.link_delay_ms / 1000

    @property
    def circuit_rtt(self) -> float:
        """Bridge to middle relay, and middle to exit, come after the link."""
        return self.link_rtt + 4 * self.relay_delay_ms / 1000


@dataclass(frozen=True)
class Visit:
    """One page load. Only `seconds` and `signed_bytes` are ever shown to an attacker."""

    page: int
    number: int
    # What passed the observer, since the browser began to navigate. Negative is downstream.
    seconds: list[float]
    signed_bytes: list[int]
    load_seconds: float
    body_bytes: int
    failed_attempts: int


AnyVisit = TypeVar("AnyVisit", bound=Visit)


@dataclass(frozen=True)
class Recording:
    """One route's folder."""

    folder: Path

    def begin(self, setup: Setup) -> None:
        """Starts the recording, or checks that it can be resumed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self._visit_files():
            _save(self.folder / "setup.json", asdict(setup))
        earlier = asdict(self.setup())
        if changed := [name for name, value in asdict(setup).items() if earlier[name] != value]:
            raise LabError(
                f"{self.folder} was captured with other {' and '.join(changed)}; "
                "remove that folder or choose another"
            )

    def setup(self) -> Setup:
        path = self.folder / "setup.json"
        saved = _load(path)
        if saved.get("format") != FORMAT_VERSION:
            raise LabError(f"{path}: written by a later release; upgrade the lab")
        return Setup(**saved)

    def missing(self, visits: int) -> list[tuple[int, int]]:
        """(page, number) pairs, round by round, so that no page has a time of day to itself."""
        pages = len(self.setup().pages)
        return [
            (page, number)
            for number in range(visits)
            for page in np.random.default_rng(number).permutation(pages).tolist()
            if not self._path(page, number).exists()
        ]

    def add(self, visit: Visit) -> None:
        _save(self._path(visit.page, visit.number), asdict(visit))

    def visits(self) -> list[Visit]:
        return self.visits_as(Visit)

    def visits_as(self, kind: type[AnyVisit]) -> list[AnyVisit]:
        try:
            visits = [kind(**_load(path)) for path in self._visit_files()]
        except TypeError:
            raise LabError(f"{self.folder} holds the visits of another `wire` command") from None
        return sorted(visits, key=lambda visit: (visit.page, visit.number))

    def _visit_files(self) -> list[Path]:
        return list(self.folder.glob("[0-9]*-*[0-9].json"))

    def _path(self, page: int, number: int) -> Path:
        return self.folder / f"{page}-{number}.json"


def to_traces(visits: Sequence[Visit], route: str) -> Traces:
    """Our bytes become the nearest number of slots, and others the slots that they would fill."""
    directions, times = [], []
    for visit in visits:
        signed = np.array(visit.signed_bytes)
        whole = np.rint if ROUTES[route] else np.ceil
        cells = whole(np.abs(signed) / PAYLOAD_BYTES).astype(np.int64)
        directions.append(np.repeat(np.where(signed > 0, UP, DOWN).astype(np.int8), cells))
        times.append(np.repeat(np.maximum.accumulate(visit.seconds).astype(np.float32), cells))
    return Traces(
        direction=np.concatenate(directions),
        time=np.concatenate(times),
        offsets=offsets_of([len(direction) for direction in directions]),
        label=np.array([visit.page for visit in visits], np.int32),
    )


def sha256_of(program: str) -> str:
    return hashlib.sha256(Path(program).read_bytes()).hexdigest()


def _save(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(content))


def _load(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise LabError(f"{path} is damaged ({error}); remove it and capture again") from None
    return content
