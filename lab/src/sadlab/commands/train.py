"""`sad-lab train`: from a trace file to the paper profile's model folder."""

import argparse
from pathlib import Path

from sadlab.arena import Arena, Attacker, undefended
from sadlab.commands.options import add_common, read_worlds
from sadlab.presets import PRESETS, TENTHS
from sadlab.sad import training
from sadlab.sad.export import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common(parser)
    parser.add_argument("--out", type=Path, required=True, help="the folder, such as models/paper")


def run(args: argparse.Namespace) -> None:
    preset = PRESETS[args.preset]
    traces, _ = read_worlds(args)
    plain = Arena(traces, undefended, args.cache)
    victim = Attacker(plain, "df", preset.budget)
    print(f"DF on undefended test loads: {victim.against(plain).accuracy:.1%}")
    form = training.form_for_engine(traces)
    if form == "offline":
        print("The traces have no times, so dummies are placed as in the paper, not as live.")
    export([training.train(victim, rate, form, preset.sad_steps) for rate in TENTHS], args.out)
    print(f"Wrote the submodels to {args.out}")
