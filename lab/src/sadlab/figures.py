"""Results as plain data, for `--format json`. Shares are fractions: 0.4 is 40%."""

from collections.abc import Mapping, Sequence
from typing import Any

from sadlab.catalogue import Contender
from sadlab.scoring import Result, strongest
from sadlab.traces import UNMONITORED

Figures = dict[str, Any]


def of_result(result: Result) -> Figures:
    figures = {
        "attack": result.attack,
        "accuracy": result.accuracy,
        "interval": result.interval,
        "validation_accuracy": result.validation.accuracy,
        "cpu_seconds": result.cpu_seconds,
    }
    is_open = UNMONITORED in result.test.labels
    return figures | (result.open_world._asdict() if is_open else {})


def of_defense(
    contender: Contender,
    data: float,
    time: float | None,
    results: Sequence[Result],
    not_run: Mapping[str, str],
) -> Figures:
    """Its accuracy is the highest of all the attackers that ran."""
    best = strongest(results) if results else None
    return {
        "defense": contender.name,
        "title": contender.title,
        "needs": contender.needs.value or None,
        "data": data,
        "time": time,
        "accuracy": best and best.accuracy,
        "interval": best and best.interval,
        "by": best and best.attack,
        "attacks": [of_result(result) for result in results],
        "not_run": dict(not_run),
    }
