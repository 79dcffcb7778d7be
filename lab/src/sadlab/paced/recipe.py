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


def longest_ms(down: int, up: int) -> int:
    """A fast segment is kept short: it is costly if wrong, and a download must gather speed."""
    return 500 if down + up > 1500 or up > down else 1000 if down + up > 500 else 5000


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
    steps: int
    opening: int = 2
    segments_ms: tuple[int, ...] = (1000, 1000, 2000)
    # An episode may stop only at ages that are this factor apart. 1 permits every boundary.
    stop_spacing: float = 1.3
    # The price of a nat of divergence from the prior. It begins at this, and falls to 0.3 of it.
    prior: float = 0.15


# Every level starts from this model's weights.
BASE = Recipe(Costs(1.36, 0.475), Costs(1.32, 0.56), steps=425)
# The costs are a little under each level's limits, since other loads cost a little more or less.
RECIPES = {
    "standard": Recipe(Costs(1.35, 0.49), Costs(1.33, 0.57), steps=200, prior=0.1),
    "light": Recipe(Costs(1.02, 0.58), Costs(1.02, 0.68), steps=125),
    "strong": Recipe(Costs(2.4, 0.7), Costs(2.2, 0.9), steps=125),
}
