"""`sad-lab report`: the paper's experiments and the comparison, as pages of tables and plots."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sadlab.arena import cpu_seconds
from sadlab.catalogue import CONTENDERS
from sadlab.commands.options import add_common, read_worlds
from sadlab.engine import find_binary
from sadlab.presets import PRESETS
from sadlab.report import page, paper
from sadlab.report.comparison import comparison
from sadlab.report.generation_time import generation_time
from sadlab.report.live import offline_and_live
from sadlab.report.page import Section
from sadlab.report.study import Study

PAPER = ("paper.md", "The SAD paper's experiments")
COMPARISON = ("comparison.md", "Defenses against an attacker who retrains")
EXPERIMENTS: dict[str, tuple[tuple[str, str], Callable[[Study], Section]]] = {
    "live": (PAPER, offline_and_live),
    "input-length": (PAPER, paper.input_length),
    "overhead": (PAPER, paper.success_by_overhead),
    "grid": (PAPER, paper.rate_grid),
    "dfd": (PAPER, paper.against_dfd),
    "retraining": (PAPER, paper.adversarial_training),
    "black-box": (PAPER, paper.black_box),
    "generation-time": (PAPER, generation_time),
    "comparison": (COMPARISON, comparison),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("runs/report"), help="the folder (default: runs/report)"
    )
    parser.add_argument(
        "--only", choices=EXPERIMENTS, action="append", help="one experiment; may be repeated"
    )
    parser.add_argument(
        "--defense",
        choices=CONTENDERS,
        action="append",
        help="one row of the comparison, in place of the preset's; may be repeated",
    )


def run(args: argparse.Namespace) -> None:
    preset = PRESETS[args.preset]
    if args.defense:
        preset = replace(preset, defenses=tuple(args.defense))
    study = Study(*read_worlds(args), preset, args.cache)
    names = args.only or list(EXPERIMENTS)
    compares_ours = any(CONTENDERS[name].needs_engine for name in preset.defenses or CONTENDERS)
    needs_engine = "live" in names or ("comparison" in names and compares_ours)
    if needs_engine and study.closed.time is not None:
        find_binary()  # A missing engine should show now, and not hours from now.
    args.out.mkdir(parents=True, exist_ok=True)
    files = " ".join(path.name for path in args.traces)
    for number, name in enumerate(names, start=1):
        print(f"[{number}/{len(names)}] {name}", file=sys.stderr)
        (file, title), experiment = EXPERIMENTS[name]
        start = cpu_seconds()
        section = experiment(study)
        rows = "".join(f" --defense {each}" for each in args.defense or [] if name == "comparison")
        source = (
            f"`sad-lab report {files} --preset {preset.name} --only {name}{rows}`: "
            f"{preset.budget.size} attacks, {len(study.plain.split.test):,} monitored test loads."
        )
        section = replace(section, paragraphs=[*section.paragraphs, source])
        page.write(args.out / file, title, name, section)
        print(f"Wrote {name} to {args.out / file} ({cpu_seconds() - start:.0f} CPU s)", flush=True)
