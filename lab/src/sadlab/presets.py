"""How much work a run does."""

from collections.abc import Mapping
from dataclasses import dataclass

from sadlab.attacks.base import Budget

TENTHS = tuple(step / 10 for step in range(1, 11))


@dataclass(frozen=True)
class Preset:
    name: str
    budget: Budget
    sad_steps: int
    # For an attacker who starts from a closed-world network and adds the unmonitored loads.
    open_budget: Budget
    # How many of the unmonitored loads take part. None is all of them.
    unmonitored: int | None
    # The networks of the paper's experiments. The first is the one that SAD is trained against.
    networks: tuple[str, ...]
    input_lengths: tuple[int, ...]
    overheads: tuple[float, ...]
    grid: tuple[float, ...]
    live_rates: tuple[float, ...]
    retrained_overheads: tuple[float, ...]
    # The comparison's rows, by the names in `sadlab.catalogue`, with any attackers in place of
    # their usual ones. None is all of them.
    defenses: Mapping[str, tuple[str, ...]] | None
    # Whether each row meets every attack, or only those that suit its kind of defense.
    every_attack: bool


PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            name="full",
            budget=Budget("published", copies=None),
            sad_steps=2000,
            open_budget=Budget("published", copies=None),
            unmonitored=None,
            networks=("df", "var-cnn", "awf"),
            input_lengths=(500, 1000, 2500, 5000, 7500, 10000),
            overheads=TENTHS[:7],
            grid=TENTHS,
            live_rates=TENTHS,
            retrained_overheads=TENTHS[:7],
            defenses=None,
            every_attack=True,
        ),
        Preset(
            name="standard",
            budget=Budget(),
            sad_steps=200,
            open_budget=Budget(epochs=4, copies=2),
            unmonitored=3000,
            networks=("df", "var-cnn", "awf"),
            input_lengths=(500, 1500, 5000),
            overheads=(0.1, 0.2, 0.3, 0.4, 0.7),
            grid=(0.1, 0.2, 0.4, 0.6, 0.8, 1.0),
            live_rates=(0.1, 0.2, 0.4),
            retrained_overheads=(0.1, 0.4),
            defenses=None,
            every_attack=False,
        ),
        Preset(
            name="quick",
            budget=Budget(),
            sad_steps=200,
            open_budget=Budget(epochs=4, copies=2),
            unmonitored=3000,
            networks=("df", "awf"),
            input_lengths=(500,),
            # These share their injection rates, each of which is a training.
            overheads=(0.2, 0.4),
            grid=(0.2, 0.4, 1.0),
            live_rates=(0.4,),
            retrained_overheads=(0.4,),
            # A defense meets the attackers that do best on it in the standard preset.
            defenses={
                "none": ("df", "awf"),
                "paper": ("df",),
                "front": ("rf",),
                "paced-standard": ("outline", "picks"),
            },
            every_attack=False,
        ),
        Preset(
            name="tiny",
            budget=Budget(epochs=3, copies=2),
            sad_steps=3,
            open_budget=Budget(epochs=1, copies=1),
            unmonitored=30,
            networks=("df", "awf"),
            input_lengths=(100,),
            overheads=(0.4,),
            grid=(0.4, 1.0),
            live_rates=(0.4,),
            retrained_overheads=(0.4,),
            defenses=dict.fromkeys(("none", "paper", "front", "walkie-talkie"), ()),
            every_attack=False,
        ),
    )
}
