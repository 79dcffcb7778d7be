"""The look that all plots share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter


def panels(titles: list[str], x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
    """Side by side, with a share from 0 to 100% upwards."""
    figure = Figure(figsize=(1.5 + 4 * len(titles), 4), layout="constrained")
    row = list(figure.subplots(1, len(titles), sharey=True, squeeze=False)[0])
    for axes, title in zip(row, titles, strict=True):
        style(axes, title=title, xlabel=x_label, ylim=(0, 1.02))
    row[0].set_ylabel(y_label)
    return figure, row


def style(axes: Axes, **properties: object) -> None:
    """Both axes in percent."""
    axes.set(**properties)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
