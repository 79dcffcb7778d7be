"""`sad-lab report`: the paper's experiments and the comparison, as pages of tables and plots."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sadlab.arena import cpu_seconds
from sadlab.catalogue import CONTENDERS, Contender, find_defenses
from sadlab.commands.options import add_common, add_contest, read_worlds
from sadlab.commands.output import output
from sadlab.engine import find_binary
from sadlab.errors import LabError
from sadlab.figures import Figures
from sadlab.own.attacks import find_attacks
from sadlab.picks.recorded import TRACE_ATTACKS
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
    rows, suited = "the preset's rows of the comparison", "those that suit each row"
    add_contest(parser, TRACE_ATTACKS, usual_defense=rows, usual_attacks=suited)


def run(args: argparse.Namespace) -> None:
    with output(args) as document:
        names = list(dict.fromkeys(args.only or EXPERIMENTS))
        rows = _rows(args, "comparison" in names)
        attacks = find_attacks(args.attack or (), TRACE_ATTACKS)
        preset = PRESETS[args.preset]
        study = Study(*read_worlds(args), preset, args.cache, args.seed, rows, attacks)
        if ("live" in names or any(each.engine for each in rows)) and study.closed.time is not None:
            find_binary()  # A missing engine should show now, and not hours from now.
        args.out.mkdir(parents=True, exist_ok=True)
        document |= {"test_loads": len(study.plain.split.test), "experiments": []}
        for number, name in enumerate(names, start=1):
            print(f"[{number}/{len(names)}] {name}", file=sys.stderr)
            figures = _write(name, study, args)
            document["defenses"] = document.get("defenses", []) + figures.pop("defenses", [])
            document["experiments"].append(figures)


def _rows(args: argparse.Namespace, compares: bool) -> list[Contender]:
    if compares:
        names = args.defense or list(PRESETS[args.preset].defenses or CONTENDERS)
        return find_defenses(names, args.models)
    for flag in ("defense", "attack", "models"):
        if getattr(args, flag):
            raise LabError(f"--{flag} is for the comparison; add --only comparison")
    return []


def _write(name: str, study: Study, args: argparse.Namespace) -> Figures:
    (file, title), experiment = EXPERIMENTS[name]
    start = cpu_seconds()
    section = experiment(study)
    source = (
        f"`{args.command}`: {study.preset.budget.size} attacks, "
        f"{len(study.plain.split.test):,} monitored test loads."
    )
    page.write(
        args.out / file, title, name, replace(section, paragraphs=[*section.paragraphs, source])
    )
    print(f"Wrote {name} to {args.out / file} ({cpu_seconds() - start:.0f} CPU s)", flush=True)
    return {"experiment": name, "file": str(args.out / file), **section.figures()}
