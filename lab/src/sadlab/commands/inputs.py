"""The flags that say how to read traces."""

import argparse
import sys
import textwrap

from sadlab import formats
from sadlab.formats import Endpoint, Reading, Selection
from sadlab.formats.labels import site_of
from sadlab.formats.source import Sites

MAX_NAMES_SHOWN = 1000


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading traces")
    group.add_argument(
        "--unmonitored",
        type=site_of,
        metavar="LABEL|all|none",
        help="which loads are unmonitored, if their format does not say",
    )
    group.add_argument(
        "--loads-per-site", type=_count, metavar="N", help="read so many, evenly spread"
    )
    group.add_argument(
        "--client", type=_endpoint, metavar="ADDRESS", help="in captures (default: who connects)"
    )
    group.add_argument(
        "--bridge",
        type=_endpoint,
        action="append",
        metavar="[ADDRESS][:PORT]",
        help="or guard, in captures; may be repeated (default: the busiest connection's)",
    )
    group.add_argument(
        "--cell-bytes", type=_count, metavar="N", help="packets' bytes to a cell (default: 514)"
    )
    group.add_argument(
        "--header-bytes",
        type=_whole,
        metavar="N",
        help="in each size of a packet trace (default: that of its bare acknowledgements, or 0)",
    )


def select_loads(args: argparse.Namespace) -> Selection:
    reading = Reading(args.client, tuple(args.bridge or ()), args.cell_bytes, args.header_bytes)
    return formats.select(args.traces, args.unmonitored, reading).thinned(args.loads_per_site)


def show_names(sites: Sites) -> None:
    if sites.names:
        shown = sorted(sites.names.items())[:MAX_NAMES_SHOWN]
        pairs = ", ".join(f"{label}={name}" for label, name in shown)
        if more := len(sites.names) - len(shown):
            pairs += f", and {more} more in sorted order"
        lines = textwrap.fill(
            f"sites: {pairs}", 100, break_on_hyphens=False, break_long_words=False
        )
        print(lines, file=sys.stderr)


def _endpoint(text: str) -> Endpoint:
    try:
        return Endpoint.parse(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            "give an IP address, a port or both, as in 192.0.2.1, :443 or [2001:db8::1]:443"
        ) from None


def _whole(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError("give a whole number")
    return int(text)


def _count(text: str) -> int:
    if _whole(text) == 0:
        raise argparse.ArgumentTypeError("give a number above 0")
    return int(text)
