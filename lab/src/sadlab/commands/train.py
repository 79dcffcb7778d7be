"""`sad-lab train`: from a trace file to the paper profile's model folder."""

import argparse
from pathlib import Path

from sadlab.arena import Arena, Attacker, undefended
from sadlab.commands.budgets import how_to_serve, share, verdicts
from sadlab.commands.options import add_common, between, read_worlds
from sadlab.presets import PRESETS, TENTHS
from sadlab.sad import training
from sadlab.sad.export import export
from sadlab.sad.reached import added_cells


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, help="the folder, such as models/paper")
    add(
        "--data",
        type=_injection_rate,
        action="append",
        help="a budget of dummies per real cell, such as 25%% or 0.25, which is the injection "
        "rate; may be repeated (default: every tenth). This profile holds no cell back",
    )
    add("--steps", type=between(1, 10**9), help="for each budget, in place of the preset's")


def run(args: argparse.Namespace) -> None:
    preset = PRESETS[args.preset]
    traces, _ = read_worlds(args)
    plain = Arena(traces, undefended, args.cache)
    victim = Attacker(plain, "df", preset.budget)
    print(f"DF on undefended test loads: {victim.against(plain).accuracy:.1%}")
    form = training.form_for_engine(traces)
    if form == "offline":
        print("The traces have no times, so dummies are placed as in the paper, not as live.")
    trained = []
    for rate in sorted(set(args.data or TENTHS)):
        trained.append(training.train(victim, rate, form, args.steps or preset.sad_steps))
        reached = {"data": added_cells(plain.test, rate, form)}
        print(f"injection-rate={rate:g}, on the test loads:")
        print(*verdicts(reached, {"data": rate}), sep="\n", flush=True)
    export(trained, args.out)
    print(f"Wrote the submodels to {args.out}")
    print(how_to_serve(args.out, "paper"))
    rate = trained[-1].injection_rate
    print(
        f"Clients ask for a rate as in profile=paper injection-rate={rate:g}, "
        f"and the lab with --defense paper,injection-rate={rate:g}."
    )


def _injection_rate(text: str) -> float:
    percent = 100 * share(text)
    if not 1 <= round(percent) <= 100 or abs(percent - round(percent)) > 1e-6:
        raise argparse.ArgumentTypeError("expected a whole percentage from 1% to 100%")
    return round(percent) / 100
