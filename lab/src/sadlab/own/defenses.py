"""A researcher's defense, with checks on what it returns."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from sadlab import _sim
from sadlab.defenses import Baseline, Defense
from sadlab.defenses.delaying import Delaying, delaying
from sadlab.defenses.rival import Learning, Rival
from sadlab.errors import LabError
from sadlab.own.code import is_the_labs, name_of, running
from sadlab.simulator import Loads
from sadlab.traces import DOWN, UP, TraceError, Traces

# Seconds by which rounding may move a cell.
SLACK = 0.001


def as_defense(given: object, name: str | None = None) -> Defense | Learning:
    """What an arena runs. The lab's own defenses come back as they are."""
    if isinstance(given, Rival):
        with running(given.title):
            return as_defense(given.build(), name or given.title)
    if isinstance(given, Learning):
        return given if is_the_labs(given.fit) else _checked_learning(given)
    if isinstance(given, Delaying):
        return given if is_the_labs(given.carry) else _checked_delaying(given)
    if isinstance(given, Baseline):
        name = name or given.name
    if isinstance(given, type) or not callable(given):
        raise LabError(
            f"{name or name_of(given)} is not a defense: expected a function of traces and a "
            f"seed, a Delaying, a Learning or a Rival, and got {type(given).__name__}"
        )
    if is_the_labs(given.defend if isinstance(given, Baseline) else given):
        return given
    return Checked(name or name_of(given), given)


def _checked_learning(given: Learning) -> Learning:
    def fit(loads: Loads, rng: np.random.Generator) -> Baseline:
        with running(f"fitting {given.name}"):
            return cast(Baseline, as_defense(given.fit(loads, rng), f"what {given.name} fitted"))

    return replace(given, fit=fit)


def _checked_delaying(given: Delaying) -> Delaying:
    def carry(loads: Loads, rng: np.random.Generator) -> _sim.Outcomes:
        with running(given.name):
            outcomes = given.carry(loads, rng)
        if not isinstance(outcomes, _sim.Outcomes) or len(outcomes.costs()[0]) != len(loads):
            raise LabError(f"{given.name} must return what `loads.carry` gives for all its loads")
        return outcomes

    return delaying(given.name, carry)


@dataclass(frozen=True)
class Checked:
    name: str
    defense: Defense

    def __call__(self, traces: Traces, seed: int) -> Traces:
        with running(self.name + " (on loads without times)" * (traces.time is None)):
            # A copy, which it may change in place.
            defended = self.defense(traces.select(np.arange(len(traces))), seed)
        try:
            defended = _well_formed(defended)
            _check_carries(traces, defended)
        except (TraceError, TypeError, ValueError) as error:
            raise LabError(f"{self.name} returned wrong traces: {error}") from None
        return defended


def _well_formed(given: object) -> Traces:
    if not isinstance(given, Traces):
        raise TraceError(f"expected sadlab.traces.Traces, and got {type(given).__name__}")
    traces = Traces(
        np.asarray(given.direction),
        None if given.time is None else np.asarray(given.time, np.float32),
        np.asarray(given.offsets, np.int64),
        np.asarray(given.label, np.int32),
        None if given.real is None else np.asarray(given.real, np.bool_),
    )
    traces.check()
    return replace(traces, direction=traces.direction.astype(np.int8, copy=False))


def _check_carries(plain: Traces, defended: Traces) -> None:
    """Every real cell must still pass, and none before it was there to send."""
    if len(defended) != len(plain):
        raise TraceError(f"{len(defended)} traces for {len(plain)} loads")
    if not np.array_equal(defended.label, plain.label):
        raise TraceError("the labels changed; keep the loads in their order")
    for way, word in ((UP, "up"), (DOWN, "down")):
        was, now = (each.real_mask() & (each.direction == way) for each in (plain, defended))
        before, after = _per_trace(plain, was), _per_trace(defended, now)
        for trace in np.flatnonzero(before != after)[:1]:
            raise TraceError(
                f"trace {trace} has {after[trace]} real cells {word}, and its load has "
                f"{before[trace]}; keep every cell, and mark dummies False in `real`"
            )
        if plain.time is None or defended.time is None:
            continue
        # It may start each trace's clock at 0.
        starts = plain.time[plain.offsets[:-1]].clip(min=0).repeat(before)
        early = plain.time[was] - starts - defended.time[now]
        for cell in np.flatnonzero(early > SLACK)[:1]:
            trace = np.searchsorted(before.cumsum(), cell, side="right")
            raise TraceError(
                f"trace {trace} sends a real cell {early[cell]:.3f} s before its load has it"
            )


def _per_trace(traces: Traces, cells: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.diff(np.searchsorted(np.flatnonzero(cells), traces.offsets))
