"""Files of Maybenot machines: maybenot-cli's defenses and releases, and a plain list."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sadlab._sim import Machines
from sadlab.errors import LabError

Pair = tuple[Machines, Machines]

SIDES = {"client": 0, "bridge": 1, "server": 1}
NO_LIMITS = np.zeros((2, 2))


class Defenses(NamedTuple):
    """Pairs of the client's and the bridge's machines, and the range of the frameworks' limits.

    A limit is indexed by the side, and then padding or blocking.
    """

    pairs: Sequence[Pair]
    least_limits: NDArray[np.float64] = NO_LIMITS
    most_limits: NDArray[np.float64] = NO_LIMITS


def read_defenses(path: Path) -> Defenses:
    with _within(str(path)):
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        numbered = enumerate(map(str.strip, text.splitlines()), 1)
        lines = [(number, line) for number, line in numbered if line and line[0] != "#"]
        if not lines:
            raise LabError("it holds no machines")
        if lines[0][1] == "{" or (lines[0][1][0] == "{" and '"defenses"' in text):
            return _document(json.loads(text))
        if any(line[0] == "{" for _, line in lines[:2]):
            return _json_lines(lines)
        return _plain(lines)


def pair(client: object, bridge: object) -> Pair:
    def machines(side: str, texts: object) -> Machines:
        if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
            raise LabError(f"the {side}'s machines must be a list of strings")
        with _within(f"the {side}"):
            return Machines(texts)

    return machines("client", client), machines("bridge", bridge)


def _json_lines(lines: list[tuple[int, str]]) -> Defenses:
    """A description, if any, and then one defense a line."""
    pairs = []
    for number, line in lines if lines[0][1][0] == "{" else lines[1:]:
        with _within(f"line {number}"):
            pairs.append(_defense(json.loads(line)))
    return Defenses(pairs)


def _defense(defense: dict[str, Any]) -> Pair:
    return pair(defense["client"], defense["server"])


def _document(document: dict[str, Any]) -> Defenses:
    """A release, or a single defense."""
    if "defenses" not in document:
        return Defenses([_defense(document)])
    pairs = []
    for number, sides in enumerate(document["defenses"], 1):
        with _within(f"defense {number}"):
            if not isinstance(sides, list) or len(sides) != 2:
                raise LabError("expected the client's machines and the bridge's")
            pairs.append(pair(*sides))
    if not pairs:
        raise LabError("it holds no machines")

    def limits(bound: str) -> NDArray[np.float64]:
        sides = document["client_limits"], document["server_limits"]
        names = f"{bound}_padding_frac", f"{bound}_blocking_frac"
        return np.array([[float(side[name]) for name in names] for side in sides])

    least, most = limits("min"), limits("max")
    if not np.all((least >= 0) & (least <= most) & (most <= 1)):
        raise LabError("its limits must be from 0 to 1, and no min above its max")
    return Defenses(pairs, least, most)


def _plain(lines: list[tuple[int, str]]) -> Defenses:
    sides: tuple[list[str], list[str]] = [], []
    for number, line in lines:
        side, *machine = line.split()
        if side not in SIDES or not machine:
            raise LabError(f"line {number}: expected `client MACHINE` or `bridge MACHINE`")
        sides[SIDES[side]].append(" ".join(machine))
    return Defenses([pair(*sides)])


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LabError(f"{place}: {error.strerror}") from None
    except KeyError as error:
        raise LabError(f"{place}: {error} is missing") from None
    except json.JSONDecodeError as error:
        raise LabError(f"{place}: not JSON: {error.msg}, at character {error.pos}") from None
    except UnicodeError:
        raise LabError(f"{place}: it is not text") from None
    except (LabError, TypeError, ValueError, RecursionError) as error:
        raise LabError(f"{place}: {error}") from None
