"""The parameters that follow a name, as in `palette,k=10,beta=0.2`."""

import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any

from sadlab.defenses.rival import Knob
from sadlab.errors import LabError

KINDS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a finite number",
    str: "a word",
}


def read_parameters(
    name: str,
    text: str | None,
    target: Callable[..., object],
    knobs: Mapping[str, Knob] | None = None,
    skip: int = 0,
) -> dict[str, Any]:
    """Keywords for `target`, other than its first `skip`. A knob must keep within its limits."""
    if text is None:
        return {}
    knobs = knobs or {}
    every = list(inspect.signature(target).parameters.values())[skip:]
    by_name = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    known = {knob: Parameter(knob, Parameter.KEYWORD_ONLY) for knob in knobs}
    known |= {each.name: each for each in every if each.kind in by_name}
    values: dict[str, Any] = {}
    for pair in text.split(","):
        key, equals, word = (part.strip() for part in pair.partition("="))
        if not (key and equals and word):
            raise LabError(f"{name}: expected NAME=VALUE after each comma, not {pair!r}")
        key = key.replace("-", "_")
        if key not in known:
            raise LabError(f"{name} has no parameter {key!r}; it has {', '.join(known) or 'none'}")
        if key in values:
            raise LabError(f"{name}: {key} is given twice")
        values[key] = _value(f"{name}: {key}", word, known[key], knobs.get(key))
    return values


def _value(name: str, word: str, parameter: Parameter, knob: Knob | None) -> object:
    value = _literal(word)
    kind = type(knob.start) if knob else _kind(parameter) or type(value)
    if kind is str:
        return word
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind:
        raise LabError(f"{name} must be {KINDS.get(kind, 'a number')}, not {word!r}")
    if knob and value != parameter.default and not knob.least <= float(word) <= knob.most:
        raise LabError(f"{name} must be from {knob.least:g} to {knob.most:g}, not {word}")
    return value


def _kind(parameter: Parameter) -> type | None:
    for kind in KINDS:
        if parameter.annotation in (kind, kind.__name__):
            return kind
    return type(parameter.default) if type(parameter.default) in KINDS else None


def _literal(word: str) -> bool | int | float | str:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    with suppress(ValueError):
        return int(word)
    with suppress(ValueError):
        if math.isfinite(float(word)):
            return float(word)
    return word
