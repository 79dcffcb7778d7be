"""Visits to a world's pages, under any kind of defense."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab.defenses import Defense
from sadlab.defenses.delaying import Delaying
from sadlab.engine import Engine
from sadlab.picks.symbols import Picks, read_picks_file
from sadlab.simulator import observed
from sadlab.store import scratch
from sadlab.traces import Traces
from sadlab.visits.world import World

# None is no defense.
PageDefense = Defense | None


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

    def price(self, among: NDArray[np.bool_] | slice) -> Price:
        data = float(self.bytes[among].sum() / self.plain_bytes[among].sum() - 1)
        if self.seconds is None:
            return Price(data, None, None)
        added = (self.seconds - self.plain_seconds)[among]
        ranks = np.quantile(added, [0.5, 0.9, 1], method="nearest").tolist()
        return Price(data, float(added.sum() / self.plain_seconds[among].sum()), ranks)


class Visits(NamedTuple):
    traces: Traces
    costs: Costs
    # Empty but for `paced`.
    picks: list[Picks]

    @property
    def price(self) -> Price:
        return self.costs.price(slice(None))


def visit(world: World, defense: PageDefense, visits: int, seed: int) -> Visits:
    """So many to each page. A seed gives the same visits, whatever the defense."""
    if isinstance(defense, Engine):
        return _through_engine(world, defense, visits, seed)
    loads = world.loads(visits, seed)
    plain = loads.carry()
    if isinstance(defense, Delaying):
        outcomes = defense.carry(loads, np.random.default_rng(seed))
        traces, costs = observed(outcomes, loads.labels), Costs(*plain.costs(), *outcomes.costs())
    else:
        # Any other reworks the visit as it unfolded, so a cell that it holds delays nothing else.
        before, (size, seconds) = observed(plain, loads.labels), plain.costs()
        traces = defense(before, seed) if defense else before
        later = None if traces.time is None else seconds + (_ends(traces) - _ends(before))
        costs = Costs(size, seconds, size * traces.lengths / before.lengths, later)
    return Visits(traces, costs, [])


def visit_for_traces(world: World, defense: PageDefense, visits: int, seed: int) -> Traces:
    """The traces of the same visits, without the work of pricing them."""
    if isinstance(defense, Engine):
        return _simulated(world, defense, visits, seed, *["--no-costs"] * defense.has_picks)[0]
    if isinstance(defense, Delaying):
        loads = world.loads(visits, seed)
        return observed(defense.carry(loads, np.random.default_rng(seed)), loads.labels)
    return visit(world, defense, visits, seed).traces


def visit_for_picks(world: World, engine: Engine, visits: int, seed: int) -> list[Picks]:
    """The picks of the same visits, several times as quickly."""
    with scratch() as folder:
        picks = folder / "picks.npz"
        flags = ["--no-costs", *world.flags(visits)]
        replace(engine, picks=picks).simulate(world.file, None, seed, *flags)
        return _picks_in_turns(world, picks)


def _ends(traces: Traces) -> NDArray[np.float32]:
    """When each load's last real cell passed."""
    real_times = np.where(traces.real_mask(), traces.require_time("a time cost"), -np.inf)
    return np.maximum.reduceat(real_times, traces.offsets[:-1])


def _simulated(
    world: World, engine: Engine, visits: int, seed: int, *flags: str
) -> tuple[Traces, list[Picks], str]:
    with scratch() as folder:
        defended = folder / "defended.npz"
        engine = replace(engine, picks=folder / "picks.npz" if engine.has_picks else None)
        printed = engine.simulate(world.file, defended, seed, *flags, *world.flags(visits))
        traces = Traces.load(defended)
        picks = _picks_in_turns(world, engine.picks) if engine.picks else []
    return traces.select(world.in_turns(traces.label)) if world.is_tour else traces, picks, printed


def _through_engine(world: World, engine: Engine, visits: int, seed: int) -> Visits:
    traces, picks, report = _simulated(world, engine, visits, seed, "--json", "--each")
    runs = json.loads(report)["each"]
    columns = (
        np.array([run[side][name] for run in runs])
        for side in ("undefended", "defended")
        for name in ("bytes", "seconds")
    )
    return Visits(traces, Costs(*columns), picks)


def _picks_in_turns(world: World, path: Path) -> list[Picks]:
    """A clock starts with the first symbol. On a tour the attacker is told when the page began."""
    loads = read_picks_file(path)
    with np.load(path) as file:
        in_turns = (loads[index] for index in world.in_turns(file["label"]))
    return [load.since(0 if world.is_tour else load.time[0]) for load in in_turns]
