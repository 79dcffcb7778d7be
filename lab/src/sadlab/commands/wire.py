"""`sad-lab wire`: captures real page loads on the private network, then attacks them."""

import argparse
import os
import shutil
from pathlib import Path

from sadlab.engine import find_binary
from sadlab.errors import LabError
from sadlab.wire import site
from sadlab.wire.capture import Job, capture
from sadlab.wire.visits import ROUTES, Recording, Setup, sha256_of

DEFAULT_ROUTES = ["plain", "obfs4", "paper", "paced"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", required=True)
    record = steps.add_parser("capture", help="load pages and record the link; resumes")
    record.add_argument("folder", type=Path, help="where the capture goes")
    record.add_argument("--root", type=Path, required=True, help="the folder to serve")
    record.add_argument(
        "--pages", type=Path, default=site.DEFAULT_PAGES, help="paths under --root, one a line"
    )
    record.add_argument("--routes", nargs="+", choices=ROUTES, default=DEFAULT_ROUTES)
    record.add_argument("--visits", type=_positive, default=20, help="per page and route")
    record.add_argument("--clients", type=_positive, default=4, help="at once, per route")
    record.add_argument("--link-delay", type=_positive, default=25, metavar="MS", help="one way")
    record.add_argument("--relay-delay", type=_positive, default=88, metavar="MS", help="one way")
    record.add_argument("--tor", default=os.environ.get("SAD_PT_TOR", "tor"), metavar="PROGRAM")
    record.add_argument("--obfs4", default="obfs4proxy", metavar="PROGRAM")
    record.add_argument("--chromium", default="chromium-headless-shell", metavar="PROGRAM")

    report = steps.add_parser("report", help="attack a capture and compare it with simulate")
    report.add_argument("folder", type=Path, help="a capture")
    report.add_argument("--attacks", nargs="*", metavar="NAME", help="default: see docs/wire.md")


def run(args: argparse.Namespace) -> None:
    if args.step == "capture":
        _capture(args)
        return
    # Imported late: a capture has no use for PyTorch.
    from sadlab.wire.report import report

    print(report(args.folder, args.attacks))


def _capture(args: argparse.Namespace) -> None:
    pages = site.read_pages(args.pages, args.root)
    binary = find_binary()
    routes = []
    for route in dict.fromkeys(args.routes):
        recording = Recording(args.folder / route)
        digest = sha256_of(binary) if ROUTES[route] else None
        recording.begin(Setup(pages, args.link_delay, args.relay_delay, digest))
        if recording.missing(args.visits):
            routes.append(route)
    if routes:
        testnet = [binary, "testnet", f"--tor={_program(args, 'tor')}"]
        testnet += [f"--link-delay={args.link_delay}", f"--relay-delay={args.relay_delay}"]
        if "obfs4" in routes:
            testnet.append(f"--obfs4={_program(args, 'obfs4')}")
        chromium = _program(args, "chromium")
        folder, root = str(args.folder), str(args.root)
        capture(Job(folder, root, routes, args.visits, args.clients, chromium, testnet))
    print(
        f"{args.folder}: {len(pages)} pages, {args.visits} visits each, by {', '.join(args.routes)}"
    )


def _program(args: argparse.Namespace, option: str) -> str:
    name: str = getattr(args, option)
    if found := shutil.which(name):
        return found
    raise LabError(f"{name} was not found; give its path with --{option}")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)
