"""`sad-lab wire`: measurements through real tor, on the private network."""

import argparse
import hashlib
import os
import shutil
from pathlib import Path

from sadlab.engine import find_binary
from sadlab.errors import LabError
from sadlab.visits.world import choose_sites
from sadlab.wire import bulk, capture, endurance, site
from sadlab.wire.isolation import run_isolated
from sadlab.wire.visits import ROUTES, Recording, Setup, sha256_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True)
    step = steps.add_parser("browse", help="load page graphs with Firefox and report; resumes")
    step.set_defaults(step=_browse)
    step.add_argument("folder", type=Path, help="where the visits go")
    step.add_argument("pages", nargs="+", help="HAR files, page graphs, folders, or `generated`")
    step.add_argument("--year", type=int, action="append", default=[], help="as for evaluate")
    step.add_argument("--sites", type=_positive, default=30, help="taken from the closed world")
    step.add_argument("--visits", type=_positive, default=10, help="per page and route")
    step.add_argument("--clients", type=_positive, default=14, help="tors at once")
    step.add_argument("--browsers", type=_positive, default=5, help="pages loading at once")
    step.add_argument("--firefox", default="firefox-esr", metavar="PROGRAM")
    _add_network(step, ["obfs4", "paced"], relay_delay=False)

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
    step.add_argument("--upload-megabytes", type=_positive, help="default: --megabytes")
    step.add_argument("--repeats", type=_positive, default=1)
    _add_network(step, ["obfs4", "paced"])

    step = steps.add_parser("endurance", help="leave tor idle, chatting, typing and streaming")
    step.set_defaults(step=_endurance)
    step.add_argument("--minutes", type=_positive, default=60)
    step.add_argument("--uses", nargs="+", choices=endurance.USES, default=[*endurance.USES])
    _add_network(step, ["obfs4", "paced"])


def _add_network(
    step: argparse.ArgumentParser, routes: list[str], relay_delay: bool = True
) -> None:
    step.add_argument("--routes", nargs="+", choices=ROUTES, default=routes)
    step.add_argument("--link-delay", type=_positive, default=25, metavar="MS", help="one way")
    if relay_delay:
        step.add_argument("--relay-delay", type=_positive, default=88, metavar="MS", help="one way")
    else:
        step.set_defaults(relay_delay=0)
    step.add_argument(
        "--link-rate", type=_positive, default=50_000, metavar="KBIT", help="each way, per second"
    )
    step.add_argument("--tor", default=os.environ.get("SAD_PT_TOR", "tor"), metavar="PROGRAM")
    step.add_argument("--obfs4", default="obfs4proxy", metavar="PROGRAM")
    step.add_argument(
        "--testnet", metavar="PROGRAM", help="a sad-pt to run the network, if not the one measured"
    )


def run(args: argparse.Namespace) -> None:
    args.step(args)


def _browse(args: argparse.Namespace) -> None:
    # Imported late: the other steps have no use for an HTTP/2 server.
    from sadlab.wire.browse import pages, report, run

    chosen = pages.evenly(pages.pages_of(choose_sites(args.pages, None, args.year)), args.sites)
    digests = [hashlib.sha256(page.graph().encode()).hexdigest() for page in chosen]
    unfinished = _begin(args, digests)
    pages.save(chosen, args.folder)
    # One route after the other, so that neither takes the other's CPU time.
    for route in unfinished:
        job = run.Job(
            testnet=_testnet(args),
            route=route,
            folder=str(args.folder),
            visits=args.visits,
            clients=args.clients,
            browsers=args.browsers,
            firefox=_program(args, "firefox"),
        )
        run_isolated(job, "the visits stopped; the same command resumes them")
    print(report.report(args.folder, _routes(args)))


def _capture(args: argparse.Namespace) -> None:
    pages = site.read_pages(args.pages, args.root)
    if unfinished := _begin(args, pages):
        job = capture.Job(
            testnet=[*_testnet(args), f"--relay-delay={args.relay_delay}"],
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


def _begin(args: argparse.Namespace, pages: list[str]) -> list[str]:
    """Starts or resumes each route's recording. Returns the routes that lack visits."""
    unfinished = []
    for route in _routes(args):
        recording = Recording(args.folder / route)
        digest = sha256_of(find_binary()) if ROUTES[route] else None
        recording.begin(Setup(pages, args.link_delay, args.relay_delay, args.link_rate, digest))
        if recording.missing(args.visits):
            unfinished.append(route)
    return unfinished


def _report(args: argparse.Namespace) -> None:
    # Imported late: the other steps have no use for PyTorch.
    from sadlab.wire.report import report

    print(report(args.folder, args.attacks))


def _bulk(args: argparse.Namespace) -> None:
    megabytes = {"download": args.megabytes, "upload": args.upload_megabytes or args.megabytes}
    job = bulk.Job(_testnet(args), _routes(args), megabytes, args.repeats, _round_trip(args))
    run_isolated(job, "the transfers did not finish")


def _endurance(args: argparse.Namespace) -> None:
    uses = list(dict.fromkeys(args.uses))
    job = endurance.Job(_testnet(args), _routes(args), uses, args.minutes, _round_trip(args))
    run_isolated(job, "the run did not finish")


def _routes(args: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(args.routes))


def _round_trip(args: argparse.Namespace) -> float:
    """From the bridge to the middle relay and the exit, and back."""
    return float(4 * args.relay_delay / 1000)


def _testnet(args: argparse.Namespace) -> list[str]:
    command = [_program(args, "testnet") if args.testnet else find_binary(), "testnet"]
    command += [f"--transport={find_binary()}", f"--tor={_program(args, 'tor')}"]
    command += [f"--link-delay={args.link_delay}", f"--link-rate={args.link_rate}"]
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
