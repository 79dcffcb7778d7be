"""The defenses that are compared, and the attackers that each has met."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sadlab.arena import undefended
from sadlab.attacks.base import Budget
from sadlab.catalogue import Contender
from sadlab.defenses.rival import Needs
from sadlab.errors import LabError
from sadlab.own.attacks import Chosen
from sadlab.picks.attacks import PICKS_ATTACKS
from sadlab.scoring import Result, strongest
from sadlab.visits.arena import CHEAP, VISIT_ATTACKS, VisitArena
from sadlab.visits.visiting import Price
from sadlab.visits.world import World

# A defense that holds the first attackers under this accuracy meets one with more visits.
CLOSE = 0.2
CLOSER_ATTACK, MORE_VISITS = "outline", 4
# Costs within this factor of each other are equal: a search ends about so near its budget.
EQUAL = 1.05


@dataclass(frozen=True)
class Row:
    contender: Contender
    price: Price
    # Of the attackers who read the wire, and of those who read a path through our menu.
    on_wire: list[Result]
    on_picks: list[Result]

    @property
    def best(self) -> Result:
        return strongest([*self.on_wire, *self.on_picks])

    @property
    def is_ours(self) -> bool:
        return self.contender.has_picks

    @property
    def is_live_rival(self) -> bool:
        could_run = self.contender.needs in (Needs.NOTHING, Needs.SITE)
        is_rival = not self.is_ours and self.contender.defense is not undefended
        return could_run and is_rival and self.price.time is not None

    def costs_at_most(self, other: "Row", factor: float = 1) -> bool:
        pairs = (self.price.data, other.price.data), (self.price.time, other.price.time)
        return all(1 + (own or 0) <= factor * (1 + (theirs or 0)) for own, theirs in pairs)


@dataclass(frozen=True)
class Field:
    world: World
    contenders: Sequence[Contender]
    cache: Path
    budget: Budget
    visits: int
    test_visits: int
    table_visits: int
    seed: int = 0
    # In place of each section's own.
    attacks: Sequence[Chosen] = field(default_factory=tuple)

    def arena(self, contender: Contender) -> VisitArena:
        sizes = self.visits, self.test_visits, self.seed, self.table_visits
        return VisitArena(self.world, contender.defense, self.cache, *sizes)

    @cached_property
    def rows(self) -> list[Row]:
        return [*map(self._row, self.contenders)]

    def attacks_on(self, contender: Contender, arena: VisitArena) -> list[Chosen]:
        timed = arena.validation.traces.time is not None
        usual = [*CHEAP, *PICKS_ATTACKS] if timed else ["cumul"]
        return contender.sort_out(self.attacks or usual, VISIT_ATTACKS, arena.validation.traces)[0]

    def retrain(self, contender: Contender, arena: VisitArena, attack: Chosen) -> Result:
        result = arena.retrain(attack, self.budget)
        figures = f"{result.accuracy:.1%} ({result.cpu_seconds:.0f} CPU s)"
        print(f"  {contender.name}, {attack}, {arena.visits} visits: {figures}", file=sys.stderr)
        return result

    def _row(self, contender: Contender) -> Row:
        arena = self.arena(contender)
        results = [
            self.retrain(contender, arena, each) for each in self.attacks_on(contender, arena)
        ]
        on_picks = [each for each in results if each.attack in PICKS_ATTACKS]
        on_wire = [each for each in results if each.attack not in PICKS_ATTACKS]
        if not results:
            raise LabError(f"none of these attacks can read {contender.name}")
        if (
            not self.attacks
            and arena.price.time is not None
            and strongest(on_wire).accuracy < CLOSE
        ):
            longer = arena.with_visits(MORE_VISITS * self.visits)
            on_wire.append(self.retrain(contender, longer, CLOSER_ATTACK))
        return Row(contender, arena.price, on_wire, on_picks)


def nearest_rival(ours: Row, rows: Sequence[Row]) -> Row | None:
    """The live one that leaks least at no more than our costs."""
    cheap = [row for row in rows if row.is_live_rival and row.costs_at_most(ours, EQUAL)]
    return min(cheap, key=lambda row: row.best.accuracy, default=None)
