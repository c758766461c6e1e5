"""A report before it has a format. Its texts are masked, but not yet escaped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from spanguard.common.display import visible

Tone = Literal["good", "bad", "warn", "grey", "accent"]


@dataclass
class Bar:
    """Counts side by side. Only the page draws it; the table beside it has the numbers."""

    parts: Sequence[tuple[str, int, Tone]]


@dataclass
class Curves:
    """A chart of shares by threshold."""

    title: str
    lines: Sequence[tuple[str, Tone, Sequence[tuple[float, float]]]]  # shares from 0 to 1
    mark: float | None


@dataclass
class Badge:
    """A word in colour."""

    text: str
    tone: Tone

    def __str__(self) -> str:
        return self.text


class Quote(str):
    """A user's text, which may be long."""


class Number(str):
    """A figure, set flush right."""


Cell = str | Badge | Bar


@dataclass
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    total: int | None = None  # for a list of examples: how many there are in all
    charts: Sequence[Curves] = ()

    def as_text(self, most_rows: int, longest: int) -> tuple[list[str], list[list[str | Badge]], str]:
        """The header, the rows with each cell on one line, and a line on those left out."""
        kept = [at for at, cell in enumerate(self.rows[0]) if not isinstance(cell, Bar)]
        rows = self.rows if self.total is None else self.rows[:most_rows]
        cells = [[_one_line(row[at], longest) for at in kept] for row in rows]
        return [self.header[at] for at in kept], cells, self.remainder(len(rows))

    def remainder(self, shown: int) -> str:
        more = (self.total or 0) - shown
        return f"And {more:,} more; a .csv or .jsonl report has every row." if more > 0 else ""


@dataclass
class Document:
    """A whole report but its list of all rows."""

    title: str
    headline: str
    bar: Bar
    facts: Mapping[str, str]
    tables: Sequence[Table]
    notes: Sequence[str]
    data: Mapping[str, Any]  # the same for programs

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.rows]


class ReportRow(Struct, gc=False):
    """One row or probe, for the formats that list all of them."""

    name: str
    group: str
    outcome: Literal["passed", "failure", "error"]
    message: str
    cells: Mapping[str, Any]
    nested: Mapping[str, Any] = {}  # takes the place of the cells in JSON


def count(value: int) -> Number:
    return Number(f"{value:,}")


def versions(policies: Mapping[str, str]) -> str:
    return ", ".join(f"{name} ({version})" for name, version in policies.items())


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _one_line(cell: Cell, longest: int) -> str | Badge:
    if isinstance(cell, Badge | Number):
        return cell
    return shortened(" ".join(visible(str(cell)).split()), longest if isinstance(cell, Quote) else 4 * longest)
