"""The defenses of the comparison, and the attacks that each meets on a limited budget."""

from dataclasses import dataclass

from sadlab.arena import Arena, undefended
from sadlab.attacks import ATTACKS
from sadlab.attacks.base import Budget
from sadlab.defenses import BASELINES, Defense, constant_rate
from sadlab.engine import Engine
from sadlab.picks.attacks import PICKS
from sadlab.picks.recorded import read_picks
from sadlab.sad.random_dummies import RandomDummies
from sadlab.scoring import Result

PUBLISHED = tuple(name for name in ATTACKS if name != "outline")
# A defense that only adds dummies leaves both the order and the times of real cells to read.
ON_PADDING = ("df", "rf", "k-fp", "tik-tok")
# One that sends by the clock leaves rates and totals.
ON_PACING = ("rf", "k-fp", "outline")
# Ours meets both kinds, and the attacker who reads its picks.
ON_PACED = (*ON_PACING, "df", "tik-tok", PICKS)
CONSTANT_RATES = (80, 120, 220, 400)


@dataclass(frozen=True)
class Contender:
    title: str
    defense: Defense
    attacks: tuple[str, ...]
    needs_times: bool = True

    @property
    def needs_engine(self) -> bool:
        return isinstance(self.defense, Engine | RandomDummies)


def retrain(arena: Arena, attack: str, budget: Budget) -> Result:
    """Any of `ATTACKS`, or the attacker who reads `paced`'s picks in place of the wire."""
    return read_picks(arena, budget) if attack == PICKS else arena.retrain(attack, budget)


def _baseline(name: str, title: str, attacks: tuple[str, ...]) -> Contender:
    return Contender(title, BASELINES[name], attacks, BASELINES[name].needs_time)


CONTENDERS = {
    "none": Contender("No defense", undefended, PUBLISHED, needs_times=False),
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
        f"paced-{level}": Contender(f"`paced`, {level}", Engine("paced", level), ON_PACED)
        for level in ("light", "standard", "strong")
    },
}
