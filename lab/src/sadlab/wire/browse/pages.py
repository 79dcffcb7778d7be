"""The page graphs that a run serves, and the file in which it keeps them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sadlab import _sim
from sadlab.errors import LabError
from sadlab.store import replacing

FILE_NAME = "pages.jsonl"


class Request(NamedTuple):
    origin: int
    parent: int
    think_ms: float
    size: int
    kind: str
    counts: int


@dataclass(frozen=True)
class Page:
    site: int
    requests: list[Request]

    def graph(self) -> str:
        """Its line in a file of page graphs."""
        return json.dumps({"site": self.site, "requests": self.requests}) + "\n"

    def load_seconds(self, ends: Sequence[float]) -> float:
        """From when each request ended. No page has loaded before its first response has."""
        pairs = zip(self.requests, ends, strict=True)
        return max([ends[0], *(end for request, end in pairs if request.counts)])


def pages_of(world: _sim.Pages) -> list[Page]:
    graphs = zip(world.sites, world.requests(), strict=True)
    return [Page(site, [Request(*row) for row in rows]) for site, rows in graphs]


def evenly(pages: list[Page], count: int) -> list[Page]:
    """So that each year of a closed world keeps its share."""
    if count > len(pages):
        raise LabError(f"the closed world has {len(pages)} sites; ask for no more with --sites")
    return [pages[place * len(pages) // count] for place in range(count)]


def save(pages: list[Page], folder: Path) -> None:
    with replacing(folder / FILE_NAME) as partial:
        partial.write_text("".join(page.graph() for page in pages))


def read(folder: Path) -> list[Page]:
    return pages_of(_sim.Pages.read([folder / FILE_NAME]))
