"""The `sad-lab` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from sadlab._sim import SimError
from sadlab.errors import LabError

# Name: (module, summary). Each module has add_arguments(parser) and run(args). Only the chosen
# one is imported, because PyTorch takes seconds to load.
COMMANDS: dict[str, tuple[str, str]] = {
    "evaluate": ("sadlab.commands.evaluate", "print a defense's time, data and accuracy on pages"),
    "train": ("sadlab.commands.train", "train and export the submodels of the paper profile"),
    "train-paced": ("sadlab.commands.train_paced", "train and export the paced profile's models"),
    "report-paced": ("sadlab.commands.report_paced", "judge the paced models by site and by load"),
    "attack": ("sadlab.commands.attack", "retrain attackers against one defense"),
    "report": ("sadlab.commands.report", "run the experiments and write tables and plots"),
    "convert": ("sadlab.commands.convert", "convert a trace set between formats"),
    "wire": ("sadlab.commands.wire", "capture a real browser through real tor, and attack it"),
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="sad-lab", description="The lab of sad-pt.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = importlib.import_module(module_name)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        args.run(args)
    except (LabError, SimError, OSError) as error:
        print(f"sad-lab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sad-lab: interrupted", file=sys.stderr)
        return 130
    return 0
