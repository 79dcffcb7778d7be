"""A published defense as a family: what it must be told, and the parameters that a search turns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from sadlab.defenses.baseline import Baseline
from sadlab.simulator import Loads


class Needs(Enum):
    """What a defense uses that a link does not know."""

    NOTHING = ""
    SITE = "recordings of the site, and its name"
    END = "the load's end"
    PAGE = "the page in advance"


class Knob(NamedTuple):
    """Where a search starts, and its limits, which are above 0. An int's values are whole."""

    start: float
    least: float
    most: float


@dataclass(frozen=True)
class Learning:
    """A defense that is first fitted to so many undefended loads of each site, or fewer."""

    name: str
    loads_per_site: int
    fit: Callable[[Loads, np.random.Generator], Baseline]


@dataclass(frozen=True)
class Rival:
    """`build` takes the knobs by name. Without them it gives the paper's setting."""

    title: str
    build: Callable[..., Baseline | Learning]
    needs: Needs
    knobs: Mapping[str, Knob] = field(default_factory=dict)
