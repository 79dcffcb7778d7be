"""The comparison's plot: accuracy against each cost, and the two costs against each other."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sadlab.overhead import Overhead
from sadlab.report.plots import style
from sadlab.scoring import Result

BANDWIDTH, TIME = "Bandwidth overhead", "Time overhead"
ACCURACY = "Best retrained attacker's accuracy"
MARKERS = "osD^v<>PXph"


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
    figure = Figure(figsize=(11, 9), layout="constrained")
    axes = figure.subplot_mosaic([["bandwidth", "time"], ["both", "legend"]])
    style(axes["bandwidth"], xlabel=BANDWIDTH, ylabel=ACCURACY, ylim=(0, 1.02))
    style(axes["time"], xlabel=TIME, ylabel=ACCURACY, ylim=(0, 1.02))
    style(axes["both"], xlabel=BANDWIDTH, ylabel=TIME, title="Defenses that delay, with accuracy")
    for index, family in enumerate(dict.fromkeys(point.family for point in points)):
        members = [point for point in points if point.family == family]
        look: dict[str, Any] = {
            "marker": MARKERS[index % len(MARKERS)],
            "color": f"C{index}",
            "linestyle": "-" if len(members) > 1 else "",
            "linewidth": 1,
        }
        if family == "paced":
            look.update(marker="*", markersize=12, color="black", zorder=3)
        if members[0].mark:
            look["markerfacecolor"] = "none"
        axes["legend"].plot([], [], label=family, **look)
        _accuracies(axes["bandwidth"], [p.cost.bandwidth for p in members], members, look)
        times = [point.cost.time for point in members if point.cost.time is not None]
        if times:
            _accuracies(axes["time"], times, members, look)
        if times and max(times) > 0.005:
            _costs(axes["both"], times, members, look)
    axes["both"].margins(0.12)
    axes["legend"].axis("off")
    axes["legend"].legend(loc="center", frameon=False, title="Bars are 95% intervals")
    return figure


def _accuracies(axes: Axes, costs: list[float], points: list[Point], look: dict[str, Any]) -> None:
    axes.plot(costs, [point.best.accuracy for point in points], **look)
    lows, highs = zip(*(point.best.interval for point in points), strict=True)
    axes.vlines(costs, lows, highs, color=look["color"], linewidth=1)


def _costs(axes: Axes, times: list[float], points: list[Point], look: dict[str, Any]) -> None:
    axes.plot([point.cost.bandwidth for point in points], times, **look)
    for point, time in zip(points, times, strict=True):
        label, place = f"{point.best.accuracy:.0%}", (point.cost.bandwidth, time)
        axes.annotate(label, place, (6, 4), textcoords="offset points", color=look["color"])
