"""A run's tables: what each route costs, how the simulator compares, and what timed out."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, median

import numpy as np

from sadlab.report.page import added, table
from sadlab.wire.browse import pages
from sadlab.wire.browse.loads import Load
from sadlab.wire.browse.simulated import Cost, simulate
from sadlab.wire.visits import ROUTES, Recording

# By route, with the same pages and circuits in the same order.
Loads = dict[str, list[Load]]


def report(folder: Path, routes: Sequence[str]) -> str:
    """Markdown. Each route is compared with the first, visit by visit."""
    loads = paired({route: Recording(folder / route).visits_as(Load) for route in routes})
    setup, graphs = Recording(folder / routes[0]).setup(), pages.read(folder)
    simulated = {
        (route, socks): [simulate(graphs[load.page], load, setup, route, socks) for load in made]
        for route, made in loads.items()
        for socks in (False, True)
    }
    heading = (
        f"{len(loads[routes[0]])} visits of {len(graphs)} pages per route. "
        f"Link: {setup.link_rtt:.3f} s, {setup.link_kbit / 1000:g} Mbit/s."
    )
    tables = [cost_table(loads), simulator_table(loads, simulated), timeout_table(loads)]
    return "\n\n".join([heading, *tables, health_table(loads, graphs)])


def paired(loads: Loads) -> Loads:
    """The visits that every route has."""
    shared = set.intersection(*({(v.page, v.number) for v in made} for made in loads.values()))
    return {
        route: [load for load in made if (load.page, load.number) in shared]
        for route, made in loads.items()
    }


def cost_table(loads: Loads) -> str:
    first_route, first = next(iter(loads.items()))
    plain = [Cost(load.load_seconds, load.tor_bytes) for load in first]
    lines = [
        [route, *_against(plain, [Cost(load.load_seconds, load.link_bytes) for load in made])]
        for route, made in loads.items()
    ]
    compared = [f"Over {first_route}", "Seconds added: median, 90%"]
    return table(["Route", "Load time, s", *compared, "MB a visit", "Over tor's own"], lines)


def simulator_table(
    loads: Loads, simulated: dict[tuple[str, bool], list[tuple[Cost, Cost]]]
) -> str:
    """A route that is not ours is simulated as undefended, and so compared by tor's own bytes."""
    lines = []
    for (route, socks), costs in simulated.items():
        plain, ours = zip(*costs, strict=True)
        seconds = sum(load.load_seconds for load in loads[route])
        size = sum(load.link_bytes if ROUTES[route] else load.tor_bytes for load in loads[route])
        errors = [
            added(sum(cost.seconds for cost in ours) / seconds - 1),
            added(sum(cost.link_bytes for cost in ours) / size - 1),
        ]
        name = f"{route}, with a round trip more to connect" if socks else route
        lines.append([name, *_against(plain, ours), ", ".join(errors)])
    compared = ["Over undefended", "Seconds added: median, 90%", "MB a visit", "Over tor's own"]
    return table(["Simulated", "Load time, s", *compared, "Over Firefox: time, bytes"], lines)


def timeout_table(loads: Loads) -> str:
    lines = []
    for route, made in loads.items():
        counts = sum((Counter(load.counts) for load in made), Counter[str]())
        learned = [load.circuit_timeout for load in made if load.circuit_timeout is not None]
        lines.append(
            [
                route,
                f"{median(learned):.2f}",
                f"{counts['circuit_timeouts']} of {counts['circuits']}",
                f"{counts['stream_timeouts']} of {counts['streams']}",
                str(counts["timeout_resets"]),
                str(sum(load.failed_attempts for load in made)),
            ]
        )
    timeouts = ["Learned timeout, s", "Circuits timed out", "Streams timed out"]
    return table(["Route", *timeouts, "Timeout unlearned", "Failed loads"], lines)


def health_table(loads: Loads, graphs: Sequence[pages.Page]) -> str:
    origins = [len({request.origin for request in page.requests}) for page in graphs]
    lines = [
        [
            route,
            str(sum(load.conflux for load in made)),
            str(sum(not load.began_quiet for load in made)),
            str(sum(not load.ended_quiet for load in made)),
            f"{median(load.seconds[-1] for load in made):.0f}",
            f"{mean(load.connections for load in made):.1f}",
            f"{mean(origins[load.page] for load in made):.1f}",
        ]
        for route, made in loads.items()
    ]
    quiet = ["Began on a busy link", "Never went quiet", "Quiet after, s"]
    return table(["Route", "Over conflux", *quiet, "Connections", "Origins"], lines)


def _against(plain: Sequence[Cost], costs: Sequence[Cost]) -> list[str]:
    before, after = (np.array([cost.seconds for cost in each]) for each in (plain, costs))
    own_bytes, link_bytes = (mean(cost.link_bytes for cost in each) for each in (plain, costs))
    return [
        f"{after.mean():.2f}",
        added(after.sum() / before.sum() - 1),
        ", ".join(f"{seconds:.1f}" for seconds in np.percentile(after - before, [50, 90])),
        f"{link_bytes / 1e6:.2f}",
        added(link_bytes / own_bytes - 1),
    ]
