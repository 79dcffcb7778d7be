"""The settings that `sad-lab tune` found for each rival, at the costs of each of our levels."""

import json
from collections.abc import Mapping
from pathlib import Path

from sadlab.store import replacing

LEVELS = ("light", "standard", "strong")
SHIPPED = Path(__file__).with_suffix(".json")

# By the rival's name, and then by the level.
Tuned = dict[str, dict[str, Mapping[str, float]]]


def read_tuned(path: Path = SHIPPED) -> Tuned:
    tuned: Tuned = json.loads(path.read_text())
    return tuned


def add_tuned(path: Path, rival: str, settings: Mapping[str, Mapping[str, float]]) -> None:
    tuned = read_tuned(path) if path.exists() else {}
    tuned.setdefault(rival, {}).update(settings)
    with replacing(path) as partial:
        partial.write_text(json.dumps(dict(sorted(tuned.items())), indent=1) + "\n")


def as_name(rival: str, setting: Mapping[str, float]) -> str:
    """As `--defense` takes it."""
    return ",".join([rival, *(f"{knob}={value}" for knob, value in setting.items())])
