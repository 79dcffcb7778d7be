"""`sad-lab report-paced`: the tables on `paced` that go beyond the comparison."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sadlab.arena import Arena
from sadlab.commands.options import add_common, add_models, read_worlds
from sadlab.engine import Engine
from sadlab.presets import PRESETS
from sadlab.report import page
from sadlab.report.paced import by_site, other_loads

LEVELS = ("light", "standard", "strong")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("runs/report"), help="the folder (default: runs/report)"
    )
    add_models(parser)


def run(args: argparse.Namespace) -> None:
    traces, budget = read_worlds(args)[0], PRESETS[args.preset].budget
    engines = {level: Engine("paced", level, models=args.models) for level in LEVELS}
    arenas = {level: Arena(traces, engine, args.cache) for level, engine in engines.items()}
    sections: dict[str, Callable[[], page.Section]] = {
        "by-site": lambda: by_site(list(arenas.items()), budget),
        "other-loads": lambda: other_loads(arenas["standard"], engines["standard"], budget),
    }
    for name, compute in sections.items():
        section = compute()
        section = replace(section, paragraphs=[*section.paragraphs, f"`{args.command}`"])
        page.write(args.out / "paced.md", "The paced profile, in more detail", name, section)
        print(f"Wrote {name} to {args.out / 'paced.md'}", flush=True)
