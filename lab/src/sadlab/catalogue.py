"""From a name to a defense, and the attacks that each meets on a limited budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sadlab.arena import undefended
from sadlab.attacks import ATTACKS
from sadlab.attacks.base import Attack
from sadlab.defenses import BASELINES, RIVALS, Baseline, Defense, constant_rate
from sadlab.defenses.delaying import Delaying
from sadlab.defenses.maybenot import from_file
from sadlab.defenses.rival import Learning, Needs, Rival
from sadlab.defenses.tuned import as_name, read_tuned
from sadlab.engine import Engine
from sadlab.errors import LabError
from sadlab.own.attacks import Chosen
from sadlab.own.code import REFERENCE, load, running
from sadlab.own.defenses import as_defense
from sadlab.parameters import read_parameters
from sadlab.picks.attacks import PICKS, PICKS_ATTACKS
from sadlab.sad.random_dummies import RandomDummies
from sadlab.traces import Traces

PUBLISHED = tuple(name for name in ATTACKS if name != "outline")
# A defense that only adds dummies leaves both the order and the times of real cells to read.
ON_PADDING = ("df", "rf", "k-fp", "tik-tok")
# One that sends by the clock leaves rates and totals.
ON_PACING = ("rf", "k-fp", "outline")
# One that may be of either kind meets both.
ON_ANY = (*ON_PACING, "df", "tik-tok")
CONSTANT_RATES = (80, 120, 220, 400)
MAYBENOT = "maybenot:"


@dataclass(frozen=True)
class Contender:
    # As on the command line.
    name: str
    title: str
    defense: Defense | Learning
    attacks: tuple[str, ...] = ON_ANY
    needs: Needs = Needs.NOTHING
    needs_times: bool = True

    @property
    def mark(self) -> str:
        """What follows its name or title, if a link could not run it as it is."""
        return f" (needs {self.needs.value})" if self.needs.value else ""

    @property
    def engine(self) -> Engine | None:
        inner = self.defense.defense if isinstance(self.defense, RandomDummies) else self.defense
        return inner if isinstance(inner, Engine) else None

    @property
    def has_picks(self) -> bool:
        return isinstance(self.defense, Engine) and self.defense.has_picks

    def sort_out(
        self, attacks: Sequence[Chosen], known: Mapping[str, Attack], defended: Traces
    ) -> tuple[list[Chosen], dict[str, str]]:
        """The attacks that can read this defense's traces, and why each other one cannot."""
        not_run = {}
        for attack in attacks:
            reader = known.get(attack) if isinstance(attack, str) else attack
            if attack in PICKS_ATTACKS and not self.has_picks:
                not_run[str(attack)] = "only the paced profile has picks to read"
            elif reader and reader.needs_times and defended.time is None:
                not_run[str(attack)] = f"{attack} needs cell times, and these loads have none"
        return [attack for attack in attacks if str(attack) not in not_run], not_run


def _baseline(name: str, title: str, attacks: tuple[str, ...], needs: Needs) -> Contender:
    return Contender(name, title, BASELINES[name], attacks, needs, BASELINES[name].needs_time)


# The rows of the comparison.
CONTENDERS = {
    each.name: each
    for each in (
        Contender("none", "No defense", undefended, PUBLISHED, needs_times=False),
        Contender("paper", "`paper`", Engine("paper"), ON_PADDING),
        Contender(
            "random",
            "Random dummies in `paper`'s places",
            RandomDummies(Engine("paper")),
            ("df", "rf"),
        ),
        _baseline("dfd", "DFD", ("df", "rf"), Needs.NOTHING),
        _baseline("wtf-pad", "WTF-PAD", ("df", "rf", "k-fp"), Needs.END),
        _baseline("front", "FRONT", ON_PADDING, Needs.END),
        _baseline("walkie-talkie", "Walkie-Talkie (simulated)", ("df", "cumul"), Needs.PAGE),
        _baseline("regulator-light", "RegulaTor, light", ON_PACING, Needs.END),
        _baseline("regulator-heavy", "RegulaTor, heavy", (*ON_PACING, "df"), Needs.END),
        _baseline("buflo", "BuFLO", ON_PACING, Needs.END),
        _baseline("tamaraw", "Tamaraw", ON_PACING, Needs.END),
        *(
            Contender(
                f"constant-{rate}",
                f"Tamaraw with an idle stop, {rate} cells/s",
                constant_rate(rate),
                ON_PACING,
            )
            for rate in CONSTANT_RATES
        ),
        *(
            Contender(
                f"paced-{level}", f"`paced`, {level}", Engine("paced", level), (*ON_ANY, PICKS)
            )
            for level in ("light", "standard", "strong")
        ),
    )
}


