"""What a `paced` model picks from, and the costs that each level is trained to."""

from dataclasses import dataclass
from typing import NamedTuple

# Frames a second, down and up.
_BROWSING = (
    (10, 10), (30, 15), (60, 20), (90, 24), (125, 29), (170, 38), (230, 50), (320, 70),
    (450, 95), (700, 145), (1000, 200), (1500, 290), (2200, 400), (3200, 500), (4500, 500),
    (6300, 500), (9000, 500), (12500, 600), (17500, 800), (25000, 1100),
)  # fmt: skip
_UPLOADING = (
    (90, 150), (90, 300), (120, 600), (150, 1000), (150, 1500), (200, 2200), (250, 3200),
    (300, 4500), (350, 6300), (450, 9000), (600, 12500), (800, 17500), (1100, 25000),
)  # fmt: skip
_BOTH_WAYS = ((700, 700), (2200, 2200), (6300, 6300), (12500, 12500))
RATES = _BROWSING + _UPLOADING + _BOTH_WAYS

# The codes of a picks file below 0; the others are indices into RATES.
STOP, CLIENT_START, BRIDGE_START, CLIENT_LONE, BRIDGE_LONE = -1, -2, -3, -4, -5
SPECIAL_CODES = 5


class Costs(NamedTuple):
    """Overheads as fractions: 1.4 is +140%."""

    bandwidth: float
    time: float


@dataclass(frozen=True)
class Recipe:
    """Training minimises what the picks tell of the site, within these costs."""

    recorded: Costs
    heavy: Costs
    opening: int = 4
    segments_ms: tuple[int, ...] = (1000,)
    # An episode may stop only at ages that are this factor apart. 1 permits every boundary.
    stop_spacing: float = 1.0
    # Without it, every pick of a load gets the same credit, as in REINFORCE.
    credit_each_pick: bool = True
    steps: int = 600


RECIPES = {
    "light": Recipe(Costs(0.85, 0.33), Costs(0.85, 0.45)),
    "standard": Recipe(Costs(1.35, 0.475), Costs(1.33, 0.56)),
    "strong": Recipe(Costs(2.4, 0.7), Costs(2.2, 0.9)),
}
