"""The data, attackers and submodels that the experiments share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sadlab.arena import Arena, Attacker, undefended
from sadlab.attacks import ATTACKS
from sadlab.attacks.network import Ensemble, Network
from sadlab.catalogue import Contender
from sadlab.defenses import Defense
from sadlab.defenses.rival import Learning
from sadlab.own.attacks import Chosen
from sadlab.presets import Preset
from sadlab.sad import training
from sadlab.sad.submodels import Offline
from sadlab.traces import Traces

TITLES = {
    "df": "DF",
    "var-cnn": "Var-CNN",
    "var-cnn-timed": "Var-CNN with times",
    "awf": "AWF",
    "sdae": "SDAE",
    "lstm": "LSTM",
    "tik-tok": "Tik-Tok",
    "rf": "RF",
    "laserbeak": "Laserbeak",
    "cumul": "CUMUL",
    "k-fp": "k-FP",
    "k-nn": "k-NN",
    "outline": "Outline",
    "picks": "Picks",
}


@dataclass
class Study:
    closed: Traces
    # The closed world's loads, then unmonitored ones. None if the user has none.
    mixed: Traces | None
    preset: Preset
    cache: Path
    seed: int = 0
    # The comparison's defenses, and any attackers that they meet in place of their usual ones.
    rows: Sequence[Contender] = ()
    attacks: Sequence[Chosen] = ()
    _unaware: dict[tuple[str, str], Attacker] = field(default_factory=dict)
    _best_rates: dict[tuple[str, float], tuple[float, float]] = field(default_factory=dict)

    @property
    def worlds(self) -> tuple[str, ...]:
        return ("closed",) if self.mixed is None else ("closed", "open")

    @cached_property
    def plain(self) -> Arena:
        return self.arena(undefended)

    def arena(self, defense: Defense | Learning) -> Arena:
        return Arena(self.closed, defense, self.cache, seed=self.seed)

    def open_arena(self, defense: Defense | Learning) -> Arena:
        assert self.mixed is not None
        return Arena(self.mixed, defense, self.cache, seed=self.seed)

    def in_open_world(self, attacker: Attacker) -> Attacker:
        """The same attack with the unmonitored loads added. A network goes on from its weights."""
        arena = self.open_arena(attacker.arena.defense)
        is_network = isinstance(ATTACKS.get(str(attacker.attack)), Network | Ensemble)
        warm_start = attacker if is_network else None
        return Attacker(arena, attacker.attack, self.preset.open_budget, warm_start)

    def unaware(self, attack: str, world: str = "closed") -> Attacker:
        """An attacker who has seen only undefended traffic."""
        if (attack, world) not in self._unaware:
            self._unaware[attack, world] = (
                Attacker(self.plain, attack, self.preset.budget)
                if world == "closed"
                else self.in_open_world(self.unaware(attack))
            )
        return self._unaware[attack, world]

    def sad(self, victim: Attacker, injection_rate: float, head_rate: float = 1.0) -> Arena:
        """The monitored loads under the paper's offline SAD, trained against `victim`."""
        submodels = training.train(victim, injection_rate, "offline", self.preset.sad_steps)
        return self.arena(Offline(submodels, head_rate))

    def best_rates(self, attack: str, overhead: float) -> tuple[float, float]:
        """The injection and head rate with this product that do best on the validation loads."""
        victim, rates = self.unaware(attack), sorted({overhead, min(2 * overhead, 1.0), 1.0})
        if (attack, overhead) not in self._best_rates:
            self._best_rates[attack, overhead] = min(
                ((rate, overhead / rate) for rate in rates),
                key=lambda pair: victim.against(self.sad(victim, *pair)).validation.accuracy,
            )
        return self._best_rates[attack, overhead]
