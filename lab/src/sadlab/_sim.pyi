"""The simulator, built from crates/sad-py. Its long calls release the GIL."""

import os
from collections.abc import Sequence
from typing import Literal, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "FRAME_LEN",
    "Links",
    "Load",
    "Machines",
    "Menu",
    "NetworkPath",
    "Outcomes",
    "Pages",
    "Runs",
    "Schedule",
    "SimError",
    "Spreads",
    "carry",
    "paper_segments",
    "trace_overhead",
]

FRAME_LEN: int

class SimError(ValueError):
    """Input that the simulator cannot use, or a run that gave no outcome."""

@final
class NetworkPath:
    """Between client and bridge, in seconds and bits a second. None is `simulate`'s default."""

    def __new__(
        cls,
        round_trip: float | None = None,
        down_rate: float | None = None,
        up_rate: float | None = None,
        queue: float | None = None,
    ) -> NetworkPath: ...

@final
class Load:
    """What one link carries. It can be carried any number of times."""

    @staticmethod
    def recorded(
        direction: NDArray[np.int8],
        time: NDArray[np.float32],
        *,
        circuit_rtt: float = 0.4,
    ) -> Load: ...

@final
class Pages:
    @staticmethod
    def read(paths: Sequence[str | os.PathLike[str]]) -> Pages:
        """HAR files, page graphs, or folders of them."""

    @staticmethod
    def generate(sites: int, seed: int = 0) -> Pages: ...
    def choose(self, sites: int | None = None, years: Sequence[int] = ...) -> Pages:
        """As `simulate`'s --sites and --year."""

    def without(self, sites: Sequence[int]) -> Pages:
        """The loads of all other sites."""

    @property
    def sites(self) -> list[int]: ...
    def requests(self) -> list[list[tuple[int, int, float, int, str, int]]]:
        """Each page's, as a page graph lists them."""

    def __len__(self) -> int: ...

@final
class Spreads:
    """How visits differ. Each log-normal is (median, sigma), named as `simulate`'s flag is."""

    def __new__(
        cls,
        *,
        circuits_alike: bool = False,
        drop_chance: float | None = None,
        **log_normals: tuple[float, float],
    ) -> Spreads: ...

@final
class Runs:
    """An endless series of loads. They are those of `simulate` with the same seed."""

    @staticmethod
    def visits(
        pages: Pages,
        seed: int,
        spreads: Spreads = ...,
        company: Literal["alone", "following", "overlapping"] = "alone",
    ) -> Runs:
        """To each of the pages in turn."""

    @staticmethod
    def transfers(
        kind: Literal["download", "upload"], size: int, seed: int, spreads: Spreads = ...
    ) -> Runs:
        """Of `size` bytes."""

    @staticmethod
    def lasting(
        kind: Literal["video", "poll", "chat", "idle"],
        length: float,
        seed: int,
        spreads: Spreads = ...,
    ) -> Runs:
        """Of `length` seconds."""

    def load(self, run: int) -> Load: ...
    def label(self, run: int) -> int:
        """The site, or -1 for what is no page."""

@final
class Outcomes:
    def frames(
        self,
    ) -> tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.bool_], NDArray[np.int64]]:
        """`direction`, `time`, `real` and `offsets`, as in a trace file."""

    def symbols(self) -> tuple[NDArray[np.int16], NDArray[np.float32], NDArray[np.int64]]:
        """`symbol`, `time` and `offsets`, as in a picks file."""

    def costs(self) -> tuple[NDArray[np.uint64], NDArray[np.float64]]:
        """Each load's bytes on the wire, and the seconds that its user waited."""

@final
class Machines:
    """One side's Maybenot machines: serialized, or ready-made as `maybenot fixed` names them."""

    def __new__(cls, texts: Sequence[str]) -> Machines: ...

@final
class Schedule:
    """A baseline that holds cells back. `up` and `down` are intervals, in seconds."""

    @staticmethod
    def until_done(up: float, down: float, multiple: int, least_seconds: float) -> Schedule: ...
    @staticmethod
    def adaptive_tamaraw(
        intervals: tuple[float, float],
        multiple: int,
        growth: float,
        idle_seconds: float | None,
        switch: tuple[float, tuple[float, float]] | None,
    ) -> Schedule:
        """With no `idle_seconds` it is told the end. A switch is its time and its intervals."""

    @staticmethod
    def palette(
        up: tuple[NDArray[np.uint32], NDArray[np.uint32], int, int],
        down: tuple[NDArray[np.uint32], NDArray[np.uint32], int, int],
        slot_seconds: float,
        tail_multiple: int,
        idle_slots: int,
    ) -> Schedule:
        """A side has its shrunk and refined rows, its u, and the least that it sends early."""

    @staticmethod
    def regulator(
        surge_rate: float,
        decay: float,
        threshold: float,
        budget: int,
        downs_per_up: float,
        longest_up_wait: float,
    ) -> Schedule:
        """`budget` is the one drawn for this load."""

    @staticmethod
    def live_regulator(
        parameters: tuple[float, float, float, int, float, float],
        warm_up: tuple[int, float, float],
        idle_seconds: float,
        seed: int,
    ) -> Schedule:
        """Those of `regulator`, with N as the budget. The warm-up is its cells, up and down."""

    @staticmethod
    def maybenot(
        machines: Sequence[Machines],
        limits: Sequence[Sequence[float]],
        idle_seconds: float,
        seed: int,
    ) -> Schedule:
        """Client and bridge. A side's limits are fractions of padding and blocking; 0 is none."""

    @staticmethod
    def cs_buflo(
        senders: Sequence[tuple[float, float, float, bool]],
        quiet_seconds: float,
        early_termination: bool,
        seed: int,
    ) -> Schedule:
        """Client and bridge: the first, shortest and longest interval, and if it pads payload."""

def carry(
    loads: Sequence[Load], path: NetworkPath = ..., schedules: Sequence[Schedule] | None = None
) -> Outcomes:
    """Each load under its own schedule, or with no defense."""

def trace_overhead(
    original: tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.int64]],
    defended: tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.int64]],
) -> tuple[float, float | None]:
    """Bandwidth and time as papers count them, from each set's `time`, `real` and `offsets`."""

def paper_segments(
    loads: Sequence[Load], sizes: Sequence[int], seed: int
) -> list[list[tuple[list[float], int, int]]]:
    """How the `paper` engine cuts each load, at a head rate of 1.

    A segment is its directions, and the real cells that pass before its dummies: down, and up.
    """

@final
class Menu:
    """What a `paced` model picks from: a manifest's `menu`, written as JSON."""

    def __new__(cls, json: str) -> Menu: ...
    @property
    def inputs(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    def opening_bits(self) -> float:
        """The most that the 30 s after an opening can tell."""

@final
class Links:
    """`paced` links on the proxy's own engines. Each stands at its next question, or has ended.

    Given a model's outputs, they do what `simulate` does with that model and seed.
    """

    def __new__(
        cls,
        loads: Sequence[Load],
        paths: Sequence[NetworkPath],
        menus: Sequence[Menu],
        seed: int,
        *,
        frames: bool = True,
    ) -> Links:
        """Without `frames`, the outcomes hold only symbols and costs."""

    def questions(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The links that have not ended, and the model's input for each."""

    def answer(self, outputs: NDArray[np.float32]) -> None:
        """Takes the model's output for each question, and runs on to the next ones."""

    def finish(self) -> Outcomes:
        """Once there is no question. The links cannot be used afterwards."""
