from dataclasses import dataclass
from collections.abc import Mapping
from sadlab.paced.layout import Layout
@dataclass(frozen=True)
class Recipe:
    layout: Layout
    budgets: Mapping[str, float]
    prices: Mapping[str, float]
