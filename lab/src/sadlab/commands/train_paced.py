"""`sad-lab train-paced`: from pages to the paced profile's menus and models."""

import argparse
from pathlib import Path

import torch

from sadlab import _sim
from sadlab.errors import LabError
from sadlab.paced.export import export
from sadlab.paced.fitting import Fitting
from sadlab.paced.recipe import RECIPES
from sadlab.paced.training import Trainer
from sadlab.paced.watcher import WORLD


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
    add("--level", choices=RECIPES, action="append", help="may be repeated (default: all)")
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
    add("--effort", type=float, default=1.0, help="multiplies the number of steps (default: 1)")


def run(args: argparse.Namespace) -> None:
    # The networks are too small to gain from threads, and one thread gives one result.
    torch.set_num_threads(1)
    fitting = Fitting(_training_pages(args), args.cache, args.effort)
    recipes = {level: RECIPES[level] for level in args.level or RECIPES}
    models = {level: _told(level, fitting.model(each)) for level, each in recipes.items()}
    export({level: (each.layout.menu(), each.picker) for level, each in models.items()}, args.out)
    print(f"Wrote {', '.join(models)} to {args.out}", flush=True)
    if args.rivals:
        rules = {level: _told(f"{level}, rule", fitting.rule(each)) for level, each in recipes.items()}
        same = {level: (each.layout.menu(), each.picker) for level, each in rules.items()}
        flat = {level: (each.layout.flat().menu(), each.picker) for level, each in rules.items()}
        export(same, args.rivals / "rule" / "paced")
        export(flat, args.rivals / "constant" / "paced")
        print(f"Wrote rule and constant to {args.rivals}")


def _training_pages(args: argparse.Namespace) -> _sim.Pages:
    if any(path.suffix == ".npz" for path in args.pages):
        raise LabError("the menus are fitted to pages, not traces; give HAR files or page graphs")
    pages = _sim.Pages.read(args.pages).choose(None, args.year)
    for _ in range(args.leave_out):
        pages = pages.without(pages.choose(WORLD, args.year).sites)
    return pages


def _told(name: str, trainer: Trainer) -> Trainer:
    reached, bits = trainer.judge.reached, trainer.layout.menu().compiled().opening_bits()
    print(
        f"{name}: data {reached['data']:+.0%}, time {reached['time']:+.1%} and the forgetful "
        f"table {reached['accuracy']:.1%} on the training pages; at most {bits:.1f} bits in 30 s",
        flush=True,
    )
    return trainer
