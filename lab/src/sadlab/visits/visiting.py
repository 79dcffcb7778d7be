"""Visits to a world's pages, under any kind of defense."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab import _sim
from sadlab.defenses import Baseline
from sadlab.defenses.delaying import Delaying
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.overhead import overhead
from sadlab.picks.symbols import Picks, read_picks_file
from sadlab.simulator import Loads, observed
from sadlab.store import scratch
from sadlab.traces import Traces
from sadlab.visits.world import World

# None is no defense.
PageDefense = Engine | Baseline | None


class Price(NamedTuple):
    """Overheads as fractions. A defense whose output has no times has no figures for time."""

    data: float
    time: float | None
    # The median, the 90th percentile and the most.
    added_seconds: list[float] | None


class Costs(NamedTuple):
    """Of each link: a visit, or a whole tour."""

    plain_bytes: NDArray[np.number]
    plain_seconds: NDArray[np.float64]
    bytes: NDArray[np.number]
    seconds: NDArray[np.float64] | None

    def price(self, among: NDArray[np.bool_]) -> Price:
        data = float(self.bytes[among].sum() / self.plain_bytes[among].sum() - 1)
        if self.seconds is None:
            return Price(data, None, None)
        added = (self.seconds - self.plain_seconds)[among]
        ranks = np.quantile(added, [0.5, 0.9, 1], method="nearest").tolist()
        return Price(data, float(added.sum() / self.plain_seconds[among].sum()), ranks)


class Visits(NamedTuple):
    traces: Traces
    price: Price
    costs: Costs
    # Empty but for `paced`.
    picks: list[Picks]


def visit(world: World, defense: PageDefense, visits: int, seed: int) -> Visits:
    """So many to each page. A seed gives the same visits, whatever the defense."""
    if isinstance(defense, Engine):
        return _through_engine(world, defense, visits, seed)
    if world.is_tour:
        raise LabError("--tour is for our own profiles")
    spreads, path = world.conditions.for_binding()
    runs, labels = _sim.Runs.visits(world.pages, seed, spreads), world.labels(visits)
    loads = Loads([runs.load(run) for run in range(len(labels))], labels, path)
    plain = outcomes = loads.carry()
    if isinstance(defense, Delaying):
        outcomes = defense.carry(loads, np.random.default_rng(seed))
    traces, price = observed(outcomes, labels), Price(*_sim.compare(plain, outcomes))
    costs = Costs(*plain.costs(), *outcomes.costs())
    if defense is None or isinstance(defense, Delaying):
        return Visits(traces, price, costs, [])
    # The others hold no cell back, so the visit unfolds as it does without them.
    padded = defense(traces, seed)
    price = price._replace(data=overhead(traces, padded).bandwidth)
    costs = costs._replace(bytes=costs.bytes * padded.lengths / traces.lengths)
    if padded.time is None:
        price, costs = Price(price.data, None, None), costs._replace(seconds=None)
    return Visits(padded, price, costs, [])


def visit_for_picks(world: World, engine: Engine, visits: int, seed: int) -> list[Picks]:
    """The picks of the same visits, several times as quickly."""
    with scratch() as folder:
        picks = folder / "picks.npz"
        flags = ["--no-costs", *world.flags(visits)]
        replace(engine, picks=picks).simulate(world.file, None, seed, *flags)
        return _picks_in_turns(world, picks)


def _through_engine(world: World, engine: Engine, visits: int, seed: int) -> Visits:
    with scratch() as folder:
        defended, picks = folder / "defended.npz", folder / "picks.npz"
        engine = replace(engine, picks=picks if engine.has_picks else None)
        flags = ["--json", "--each", *world.flags(visits)]
        report = json.loads(engine.simulate(world.file, defended, seed, *flags))
        added = [report["added_seconds"][name] for name in ("median", "p90", "most")]
        columns = (
            np.array([run[side][name] for run in report["each"]])
            for side in ("undefended", "defended")
            for name in ("bytes", "seconds")
        )
        traces = Traces.load(defended)
        return Visits(
            traces.select(world.in_turns(traces.label)) if world.is_tour else traces,
            Price(report["data"], report["time"], added),
            Costs(*columns),
            _picks_in_turns(world, picks) if engine.has_picks else [],
        )


def _picks_in_turns(world: World, path: Path) -> list[Picks]:
    """A clock starts with the first symbol. On a tour the attacker is told when the page began."""
    loads = read_picks_file(path)
    with np.load(path) as file:
        in_turns = (loads[index] for index in world.in_turns(file["label"]))
    return [load.since(0 if world.is_tour else load.time[0]) for load in in_turns]
