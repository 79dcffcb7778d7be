"""Visits to a world's pages, under any kind of defense."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sadlab import _sim
from sadlab.defenses import Baseline
from sadlab.defenses.delaying import Delaying
from sadlab.engine import Engine
from sadlab.overhead import overhead
from sadlab.paced.picks import Picks, read_picks_file
from sadlab.simulator import observed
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


class Visits(NamedTuple):
    traces: Traces
    price: Price
    # Empty but for `paced`.
    picks: list[Picks]


def visit(world: World, defense: PageDefense, visits: int, seed: int) -> Visits:
    """So many to each page. A seed gives the same visits, whatever the defense."""
    if isinstance(defense, Engine):
        return _through_engine(world, defense, visits, seed)
    spreads, path = world.conditions.for_binding()
    runs, labels = _sim.Runs.visits(world.pages, seed, spreads), world.labels(visits)
    loads = [runs.load(run) for run in range(len(labels))]
    plain = outcomes = _sim.carry(loads, path)
    if isinstance(defense, Delaying):
        schedules = defense.schedules(len(loads), np.random.default_rng(seed))
        outcomes = _sim.carry(loads, path, schedules)
    traces, price = observed(outcomes, labels), Price(*_sim.compare(plain, outcomes))
    if defense is None or isinstance(defense, Delaying):
        return Visits(traces, price, [])
    # The others hold no cell back, so the visit unfolds as it does without them.
    padded = defense(traces, seed)
    data = overhead(traces, padded).bandwidth
    price = Price(data, None, None) if padded.time is None else price._replace(data=data)
    return Visits(padded, price, [])


def _through_engine(world: World, engine: Engine, visits: int, seed: int) -> Visits:
    with tempfile.TemporaryDirectory(prefix="sadlab-") as folder:
        traces, picks = Path(folder, "defended.npz"), Path(folder, "picks.npz")
        engine = replace(engine, picks=picks if engine.has_picks else None)
        flags = [f"--visits={visits}", "--json", *world.conditions.flags()]
        report = json.loads(engine.simulate(world.file, traces, seed, *flags))
        added = [report["added_seconds"][name] for name in ("median", "p90", "most")]
        loads = read_picks_file(picks) if engine.has_picks else []
        return Visits(
            Traces.load(traces),
            Price(report["data"], report["time"], added),
            [load.since(load.time[0]) for load in loads],
        )
