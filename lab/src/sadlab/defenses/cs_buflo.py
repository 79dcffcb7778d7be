"""CS-BuFLO (Cai, Nithyanand and Johnson, WPES 2014), with the constants of xiang-cai/CSBuFLO."""

from enum import IntEnum

import numpy as np

from sadlab._sim import Outcomes, Schedule
from sadlab.defenses.delaying import Delaying, delaying
from sadlab.defenses.rival import Knob, Needs, Rival
from sadlab.errors import LabError
from sadlab.simulator import Loads

FIRST_INTERVAL = 0.008192


class Padding(IntEnum):
    """A side ends on a power of two, or on a multiple of its real cells' next power of two."""

    TOTAL = 1
    PAYLOAD = 2


class Termination(IntEnum):
    """Whether the bridge may stop once the client has, or finishes its own padding."""

    EARLY = 1
    LATE = 2


def cs_buflo(
    up_interval: float = FIRST_INTERVAL,
    down_interval: float = FIRST_INTERVAL,
    speed_up: float = 2.0,
    slow_down: float = 4.0,
    quiet_seconds: float = 2.0,
    up_padding: int = Padding.PAYLOAD,
    down_padding: int = Padding.PAYLOAD,
    termination: int = Termination.EARLY,
) -> Delaying:
    """The intervals are those at a start. They adapt by at most `speed_up` and `slow_down`."""
    if not (speed_up >= 1 and slow_down >= 1):
        raise LabError(f"speed_up and slow_down must be 1 or more, not {speed_up} and {slow_down}")
    senders = [
        (first, first / speed_up, first * slow_down, Padding(padding) is Padding.PAYLOAD)
        for first, padding in ((up_interval, up_padding), (down_interval, down_padding))
    ]
    early = Termination(termination) is Termination.EARLY

    def carry(loads: Loads, rng: np.random.Generator) -> Outcomes:
        seeds = rng.integers(2**63, size=len(loads)).tolist()
        return loads.carry([Schedule.cs_buflo(senders, quiet_seconds, early, s) for s in seeds])

    return delaying("CS-BuFLO", carry)


CS_BUFLO = Rival(
    "CS-BuFLO",
    cs_buflo,
    Needs.NOTHING,
    {
        "up_interval": Knob(0.008, 0.0005, 0.2),
        "down_interval": Knob(0.0013, 0.0001, 0.05),
        "speed_up": Knob(2.0, 1.0, 64.0),
        "slow_down": Knob(2.0, 1.0, 64.0),
        "quiet_seconds": Knob(0.3, 0.02, 10.0),
        "up_padding": Knob(2, 1, 2),
        "down_padding": Knob(1, 1, 2),
        "termination": Knob(1, 1, 2),
    },
)
