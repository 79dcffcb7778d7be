"""`paced` on recorded traces: site by site, and on loads of other shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sadlab.arena import TEST_SEED, Arena
from sadlab.attacks.base import Budget
from sadlab.engine import Engine
from sadlab.overhead import Overhead, overhead
from sadlab.picks.recorded import read_picks, remembered_attack, simulate_picks
from sadlab.picks.symbols import Picks
from sadlab.report.page import Section, added, percent, table, with_interval
from sadlab.report.reshaping import Load, following, heavy, loads_of, overlapping, traces_of
from sadlab.scoring import Result
from sadlab.traces import Traces

# From another load of the same part of the split, and the labelled one.
Shape = Callable[[Load, Load, np.random.Generator], Load]
SHAPES: dict[str, Shape] = {
    "Heavy": lambda _other, load, _rng: heavy(load),
    "Following another": following,
    "Overlapping another": overlapping,
}


@dataclass(frozen=True)
class Reshaped:
    engine: Engine
    shape: Shape

    def loads(self, traces: Traces, seed: int) -> list[Load]:
        rng, loads = np.random.default_rng(seed), loads_of(traces)
        return [self.shape(loads[rng.integers(len(loads))], load, rng) for load in loads]

    def picks(self, traces: Traces, seed: int) -> list[Picks]:
        """The attacker is told when the labelled page's first cell passed."""
        loads = self.loads(traces, seed)
        defended, picks = simulate_picks(self.engine, traces_of(loads), seed)
        return [
            picks[index].since(page_began(load, defended, index))
            for index, load in enumerate(loads)
        ]

    def cost(self, test: Traces) -> Overhead:
        plain = traces_of(self.loads(test, TEST_SEED))
        return overhead(plain, self.engine(plain, TEST_SEED))


def page_began(load: Load, defended: Traces, index: int) -> float:
    """Cells keep their order within a direction, so a count finds the page's first again."""
    first = min(int(np.searchsorted(load.time, np.float32(load.start))), len(load.time) - 1)
    way, span = load.direction[first], defended.span(index)
    assert defended.real is not None and defended.time is not None
    same_way = defended.real[span] & (defended.direction[span] == way)
    return float(defended.time[span][same_way][np.sum(load.direction[:first] == way)])


def other_loads(arena: Arena, engine: Engine, budget: Budget) -> Section:
    rows = []
    for name, shape in SHAPES.items():
        reshaped = Reshaped(engine, shape)
        cost = reshaped.cost(arena.traces.select(arena.split.test))
        # A model may change on these loads alone, which the arena's key would not show.
        result = remembered_attack(arena, f"{name} {cost}", reshaped.picks, budget)
        rows.append([name, added(cost.bandwidth), added(cost.time), with_interval(result)])
    return Section("Other loads", [table(["Loads", "Bandwidth", "Time", "Accuracy"], rows)])


def by_site(arenas: Sequence[tuple[str, Arena]], budget: Budget) -> Section:
    header = ["Level", "Accuracy", "Sites over 50%", "Worst"]
    rows = [[level, *_recalls(read_picks(arena, budget), arena)] for level, arena in arenas]
    return Section("Site by site", [table(header, rows)])


def _recalls(result: Result, arena: Arena) -> list[str]:
    right = result.test.labels == result.test.predictions
    each = [float(right[result.test.labels == site].mean()) for site in arena.sites]
    return [
        with_interval(result),
        f"{sum(recall > 0.5 for recall in each)} of {len(each)}",
        percent(max(each)),
    ]
