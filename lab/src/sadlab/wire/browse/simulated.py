"""What `sad-pt simulate` makes of a visit: the same page, on the circuit that it really had."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sadlab.engine import Engine
from sadlab.wire.browse.loads import Load
from sadlab.wire.browse.pages import Page
from sadlab.wire.draws import CONNECT_WAIT
from sadlab.wire.visits import ROUTES, Setup

# The pages are served as they were recorded.
UNCHANGED_PAGE = ("--think-scale=1,0", "--size-scale=1,0", "--drop-chance=0")


@dataclass(frozen=True)
class Cost:
    seconds: float
    link_bytes: float


def simulate(
    page: Page, load: Load, setup: Setup, route: str, socks_round_trip: bool
) -> tuple[Cost, Cost]:
    """Undefended, and by `route`. The servers' waits are drawn anew.

    Firefox waits for tor to open a stream before it begins TLS, which the standard visit leaves
    out. With `socks_round_trip`, that wait is added to each server's.
    """
    flags = [*UNCHANGED_PAGE, "--json", f"--link-rate={setup.link_kbit}kbit"]
    flags += [f"--circuit-delay={load.round_trip},0", f"--circuit-rate={load.cells_a_second},0"]
    if socks_round_trip:
        wait = CONNECT_WAIT.median + load.round_trip + setup.link_rtt
        # About the same spread in seconds.
        flags.append(f"--connect-wait={wait},{CONNECT_WAIT.sigma * CONNECT_WAIT.median / wait}")
    arguments = ROUTES[route]
    engine = Engine(arguments.get("profile"), arguments.get("level"), link_rtt=setup.link_rtt)
    seed = load.number * len(setup.pages) + load.page
    with tempfile.TemporaryDirectory(prefix="sadlab-") as folder:
        graph = Path(folder, "page.jsonl")
        graph.write_text(page.graph())
        costs = json.loads(engine.simulate(graph, Path(folder, "frames.npz"), seed, *flags))
    plain, ours = (Cost(costs[k]["seconds"], costs[k]["bytes"]) for k in ("undefended", "defended"))
    return plain, ours if arguments else plain
