"""`sad-lab train-paced`: from pages to the paced profile's menus and models."""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import torch

from sadlab import _sim
from sadlab.commands.budgets import COSTS, how_to_serve, positive, share, verdicts
from sadlab.errors import LabError
from sadlab.paced.export import export
from sadlab.paced.fitting import Fitting
from sadlab.paced.recipe import RECIPES, Recipe
from sadlab.paced.training import Trainer
from sadlab.paced.watcher import WORLD
from sadlab.visits.world import without_worlds

# What a client asks for, to get a level whose menu is not the shipped one.
CUSTOM = {"light": "custom-light", "standard": "custom", "strong": "custom-strong"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pages", nargs="+", type=Path, help="HAR files, page graphs, or folders of them")
    add("--out", type=Path, required=True, help="the folder, such as models/paced")
    add("--year", type=int, action="append", default=[], help="take only loads of this year")
    add(
        "--leave-out",
        type=int,
        default=0,
        metavar="WORLDS",
        help="never see so many worlds of 100 sites; the first is the one that `evaluate` takes",
    )
    add(
        "--level",
        choices=RECIPES,
        action="append",
        help="may be repeated (default: all, or with a budget standard alone)",
    )
    add(
        "--rivals",
        type=Path,
        help="also write model folders here: rule/, a threshold rule on the same menus, and "
        "constant/, that rule with one rate from a page's first frame to its last",
    )
    add(
        "--cache",
        type=Path,
        default=Path("runs/cache"),
        help="where training is kept, to be resumed (default: runs/cache)",
    )
    add("--effort", type=positive, default=1.0, help="multiplies the number of steps (default: 1)")
    add = parser.add_argument_group(
        "budgets on the training pages",
        "Data and time keep the level's unless given. With any of these, the median has a budget "
        "only if given. Without --level, training starts from the level with the nearest budgets.",
    ).add_argument
    add("--data", type=share, help="added bytes, such as 80%% or 0.8")
    add("--time", type=share, help="added load time, such as 25%% or 0.25")
    add("--median-seconds", type=positive, dest="median", help="added to the median visit")


def run(args: argparse.Namespace) -> None:
    # The networks are too small to gain from threads, and one thread gives one result.
    torch.set_num_threads(1)
    fitting = Fitting(_training_pages(args), args.cache, args.effort)
    recipes = _recipes(args)
    models = {level: _told(level, fitting.model(each)) for level, each in recipes.items()}
    export({level: (each.layout.menu(), each.picker) for level, each in models.items()}, args.out)
    print(f"Wrote {', '.join(models)} to {args.out}")
    print(how_to_serve(args.out, "paced"))
    for level in models:
        print(
            f"Clients ask for level={CUSTOM[level]}, and the lab for --defense paced-{level}.",
            flush=True,
        )
    if args.rivals:
        rules = {
            level: _told(f"{level}, rule", fitting.rule(each)) for level, each in recipes.items()
        }
        same = {level: (each.layout.menu(), each.picker) for level, each in rules.items()}
        flat = {level: (each.layout.flat().menu(), each.picker) for level, each in rules.items()}
        export(same, args.rivals / "rule" / "paced")
        export(flat, args.rivals / "constant" / "paced")
        print(f"Wrote rule and constant to {args.rivals}")


def _recipes(args: argparse.Namespace) -> dict[str, Recipe]:
    given = {cost: budget for cost in COSTS if (budget := getattr(args, cost))}
    starts = {level: RECIPES[level] for level in args.level or RECIPES}
    if not given:
        return starts

    def distance(recipe: Recipe) -> float:
        shared = given.keys() & {"data", "time"}
        return sum(math.log(given[cost] / recipe.budgets[cost]) ** 2 for cost in shared)

    def with_budgets(recipe: Recipe) -> Recipe:
        budgets = {cost: recipe.budgets[cost] for cost in ("data", "time")} | given
        prices = {"median": RECIPES["standard"].prices["median"], **recipe.prices}
        return replace(recipe, budgets=budgets, prices=prices)

    if not args.level:
        # A layout moves by small steps, so it must start near its budgets.
        starts = {"standard": min(RECIPES["standard"], *RECIPES.values(), key=distance)}
    return {level: with_budgets(recipe) for level, recipe in starts.items()}


def _training_pages(args: argparse.Namespace) -> _sim.Pages:
    if any(path.suffix == ".npz" for path in args.pages):
        raise LabError("the menus are fitted to pages, not traces; give HAR files or page graphs")
    pages = _sim.Pages.read(args.pages).choose(None, args.year)
    return without_worlds(pages, args.leave_out, WORLD, args.year)


def _told(name: str, trainer: Trainer) -> Trainer:
    reached, bits = trainer.judge.reached, trainer.layout.menu().compiled().opening_bits()
    print(
        f"{name}: the forgetful table names {reached['accuracy']:.1%}, and 30 s tell at most "
        f"{bits:.1f} bits. Over the last steps, on the training pages:"
    )
    print(*verdicts(reached, trainer.judge.budgets), sep="\n", flush=True)
    return trainer
