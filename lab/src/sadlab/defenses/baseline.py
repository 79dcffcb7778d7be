"""What all baselines share: their type, and the loop over a set's loads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from sadlab.traces import MAX_LOAD_CELLS, TraceError, Traces, offsets_of

Defense = Callable[[Traces, int], Traces]
Directions = NDArray[np.int8]
Times = NDArray[np.float64]

# Padding by the clock has no end of its own on a set whose times are not in seconds.
MAX_LOAD_SECONDS = 6 * 3600

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles a function, keeping the machine code on disk.

    Numba notices edits to the kernel's own file only: delete `__pycache__` after changing
    a kernel that another file calls.
    """
    return cast(Function, numba.njit(cache=True)(function))


def inlined(function: Function) -> Function:
    """A step that a kernel takes once per cell, where a call would cost more than the step."""
    return cast(Function, numba.njit(cache=True, inline="always")(function))


@dataclass(frozen=True)
class Baseline:
    """A defense, called with undefended traces and a seed."""

    name: str
    needs_time: bool
    defend: Callable[[Traces, np.random.Generator], Traces]

    def __call__(self, traces: Traces, seed: int) -> Traces:
        if traces.real is not None and not traces.real.all():
            raise TraceError(f"{self.name} needs undefended traces, and this set holds dummies")
        if self.needs_time and len(traces):
            time = traces.require_time(self.name)
            longest = (time[traces.offsets[1:] - 1] - time[traces.offsets[:-1]]).max()
            if longest > MAX_LOAD_SECONDS:
                raise TraceError(
                    f"a load lasts {longest:.0f} s, and {self.name} takes at most "
                    f"{MAX_LOAD_SECONDS} s; are the times in seconds?"
                )
        return self.defend(traces, np.random.default_rng(seed))


class Wire(NamedTuple):
    """Room for one defended load, filled in the order that an observer sees it."""

    time: Times
    direction: Directions
    real: NDArray[np.bool_]
    length: NDArray[np.int64]


@inlined
def emit(wire: Wire, time: float, direction: int, real: bool) -> None:
    at = wire.length[0]
    # Past the end, cells are only counted: `each_load` then refuses the load.
    slot = min(at, MAX_LOAD_CELLS)
    wire.time[slot] = time
    wire.direction[slot] = direction
    wire.real[slot] = real
    wire.length[0] = at + 1


def each_load(
    name: str, defend_load: Callable[..., None], *parameters: object, needs_time: bool = True
) -> Baseline:
    """The defense that calls `defend_load(wire, time, direction, rng, *parameters)` per load."""

    def defend(traces: Traces, rng: np.random.Generator) -> Traces:
        room = MAX_LOAD_CELLS + 1
        wire = Wire(
            np.empty(room), np.empty(room, np.int8), np.empty(room, np.bool_), np.zeros(1, np.int64)
        )
        times = [np.empty(0, np.float32)]
        directions = [np.empty(0, np.int8)]
        reals = [np.empty(0, np.bool_)]
        for index in range(len(traces)):
            span = traces.span(index)
            direction = traces.direction[span].astype(np.int8)
            time = np.zeros(len(direction)) if traces.time is None else traces.time[span]
            wire.length[0] = 0
            defend_load(wire, time.astype(np.float64), direction, rng, *parameters)
            length = wire.length[0]
            if length > MAX_LOAD_CELLS:
                raise TraceError(f"{name} makes trace {index} over {MAX_LOAD_CELLS:,} cells long")
            times.append(wire.time[:length].astype(np.float32))
            directions.append(wire.direction[:length].copy())
            reals.append(wire.real[:length].copy())
        return Traces(
            direction=np.concatenate(directions),
            time=None if traces.time is None else np.concatenate(times),
            offsets=offsets_of([len(direction) for direction in directions[1:]]),
            label=traces.label,
            real=np.concatenate(reals),
        )

    return Baseline(name, needs_time, defend)
