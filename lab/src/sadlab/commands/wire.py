"""`sad-lab wire`: measurements through real tor, on the private network."""

import argparse
import os
import shutil
from pathlib import Path

from sadlab.engine import find_binary
from sadlab.errors import LabError
from sadlab.wire import bulk, capture, endurance, site
from sadlab.wire.isolation import run_isolated
from sadlab.wire.visits import ROUTES, Recording, Setup, sha256_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True)
    step = steps.add_parser("capture", help="load pages and record the link; resumes")
    step.set_defaults(step=_capture)
    step.add_argument("folder", type=Path, help="where the capture goes")
    step.add_argument("--root", type=Path, required=True, help="the folder to serve")
    step.add_argument(
        "--pages", type=Path, default=site.DEFAULT_PAGES, help="paths under --root, one a line"
    )
    step.add_argument("--visits", type=_positive, default=20, help="per page and route")
    step.add_argument("--clients", type=_positive, default=4, help="at once, per route")
    step.add_argument("--chromium", default="chromium-headless-shell", metavar="PROGRAM")
    _add_network(step, ["plain", "obfs4", "paper", "paced"])

    step = steps.add_parser("report", help="attack a capture and compare it with simulate")
    step.set_defaults(step=_report)
    step.add_argument("folder", type=Path, help="a capture")
    step.add_argument("--attacks", nargs="*", metavar="NAME", help="default: k-fp cumul rf rates")

    step = steps.add_parser("bulk", help="time a large download and upload")
    step.set_defaults(step=_bulk)
    step.add_argument("--megabytes", type=_positive, default=100)
    step.add_argument("--repeats", type=_positive, default=1)
    _add_network(step, ["obfs4", "paced"])

    step = steps.add_parser("endurance", help="leave tor idle, chatting and streaming")
    step.set_defaults(step=_endurance)
    step.add_argument("--minutes", type=_positive, default=60)
    _add_network(step, ["obfs4", "paced"])


def _add_network(step: argparse.ArgumentParser, routes: list[str]) -> None:
    step.add_argument("--routes", nargs="+", choices=ROUTES, default=routes)
    step.add_argument("--link-delay", type=_positive, default=25, metavar="MS", help="one way")
    step.add_argument("--relay-delay", type=_positive, default=88, metavar="MS", help="one way")
    step.add_argument(
        "--link-rate", type=_positive, default=50_000, metavar="KBIT", help="each way, per second"
    )
    step.add_argument("--tor", default=os.environ.get("SAD_PT_TOR", "tor"), metavar="PROGRAM")
    step.add_argument("--obfs4", default="obfs4proxy", metavar="PROGRAM")


def run(args: argparse.Namespace) -> None:
    args.step(args)


def _capture(args: argparse.Namespace) -> None:
    pages = site.read_pages(args.pages, args.root)
    unfinished = []
    for route in _routes(args):
        recording = Recording(args.folder / route)
        digest = sha256_of(find_binary()) if ROUTES[route] else None
        recording.begin(Setup(pages, args.link_delay, args.relay_delay, args.link_rate, digest))
        if recording.missing(args.visits):
            unfinished.append(route)
    if unfinished:
        job = capture.Job(
            testnet=_testnet(args),
            routes=unfinished,
            folder=str(args.folder),
            root=str(args.root),
            visits=args.visits,
            clients_per_route=args.clients,
            chromium=_program(args, "chromium"),
        )
        run_isolated(job, "the capture stopped; the same command resumes it")
    print(
        f"{args.folder}: {len(pages)} pages, {args.visits} visits each, by {', '.join(args.routes)}"
    )


def _report(args: argparse.Namespace) -> None:
    # Imported late: the other steps have no use for PyTorch.
    from sadlab.wire.report import report

    print(report(args.folder, args.attacks))


def _bulk(args: argparse.Namespace) -> None:
    job = bulk.Job(_testnet(args), _routes(args), args.megabytes, args.repeats)
    run_isolated(job, "the transfers did not finish")


def _endurance(args: argparse.Namespace) -> None:
    job = endurance.Job(_testnet(args), _routes(args), args.minutes)
    run_isolated(job, "the run did not finish")


def _routes(args: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(args.routes))


def _testnet(args: argparse.Namespace) -> list[str]:
    command = [find_binary(), "testnet", f"--tor={_program(args, 'tor')}"]
    command += [f"--link-delay={args.link_delay}", f"--relay-delay={args.relay_delay}"]
    command.append(f"--link-rate={args.link_rate}")
    if "obfs4" in args.routes:
        command.append(f"--obfs4={_program(args, 'obfs4')}")
    return command


def _program(args: argparse.Namespace, option: str) -> str:
    name: str = getattr(args, option)
    if found := shutil.which(name):
        return found
    raise LabError(f"{name} was not found; give its path with --{option}")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)
