"""Maybenot (Pulls and Witwer, WPES 2023): machines from a file, and the ready-made ones."""

from functools import partial
from pathlib import Path

import numpy as np

from sadlab._sim import Outcomes, Schedule
from sadlab.defenses.delaying import Delaying, delaying
from sadlab.defenses.fixed_rate import TAMARAW_DOWN_INTERVAL, TAMARAW_UP_INTERVAL
from sadlab.defenses.maybenot_file import Defenses, pair, read_defenses
from sadlab.defenses.regulator import HEAVY
from sadlab.defenses.rival import Knob, Needs, Rival
from sadlab.simulator import Loads

# Machines may pad or block for ever. They are dropped when no real cell has crossed for so long.
IDLE_SECONDS = 30.0
MICROSECONDS = 1e6


def from_file(path: str | Path, idle_seconds: float = IDLE_SECONDS) -> Delaying:
    """Each load draws one of the file's defenses, and its limits."""
    return _running(f"maybenot:{path}", read_defenses(Path(path)), idle_seconds)


def front(
    up_budget: int = 2500,
    down_budget: int = 2500,
    least_window: float = 1.0,
    window_spread: float = 13.0,
    states: int = 50,
    idle_seconds: float = IDLE_SECONDS,
) -> Delaying:
    windows = f"{least_window * MICROSECONDS} {(least_window + window_spread) * MICROSECONDS}"
    client, bridge = (f"front {budget} {windows} {states}" for budget in (up_budget, down_budget))
    return _ready_made("FRONT", client, bridge, idle_seconds)


def regulator(
    surge_rate: float = HEAVY.surge_rate,
    decay: float = HEAVY.decay,
    threshold: float = HEAVY.threshold,
    budget: int = HEAVY.budget,
    downs_per_up: float = HEAVY.downs_per_up,
    longest_up_wait: float = HEAVY.longest_up_wait,
    bins: int = 20,
    idle_seconds: float = IDLE_SECONDS,
) -> Delaying:
    client = f"regulator_client {downs_per_up:.4f} {longest_up_wait}"
    bridge = f"regulator_server {surge_rate} {decay} {threshold} {budget} {bins}"
    return _ready_made("RegulaTor", client, bridge, idle_seconds)


def tamaraw(
    up_interval: float = TAMARAW_UP_INTERVAL,
    down_interval: float = TAMARAW_DOWN_INTERVAL,
    stop_seconds: float = 1.0,
    idle_seconds: float = IDLE_SECONDS,
) -> Delaying:
    window = stop_seconds * MICROSECONDS
    client, bridge = (f"tamaraw {interval} {window}" for interval in (up_interval, down_interval))
    return _ready_made("Tamaraw", client, bridge, idle_seconds)


def scrambler(
    interval: float = 0.00016,
    least_burst: int = 500,
    least_trail: int = 400,
    trail_spread: int = 600,
    idle_seconds: float = IDLE_SECONDS,
) -> Delaying:
    trails = f"{least_trail} {least_trail + trail_spread}"
    bridge = f"scrambler_server {interval * MICROSECONDS} {least_burst} {trails}"
    return _ready_made("Scrambler", "scrambler_client", bridge, idle_seconds)


def _ready_made(
    title: str, client: str, bridge: str, idle_seconds: float = IDLE_SECONDS
) -> Delaying:
    return _running(f"Maybenot's {title}", Defenses([pair([client], [bridge])]), idle_seconds)


def _running(name: str, defenses: Defenses, idle_seconds: float) -> Delaying:
    def draw(rng: np.random.Generator) -> Schedule:
        machines = defenses.pairs[int(rng.integers(len(defenses.pairs)))]
        limits = rng.uniform(defenses.least_limits, defenses.most_limits).tolist()
        return Schedule.maybenot(machines, limits, idle_seconds, int(rng.integers(2**63)))

    def carry(loads: Loads, rng: np.random.Generator) -> Outcomes:
        return loads.carry([draw(rng) for _ in loads.each])

    return delaying(name, carry)


def _without_parameters(title: str, client: str, bridge: str) -> Rival:
    return Rival(f"Maybenot's {title}", partial(_ready_made, title, client, bridge), Needs.NOTHING)


READY_MADE: dict[str, Rival] = {
    "maybenot-front": Rival(
        "Maybenot's FRONT",
        front,
        Needs.NOTHING,
        {
            "up_budget": Knob(18_000, 100, 300_000),
            "down_budget": Knob(37_000, 100, 300_000),
            "least_window": Knob(1.0, 0.05, 15.0),
            "window_spread": Knob(8.0, 0.1, 40.0),
            "states": Knob(10, 1, 100),
            "idle_seconds": Knob(5.0, 0.5, 30.0),
        },
    ),
    "maybenot-regulator": Rival(
        "Maybenot's RegulaTor",
        regulator,
        Needs.NOTHING,
        {
            "surge_rate": Knob(1350.0, 100.0, 20_000.0),
            "decay": Knob(0.98, 0.7, 0.999),
            "threshold": Knob(3.0, 1.0, 20.0),
            "budget": Knob(100_000, 500, 2_000_000),
            "downs_per_up": Knob(10.0, 2.0, 60.0),
            "longest_up_wait": Knob(2.0, 0.2, 10.0),
            "bins": Knob(20, 2, 200),
            "idle_seconds": Knob(3.0, 0.5, 30.0),
        },
    ),
    "maybenot-tamaraw": Rival(
        "Maybenot's Tamaraw",
        tamaraw,
        Needs.NOTHING,
        {
            "up_interval": Knob(0.009, 0.0005, 0.1),
            "down_interval": Knob(0.0009, 0.0001, 0.03),
            "stop_seconds": Knob(1.0, 0.02, 10.0),
            "idle_seconds": Knob(5.0, 0.5, 30.0),
        },
    ),
    "maybenot-scrambler": Rival(
        "Maybenot's Scrambler",
        scrambler,
        Needs.NOTHING,
        {
            "interval": Knob(0.001, 0.00005, 0.01),
            "least_burst": Knob(500, 10, 30_000),
            "least_trail": Knob(300, 4, 10_000),
            "trail_spread": Knob(500, 1, 20_000),
            "idle_seconds": Knob(1.0, 0.2, 30.0),
        },
    ),
    "maybenot-interspace": _without_parameters(
        "Interspace", "interspace_client", "interspace_server"
    ),
    "maybenot-break-pad": _without_parameters("Break-Pad", "break_pad_client", "break_pad_server"),
    "maybenot-netflow": _without_parameters("NetFlow padding", "netflow", "netflow"),
}