def defense_names() -> list[str]:
    return list({**CONTENDERS, **RIVALS})


def find_defense(name: str) -> Contender:
    """A name, `RIVAL@LEVEL`, `RIVAL,key=value,...`, `maybenot:FILE`, or a reference to code."""
    if name in CONTENDERS:
        return CONTENDERS[name]
    family, at, level = name.partition("@")
    if at and family in RIVALS:
        settings = read_tuned().get(family, {})
        if level not in settings:
            raise LabError(
                f"{family} is tuned for {', '.join(settings) or 'no level'}, not {level!r}"
            )
        tuned = find_defense(as_name(family, settings[level]))
        return replace(tuned, name=name, title=f"{RIVALS[family].title}, as {level}")
    family, comma, parameters = name.partition(",")
    if family in RIVALS:
        return _contender(name, RIVALS[family], parameters if comma else None)
    if family == "paper":
        rates = read_parameters(family, parameters, _paper)
        title = ", ".join([CONTENDERS[family].title, *parameters.split(",")])
        return replace(CONTENDERS[family], name=name, title=title, defense=_paper(**rates))
    if family in CONTENDERS:
        raise LabError(f"{family} takes no parameters")
    if name.startswith(MAYBENOT):
        path = Path(name.removeprefix(MAYBENOT))
        return replace(_contender(name, from_file(path), None), title=f"Maybenot, {path}")
    if found := REFERENCE.fullmatch(name):
        return _contender(name, load(found["source"], found["name"]), found["parameters"])
    raise LabError(
        f"no defense is called {family!r}; choose from {', '.join(defense_names())}, "
        f"or give {MAYBENOT}FILE, or your own as MODULE:NAME or FILE.py:NAME"
    )


def _paper(injection_rate: float = 0.4, head_rate: float = 1.0) -> Engine:
    return Engine("paper", injection_rate=injection_rate, head_rate=head_rate)


def find_rival(name: str) -> Rival:
    """One with parameters to search: the lab's, or a researcher's own."""
    found = REFERENCE.fullmatch(name)
    rival = load(found["source"], found["name"]) if found else RIVALS.get(name)
    if not isinstance(rival, Rival) or not rival.knobs:
        tunable = ", ".join(known for known, each in RIVALS.items() if each.knobs)
        raise LabError(f"{name} is no Rival with knobs; choose from {tunable}, or give your own")
    return rival


def _contender(name: str, given: object, parameters: str | None) -> Contender:
    title = family = name if parameters is None else name.removesuffix(f",{parameters}")
    with running(name):
        if isinstance(given, Rival):
            title = given.title
            built: object = given.build(
                **read_parameters(family, parameters, given.build, given.knobs)
            )
        elif isinstance(given, type):
            built = given(**read_parameters(family, parameters, given))
        elif parameters is None:
            built = given
        elif callable(given) and not isinstance(given, Baseline):
            built = partial(given, **read_parameters(family, parameters, given, skip=2))
        else:
            raise LabError(f"{family} takes no parameters")
    needs = getattr(given, "needs", getattr(built, "needs", Needs.NOTHING))
    if not isinstance(needs, Needs):
        raise LabError(f"{family}: `needs` must be one of sadlab.defenses.rival.Needs")
    timed = isinstance(built, Learning | Delaying | Engine) or getattr(built, "needs_time", False)
    title = ", ".join([title, *(parameters.split(",") if parameters else ())])
    return Contender(name, title, as_defense(built, name), ON_ANY, needs, bool(timed))


def find_defenses(names: Sequence[str], models: Path | None = None) -> list[Contender]:
    """Each once. Those of our profiles that `models` has a folder for run on it."""
    found = [find_defense(name) for name in dict.fromkeys(names)]
    if models is None:
        return found
    profiles = sorted({each.engine.profile or "paced" for each in found if each.engine})
    if not profiles:
        raise LabError(f"--models is for our own profiles, not for {', '.join(names)}")
    if not any((models / profile).is_dir() for profile in profiles):
        raise LabError(f"--models {models} holds no folder named {' or '.join(profiles)}")
    return [_with_models(each, models) for each in found]


def _with_models(contender: Contender, models: Path) -> Contender:
    if contender.engine is None or not (models / (contender.engine.profile or "paced")).is_dir():
        return contender
    defense: Defense = replace(contender.engine, models=models)
    if isinstance(contender.defense, RandomDummies):
        defense = replace(contender.defense, defense=defense)
    return replace(contender, title=f"{contender.title}, from {models}", defense=defense)
