"""A capture's tables: each route as measured, and ours also as `simulate` predicts them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median

from tqdm import tqdm

from sadlab.attacks import ATTACKS
from sadlab.engine import Engine, find_binary
from sadlab.errors import LabError
from sadlab.report.page import table
from sadlab.scoring import Guesses
from sadlab.traces import Traces
from sadlab.wire import costs
from sadlab.wire.folds import RATES, cross_validate
from sadlab.wire.visits import ROUTES, Recording, Setup, Visit, sha256_of, to_traces

DEFAULT_ATTACKS = ("k-fp", "cumul", "rf", RATES)
# The link of `simulate` is never full, so it predicts nothing for a slower one.
SIMULATED_FROM_KBIT = 20_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    name: str
    traces: Traces
    costs: costs.Costs


def report(folder: Path, attacks: Sequence[str] | None = None) -> str:
    """Markdown. Also leaves each route's traces in `folder`, as a trace file."""
    attacks = DEFAULT_ATTACKS if attacks is None else attacks
    names = [*ATTACKS, RATES]
    if unknown := [attack for attack in attacks if attack not in names]:
        raise LabError(f"no attack is called {unknown[0]!r}; choose from {', '.join(names)}")
    setup, visits = _read(folder)
    rows = list(_rows(folder, setup, visits))
    tables = [_cost_table(rows), _health_table(visits)]
    if attacks:
        tables.insert(0, _accuracy_table(rows, attacks, folder / "cache"))
    heading = (
        f"{len(visits['plain'])} visits of {len(setup.pages)} pages per route. Round trips: "
        f"{setup.link_rtt:.3f} s to the bridge, {setup.circuit_rtt:.3f} s to the pages. "
        f"Link: {setup.link_kbit / 1000:g} Mbit/s."
    )
    return "\n\n".join([heading, *tables])


def _read(folder: Path) -> tuple[Setup, dict[str, list[Visit]]]:
    """The visits that every route has, in the same order."""
    visits = {route: Recording(folder / route).visits() for route in ROUTES}
    visits = {route: made for route, made in visits.items() if made}
    if "plain" not in visits:
        raise LabError(f"{folder} has no visits by the route `plain`, which all are compared with")
    setup = Recording(folder / "plain").setup()
    for route in visits:
        own = Recording(folder / route).setup()
        if replace(own, sad_pt_sha256=None) != setup:
            raise LabError(f"{folder}: {route} and plain were captured with other pages or links")
        if ROUTES[route] and own.sad_pt_sha256 != sha256_of(find_binary()):
            log.warning("%s was captured with another sad-pt than now simulates it", route)
    shared = set.intersection(*({(v.page, v.number) for v in made} for made in visits.values()))
    if len({page for page, _ in shared}) < len(setup.pages):
        raise LabError(f"{folder}: some pages lack visits; run the capture again to finish it")
    return setup, {
        route: [visit for visit in made if (visit.page, visit.number) in shared]
        for route, made in visits.items()
    }


def _rows(folder: Path, setup: Setup, visits: dict[str, list[Visit]]) -> Iterator[Row]:
    plain = to_traces(visits["plain"], "plain")
    for route, made in visits.items():
        traces = to_traces(made, route)
        traces.save(folder / f"{route}.npz")
        yield Row(route, traces, costs.measured(made))
        if (arguments := ROUTES[route]) and setup.link_kbit >= SIMULATED_FROM_KBIT:
            engine = Engine(
                arguments["profile"],
                arguments.get("level"),
                link_rtt=setup.link_rtt,
                circuit_rtt=setup.circuit_rtt,
            )
            simulated = engine(plain, 0)
            predicted = costs.predicted(visits["plain"], plain, simulated)
            yield Row(f"{route}, simulated", simulated, predicted)


def _accuracy_table(rows: list[Row], attacks: Sequence[str], cache: Path) -> str:
    lines = [
        [row.name, *(_accuracy(cross_validate(row.traces, name, cache)) for name in attacks)]
        for row in tqdm(rows, "attacking", unit="route", disable=None)
    ]
    return table(["Route", *attacks], lines)


def _cost_table(rows: list[Row]) -> str:
    plain, pages = rows[0].costs, rows[0].traces.label
    lines = [
        [
            row.name,
            f"{row.costs.link_bytes.mean() / 1000:,.0f}",
            _change(costs.change(plain.link_bytes, row.costs.link_bytes, pages)),
            f"{row.costs.load_seconds.mean():.2f}",
            _change(costs.change(plain.load_seconds, row.costs.load_seconds, pages)),
        ]
        for row in rows
    ]
    return table(["Route", "kB a visit", "Over plain", "Load time, s", "Over plain"], lines)


def _health_table(visits: dict[str, list[Visit]]) -> str:
    usual_bytes = {
        page: median(visit.body_bytes for visit in visits["plain"] if visit.page == page)
        for page in {visit.page for visit in visits["plain"]}
    }
    lines = [
        [
            route,
            str(sum(visit.failed_attempts for visit in made)),
            str(sum(visit.body_bytes < 0.9 * usual_bytes[visit.page] for visit in made)),
            f"{_spread(made):.0%}",
        ]
        for route, made in visits.items()
    ]
    return table(
        ["Route", "Failed tries", "Loads over 10% short", "Spread of a page's load time"], lines
    )


def _spread(visits: list[Visit]) -> float:
    """Mean distance from the page's median. Undefended, it shows a machine that is too busy."""
    usual = {
        page: median(visit.load_seconds for visit in visits if visit.page == page)
        for page in {visit.page for visit in visits}
    }
    return mean(abs(visit.load_seconds / usual[visit.page] - 1) for visit in visits)


def _accuracy(guesses: Guesses) -> str:
    low, high = guesses.interval
    return f"{guesses.accuracy:.1%} ({100 * low:.0f}-{100 * high:.0f})"


def _change(change: costs.Change) -> str:
    if change.low == change.high == 0:
        return ""
    return f"{change.value:+.0%} ({100 * change.low:.0f} to {100 * change.high:.0f})"
