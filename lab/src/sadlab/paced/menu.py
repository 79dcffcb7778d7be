"""A menu as data, for the engine and for a manifest. docs/paced.md explains its fields."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sadlab import _sim

STOP = "stop"


@dataclass(frozen=True)
class Rule:
    to: str
    at_least: Mapping[str, float] = field(default_factory=dict)
    at_most: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Segment:
    name: str
    down: int
    up: int
    ms: int
    choices: Sequence[str]
    rules: Sequence[Rule] = ()
    opens: bool = False


@dataclass(frozen=True)
class Menu:
    """An episode begins with the first segment."""

    stops: Mapping[str, int]
    segments: Sequence[Segment]

    def compiled(self) -> _sim.Menu:
        return _sim.Menu(json.dumps(self, default=vars))

    def as_toml(self) -> str:
        """The body of a manifest's `[model.menu]`, with a line for each segment."""
        lines = "".join(f"    {_inline(segment)},\n" for segment in self.segments)
        return f"stops = {_inline(self.stops)}\nsegments = [\n{lines}]\n"


def _inline(value: object) -> str:
    if isinstance(value, Rule | Segment):
        return _inline({name: each for name, each in vars(value).items() if each})
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{name} = {_inline(each)}" for name, each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return json.dumps(value)
