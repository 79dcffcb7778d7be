"""A closed world of pages, how visits to them differ, and the link that they cross."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sadlab import _sim, store
from sadlab.errors import LabError
from sadlab.simulator import Loads

GENERATED = "generated"
USUAL_SITES = 100
# Seconds from one page of `simulate --tour` to the next.
TOUR_PERIOD = 30


@dataclass(frozen=True)
class Conditions:
    """Named as `sad-pt simulate`'s flags. None is its default, and rates are bits a second."""

    spreads: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    circuits_alike: bool = False
    drop_chance: float | None = None
    link_rtt: float | None = None
    link_rate: float | None = None
    uplink_rate: float | None = None
    link_queue: float | None = None

    def for_binding(self) -> tuple[_sim.Spreads, _sim.NetworkPath]:
        spreads = _sim.Spreads(
            circuits_alike=self.circuits_alike, drop_chance=self.drop_chance, **self.spreads
        )
        up_rate = self.link_rate if self.uplink_rate is None else self.uplink_rate
        return spreads, _sim.NetworkPath(self.link_rtt, self.link_rate, up_rate, self.link_queue)

    def flags(self) -> list[str]:
        values = {
            **{name: f"{median},{sigma}" for name, (median, sigma) in self.spreads.items()},
            "drop_chance": self.drop_chance,
            "link_rtt": self.link_rtt,
            "link_rate": self.link_rate and f"{self.link_rate / 1000:f}kbit",
            "uplink_rate": self.uplink_rate and f"{self.uplink_rate / 1000:f}kbit",
            "link_queue": self.link_queue,
        }
        given = {name: value for name, value in values.items() if value is not None}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
        return flags + ["--circuits-alike"] * self.circuits_alike


def read_pages(sources: Sequence[str], generated: int) -> _sim.Pages:
    if list(sources) == [GENERATED] and not Path(GENERATED).exists():
        return _sim.Pages.generate(generated)
    return _sim.Pages.read(sources)


def without_worlds(pages: _sim.Pages, worlds: int, sites: int, years: Sequence[int]) -> _sim.Pages:
    """Leaves out the closed world that `choose_sites` takes, and so many in all."""
    for _ in range(worlds):
        pages = pages.without(pages.choose(sites, years).sites)
    return pages


def choose_sites(sources: Sequence[str], sites: int | None, years: Sequence[int]) -> _sim.Pages:
    """One load each of so many sites. With None, of as many as there are, up to the usual 100."""
    pages = read_pages(sources, sites or USUAL_SITES)
    if len(set(pages.sites)) < 2 or sites == 1:
        raise LabError("one site leaves nothing to tell apart; give pages of two or more")
    if sites is None:
        for count in range(min(USUAL_SITES, len(pages)), 2, -1):
            with suppress(_sim.SimError):
                return pages.choose(count, years)
    return pages.choose(sites or 2, years)


@dataclass(frozen=True)
class World:
    """The pages are in a small file of graphs, since `simulate` reads them for every batch."""

    file: Path
    conditions: Conditions
    # Whether one link carries a visit to every page, in a random order.
    is_tour: bool = False

    @staticmethod
    def of(
        pages: _sim.Pages, conditions: Conditions, cache: Path, is_tour: bool = False
    ) -> "World":
        # Refuses bad values before any work is done.
        conditions.for_binding()
        graphs = zip(pages.sites, pages.requests(), strict=True)
        text = "".join(json.dumps({"site": site, "requests": rows}) + "\n" for site, rows in graphs)
        file = store.entry(cache, "pages", text).with_suffix(".jsonl")
        with store.replacing(file) as partial:
            partial.write_text(text)
        return World(file, conditions, is_tour)

    @cached_property
    def pages(self) -> _sim.Pages:
        return _sim.Pages.read([self.file])

    def labels(self, visits: int) -> NDArray[np.int32]:
        """Of so many visits to each page, which take turns."""
        return np.tile(np.array(self.pages.sites, np.int32), visits)

    def loads(self, visits: int, seed: int) -> Loads:
        """So many visits to each page. They are those of `simulate` with this seed."""
        if self.is_tour:
            raise LabError("--tour is for our own profiles")
        spreads, path = self.conditions.for_binding()
        runs, labels = _sim.Runs.visits(self.pages, seed, spreads), self.labels(visits)
        return Loads([runs.load(run) for run in range(len(labels))], labels, path)

    def flags(self, visits: int) -> list[str]:
        tour = ["--tour", f"--seconds={TOUR_PERIOD * len(self.pages)}"]
        return [f"--visits={visits}", *self.conditions.flags(), *tour * self.is_tour]

    def in_turns(self, labels: NDArray[np.int32]) -> NDArray[np.int64]:
        """The order in which these visits take turns as usual, though each round was shuffled."""
        rounds = labels.reshape(-1, len(self.pages)).argsort(axis=1)
        usual = rounds[:, self.labels(1).argsort().argsort()]
        return (usual + np.arange(0, len(labels), len(self.pages))[:, None]).ravel()
