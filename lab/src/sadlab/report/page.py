"""Markdown pages whose generated parts are replaced in place, and whose other text is kept."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from sadlab.errors import LabError
from sadlab.scoring import Result
from sadlab.store import replacing

NOTHING = "-"


class _Table(str):
    """Markdown that remembers its cells."""

    cells: list[Sequence[str]]


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str]
    figure: Figure | None = None
    # Figures that are not rounded.
    exact: Mapping[str, Any] = field(default_factory=dict)

    def figures(self) -> dict[str, Any]:
        """As plain data. A table is its header, and then its rows."""
        tables = [each.cells for each in self.paragraphs if isinstance(each, _Table)]
        text = [each for each in self.paragraphs if not isinstance(each, _Table)]
        return {"heading": self.heading, "text": text, "tables": tables, **self.exact}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    text = _Table("\n".join(f"| {' | '.join(line)} |" for line in lines))
    text.cells = [header, *lines[2:]]
    return text


def percent(share: float) -> str:
    return f"{share:.1%}"


def added(share: float | None) -> str:
    return NOTHING if share is None else f"{share:+z.0%}"


def with_interval(result: Result) -> str:
    low, high = result.interval
    return f"{result.accuracy:.1%} ({100 * low:.1f}-{100 * high:.1f})"


def write(page: Path, title: str, name: str, section: Section) -> None:
    """Puts `section` between the page's marks for `name`, or at its end if it has none."""
    page.parent.mkdir(parents=True, exist_ok=True)
    parts = [f"## {section.heading}", *section.paragraphs]
    if section.figure is not None:
        section.figure.savefig(page.with_name(f"{name}.png"), dpi=110, metadata={"Software": None})
        parts.append(f"![{section.heading}]({name}.png)")
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    text = page.read_text(encoding="utf-8") if page.exists() else f"# {title}\n"
    if begin not in text:
        text += f"\n{begin}{end}\n"
    before, _, rest = text.partition(begin)
    _, closed, after = rest.partition(end)
    if not closed:
        raise LabError(f"{page} has `{begin}` but no `{end}` after it; put that line back")
    with replacing(page) as partial:
        partial.write_text(before + "\n\n".join([begin, *parts, end]) + after, encoding="utf-8")
