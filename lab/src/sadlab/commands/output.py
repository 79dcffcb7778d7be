"""What `attack`, `report` and `evaluate` print: lines as they come, or one JSON object."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

from sadlab.errors import LabError
from sadlab.figures import Figures


@contextmanager
def output(args: argparse.Namespace) -> Iterator[Figures]:
    """Gives the object to fill. With JSON, all else that is printed goes to stderr."""
    document = {"command": args.command, "preset": args.preset, "seed": args.seed}
    with redirect_stdout(sys.stderr if args.format == "json" else sys.stdout):
        yield document
        print(f"Command: {args.command}")
    if args.format == "json":
        print(json.dumps(document, indent=2))


def require_an_attack(defenses: Sequence[Figures]) -> None:
    """An attacker may be unable to read some of the defenses, but a run needs one result."""
    if not any(each["attacks"] for each in defenses):
        causes = (cause for each in defenses for cause in each["not_run"].values())
        raise LabError("; ".join(dict.fromkeys(causes)))
