"""The comparison's plot: accuracy against each cost, with a curve for each defense."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator

from sadlab.overhead import Overhead
from sadlab.report.plots import style
from sadlab.scoring import Result

ACCURACY = "Best retrained attacker's accuracy"
# One more than there are colours, so that no two defenses look alike.
MARKERS = "osD^v<>PXph"
# The strong defenses lie within a few points of each other, so the scale is logarithmic.
ACCURACY_TICKS = (0.01, 0.02, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1)


class Point(NamedTuple):
    title: str
    cost: Overhead
    best: Result
    # Says what the defense needs that a link does not know, if anything.
    mark: str = ""

    @property
    def family(self) -> str:
        """Settings of one defense share the part of their title before the comma."""
        return self.title.split(",")[0].replace("`", "") + self.mark


def cost_plot(points: Sequence[Point]) -> Figure:
    figure = Figure(figsize=(11, 8), layout="constrained")
    data, time = figure.subplots(1, 2, sharey=True)
    for index, family in enumerate(dict.fromkeys(point.family for point in points)):
        members = [point for point in points if point.family == family]
        look: dict[str, Any] = {
            "marker": MARKERS[index % len(MARKERS)],
            "color": f"C{index}",
            "linestyle": "-" if len(members) > 1 else "",
            "linewidth": 1,
        }
        if family == "paced":
            look.update(marker="*", markersize=12, color="black", linewidth=2, zorder=3)
        if members[0].mark:
            look["markerfacecolor"] = "none"
        _curve(data, [p.cost.bandwidth for p in members], members, {**look, "label": family})
        if times := [point.cost.time for point in members if point.cost.time is not None]:
            _curve(time, times, members, look)
    style(data, xlabel="Data added", ylabel=ACCURACY, yscale="log")
    style(time, xlabel="Load time added")
    data.yaxis.set(major_locator=FixedLocator(ACCURACY_TICKS), minor_locator=NullLocator())
    figure.legend(
        loc="outside lower center", ncols=3, frameon=False, title="Bars are 95% intervals"
    )
    return figure


def _curve(axes: Axes, costs: list[float], points: list[Point], look: dict[str, Any]) -> None:
    axes.plot(costs, [point.best.accuracy for point in points], **look)
    lows, highs = zip(*(point.best.interval for point in points), strict=True)
    axes.vlines(costs, lows, highs, color=look["color"], linewidth=1)
