"""A report for the terminal, for a pull request and for a browser."""

import re
from collections.abc import Iterator, Sequence

from spanguard import __version__
from spanguard.common.display import percent, visible
from spanguard.offline.reports.document import Badge, Bar, Curves, Document, Number, Quote, shortened

_STYLES = {"good": "green", "bad": "red", "warn": "yellow", "grey": "dim", "accent": "blue"}
_BACKTICKS = re.compile("`+")
_HARMLESS = re.compile(r"(?:[\w ,;()%'=/+–-]|[.:](?![^\W\d]|/))*")
_PIPED_WIDTH = 160


def print_document(document: Document) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for name, value in document.facts.items():
        console.print(f"{name}: {visible(value)}", style="dim", soft_wrap=True)
    for table in document.tables:
        header, rows, remainder = table.as_text(most_rows=10, longest=40)
        columns = [
            Column(Text(name), justify="right" if isinstance(cell, Number) else "left", overflow="fold")
            for name, cell in zip(header, rows[0], strict=True)
        ]
        drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            drawn.add_row(*(Text(str(cell), _STYLES[cell.tone] if isinstance(cell, Badge) else "") for cell in row))
        console.print(f"\n{table.title}", style="bold")
        console.print(drawn)
        for line in filter(None, (table.caption, remainder)):
            console.print(line, style="dim", soft_wrap=True)
    console.print()
    for note in document.notes:
        console.print(visible(note), style="yellow", soft_wrap=True)
    console.print(document.headline, style="bold", soft_wrap=True)


def _inert(cell: object) -> str:
    """Anything that could be markup, a link or a mention goes into a code span, where it is only text."""
    text = " ".join(visible(str(cell)).split())
    if "_" not in text and _HARMLESS.fullmatch(text) and not (text and isinstance(cell, Quote)):
        return text
    fence = "`" * (1 + max(map(len, _BACKTICKS.findall(text)), default=0))
    # A table splits at a bar even there, and whether a backslash saves it depends on those before.
    return f"{fence} {text.replace('|', '¦')} {fence}"


def markdown(document: Document) -> Iterator[str]:
    yield f"## {document.title}\n\n**{document.headline}**\n\n"
    yield from (f"- {name}: {_inert(value)}\n" for name, value in document.facts.items())
    for table in document.tables:
        header, rows, remainder = table.as_text(most_rows=20, longest=100)
        rule = "|".join("---:" if isinstance(cell, Number) else "---" for cell in rows[0])
        yield f"\n### {table.title}\n\n| {' | '.join(header)} |\n|{rule}|\n"
        yield from (f"| {' | '.join(map(_inert, row))} |\n" for row in rows)
        yield from (f"\n{line}\n" for line in (table.caption, remainder) if line)
    yield from (f"\n> {_inert(note)}\n" for note in document.notes)


def _segments(bar: Bar) -> Iterator[tuple[float, float, str, int, str]]:
    """Start and width in percent. A few rows among a million still get a sliver."""
    parts = [part for part in bar.parts if part[1]]
    total = sum(count for _, count, _ in parts)
    widths = [max(count / total, 0.006) for _, count, _ in parts]
    for at, (name, count, tone) in enumerate(parts):
        yield 100 * sum(widths[:at]) / sum(widths), 100 * widths[at] / sum(widths), name, count, tone


def _axis(chart: Curves) -> tuple[float, float]:
    values = [x for _, _, points in chart.lines for x, _ in points]
    low, high = min(0.0, *values), max(values)
    return low, 1.0 if high <= 1 else high * 1.1


def _steps(points: Sequence[tuple[float, float]], low: float, high: float) -> str:
    """An SVG path in a box of 100 by 100."""
    placed = [(100 * (x - low) / (high - low), 100 - 100 * y) for x, y in points]
    return "".join(f"{'L' if at else 'M'}{x:.2f} {y:.2f}" for at, (x, y) in enumerate([placed[0], *placed]))


def html(document: Document) -> Iterator[str]:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("spanguard.offline.reports", ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(visible=visible, percent=percent, shortened=shortened)
    pages.globals.update(segments=_segments, axis=_axis, steps=_steps, kind=lambda cell: type(cell).__name__.lower())
    return pages.get_template("page.html").generate(report=document, version=__version__)
