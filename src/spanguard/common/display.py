"""Text and numbers as pages, reports and spreadsheets show them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping

NOTHING = "–"
BYTE_ORDER_MARK = "\ufeff"  # without it, Excel guesses another encoding
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\ufffe\uffff\U000e0000-\U000e007f]"
)
# A spreadsheet would show these numbers otherwise, or round them.
_ALTERED_NUMBER = re.compile(r"0\d+|\d{12,}|\d*\.\d*(?<=\d)|[\d.]+[eE][+-]?\d+")
_ID_COLUMNS = frozenset({
    "id", "version", "prompt_version", "fingerprint", "trace_id", "span_id", "conversation", "user", "repeat",
    "dataset_hash", "policy_hash",
})  # fmt: skip


def percent(share: float | None) -> str:
    """Never rounds something to nothing, or nearly all to all."""
    if share is None:
        return NOTHING
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{min(share * 100, 100 if share == 1 else 99.9):.1f}".removesuffix(".0") + "%"


def counted(count: int, noun: str) -> str:
    """Such as "1 call" or "1,200 calls"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def visible(text: str) -> str:
    """Characters that reorder or hide text are part of some attacks, so they are shown by number."""
    return _INVISIBLE.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def csv_line(cells: Iterable[object]) -> str:
    """One row of a CSV file. A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return _quoted([f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells])


def csv_row(cells: Mapping[str, object]) -> str:
    """Like `csv_line`, but ids are kept as text too, and `undefused` gives each cell back as it was."""
    return _quoted([f"'{cell}" if _needs_apostrophe(column, cell) else cell for column, cell in cells.items()])


def undefused(column: str, cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(column, cell) else cell


def _needs_apostrophe(column: str, cell: object) -> bool:
    """A text's own apostrophes do not spare it ours, or a reader could not tell them apart."""
    if column in _ID_COLUMNS and _ALTERED_NUMBER.fullmatch(str(cell).lstrip("'")):
        return True
    return isinstance(cell, str) and _FORMULA.match(cell.lstrip("'")) is not None


def _quoted(cells: Iterable[object]) -> str:
    """Every cell is quoted, since some spreadsheets also split at a semicolon or a tab."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()
