"""The defenses of the comparison, and the attacks that each meets on a limited budget."""

from dataclasses import dataclass

from sadlab.arena import undefended
from sadlab.attacks import ATTACKS
from sadlab.defenses import BASELINES, Defense, constant_rate
from sadlab.engine import Engine
from sadlab.sad.random_dummies import RandomDummies

# A defense that only adds dummies leaves both the order and the times of real cells to read.
ON_PADDING = ("df", "rf", "k-fp", "tik-tok")
# One that sends by the clock leaves rates and totals.
ON_PACING = ("rf", "k-fp")
CONSTANT_RATES = (80, 120, 220, 400)


@dataclass(frozen=True)
class Contender:
    title: str
    defense: Defense
    attacks: tuple[str, ...]
    needs_times: bool = True


def _baseline(name: str, title: str, attacks: tuple[str, ...]) -> Contender:
    return Contender(title, BASELINES[name], attacks, BASELINES[name].needs_time)


CONTENDERS = {
    "none": Contender("No defense", undefended, tuple(ATTACKS), needs_times=False),
    "paper": Contender("`paper`", Engine("paper"), ON_PADDING),
    "random": Contender(
        "Random dummies in `paper`'s places", RandomDummies(Engine("paper")), ("df", "rf")
    ),
    "dfd": _baseline("dfd", "DFD", ("df", "rf")),
    "wtf-pad": _baseline("wtf-pad", "WTF-PAD", ("df", "rf", "k-fp")),
    "front": _baseline("front", "FRONT", ON_PADDING),
    "walkie-talkie": _baseline("walkie-talkie", "Walkie-Talkie (simulated)", ("df", "cumul")),
    "regulator-light": _baseline("regulator-light", "RegulaTor, light", ON_PACING),
    "regulator-heavy": _baseline("regulator-heavy", "RegulaTor, heavy", (*ON_PACING, "df")),
    "buflo": _baseline("buflo", "BuFLO", ON_PACING),
    "tamaraw": _baseline("tamaraw", "Tamaraw", ON_PACING),
    **{
        f"constant-{rate}": Contender(
            f"Tamaraw with an idle stop, {rate} cells/s", constant_rate(rate), ON_PACING
        )
        for rate in CONSTANT_RATES
    },
    **{
        f"paced-{level}": Contender(f"`paced`, {level}", Engine("paced", level), ON_PACING)
        for level in ("light", "standard", "strong")
    },
}
