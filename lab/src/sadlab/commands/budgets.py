"""The budgets of a training, and whether it kept to them."""

import argparse
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

# A bare number above this was surely meant in percent.
LARGEST_FRACTION = 10
# Each cost's name in words, and its form.
COSTS = {
    "data": ("data", "{:+.1%}"),
    "time": ("time", "{:+.1%}"),
    "median": ("the median delay", "{:.2f} s"),
}


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("expected a number above 0")
    return float(text)


def share(text: str) -> float:
    """From 80% or 0.8."""
    if text.endswith("%"):
        return positive(text[:-1]) / 100
    if positive(text) > LARGEST_FRACTION:
        raise argparse.ArgumentTypeError(f"write {text}% or {float(text) / 100:g}")
    return float(text)


def verdicts(reached: Mapping[str, float], budgets: Mapping[str, float]) -> Iterator[str]:
    """A line for each cost that was measured."""
    for cost, (name, form) in COSTS.items():
        if cost not in reached:
            continue
        line = f"  {name} {form.format(reached[cost])}"
        if cost not in budgets:
            yield f"{line}, with no budget"
        else:
            verdict = "within" if reached[cost] <= budgets[cost] else "which MISSED"
            yield f"{line}, {verdict} its budget of {form.format(budgets[cost])}"


def how_to_serve(folder: Path, profile: str) -> str:
    """The engine looks for a folder with the profile's name inside the one that it is given."""
    parent = folder.parent if folder.name == profile else "DIR"
    move = "" if folder.name == profile else f"move it to DIR/{profile} and "
    return f"To use it, {move}give the bridge models={parent}, or the lab --models {parent}."
