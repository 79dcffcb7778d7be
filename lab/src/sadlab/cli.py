"""The `sad-lab` command."""

import argparse
import importlib
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from sadlab._sim import SimError
from sadlab.errors import LabError

# Name: (module, summary). Each module has add_arguments(parser) and run(args). Only the chosen
# one is imported, because PyTorch takes seconds to load.
COMMANDS: dict[str, tuple[str, str]] = {
    "evaluate": ("sadlab.commands.evaluate", "print defenses' time, data and accuracy on pages"),
    "compare": ("sadlab.commands.compare", "write the page that sets every defense beside ours"),
    "tune": ("sadlab.commands.tune", "search a rival's parameters at the costs of our levels"),
    "train": ("sadlab.commands.train", "train and export the submodels of the paper profile"),
    "train-paced": ("sadlab.commands.train_paced", "train and export the paced profile's models"),
    "report-paced": ("sadlab.commands.report_paced", "judge the paced models by site and by load"),
    "attack": ("sadlab.commands.attack", "retrain attackers against defenses, on traces"),
    "report": ("sadlab.commands.report", "run the experiments and write tables and plots"),
    "convert": ("sadlab.commands.convert", "convert a trace set between formats"),
    "wire": ("sadlab.commands.wire", "capture a real browser through real tor, and attack it"),
}


class _Once(argparse.Action):
    """Stores a flag's value, and refuses another, which argparse would put in its place."""

    given = False

    def __call__(self, _parser: Any, args: Any, values: Any, _flag: Any = None) -> None:
        if self.given and values != getattr(args, self.dest):
            raise argparse.ArgumentError(self, "is given twice, and takes one value")
        self.given = True
        setattr(args, self.dest, values)


class _Parser(argparse.ArgumentParser):
    """Its commands' parsers are of this class too."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for default in (None, "store"):
            self.register("action", default, _Once)


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _Parser(prog="sad-lab", description="The lab of sad-pt.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = importlib.import_module(module_name)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    args.command = shlex.join([parser.prog, *argv])
    try:
        args.run(args)
    except (LabError, SimError, OSError) as error:
        print(f"sad-lab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sad-lab: interrupted", file=sys.stderr)
        return 130
    return 0
