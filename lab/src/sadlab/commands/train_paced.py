"""`sad-lab train-paced`: from a trace file to the paced profile's model folder."""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

from sadlab import store
from sadlab.formats import read
from sadlab.paced.export import export
from sadlab.paced.recipe import BASE, RECIPES, Recipe
from sadlab.paced.sites import training_pages
from sadlab.paced.training import Trainer, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("traces", type=Path, help="a closed-world trace file or folder, with times")
    parser.add_argument("--out", type=Path, required=True, help="the folder, such as models/paced")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("runs/cache"),
        help="where training is kept, to be resumed (default: runs/cache)",
    )
    parser.add_argument(
        "--effort", type=float, default=1.0, help="multiplies the number of steps (default: 1)"
    )


def run(args: argparse.Namespace) -> None:
    # The networks are too small to gain from threads, and one thread gives one result.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    traces = read(args.traces)
    pages = training_pages(traces)

    def finished(name: str, recipe: Recipe, start: Trainer | None = None) -> Trainer:
        recipe = replace(recipe, steps=max(1, round(recipe.steps * args.effort)))
        depends_on = store.fingerprint(traces), recipe, start and start.recipe
        return train(recipe, pages, store.entry(args.cache, name, *depends_on), start)

    base = finished("base", BASE)
    trained = {level: finished(level, recipe, base) for level, recipe in RECIPES.items()}
    export({level: (each.recipe, each.average) for level, each in trained.items()}, args.out)
    print(f"Wrote {', '.join(trained)} to {args.out}")
