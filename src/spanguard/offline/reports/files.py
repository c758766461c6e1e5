"""Report files: their formats, and how they are written."""

import json
import os
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from html import escape
from pathlib import Path

import msgspec

from spanguard.common.display import BYTE_ORDER_MARK, csv_line, csv_row, visible
from spanguard.common.errors import UsageError
from spanguard.common.text import well_formed
from spanguard.offline.reports import formats
from spanguard.offline.reports.document import Document, ReportRow

FORMAT_VERSION = 1
ROW_SUFFIXES = (".csv", ".jsonl", ".xml")  # of the formats that list every row

Paths = Iterable[str | os.PathLike[str]]


def csv_text(rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    for number, cells in enumerate(rows):
        if number == 0:
            yield BYTE_ORDER_MARK + csv_line(cells)
        yield csv_row(cells)


def json_lines(rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    return (f"{msgspec.json.encode({'format': FORMAT_VERSION, **cells}).decode()}\n" for cells in rows)


def _junit(document: Document, rows: Iterable[ReportRow]) -> Iterator[str]:
    counts = Counter(row.outcome for row in rows)
    totals = f'name={_quoted(document.title)} tests="{counts.total()}"'
    totals += f' failures="{counts["failure"]}" errors="{counts["error"]}"'
    facts = "".join(f"<property name={_quoted(it)} value={_quoted(of)}/>" for it, of in document.facts.items())
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n<testsuite {totals}>\n'
    yield f"<properties>{facts}</properties>\n"
    for row in rows:
        inner = ""
        if row.outcome != "passed":
            texts = "\n".join(f"{side}: {row.cells[side]}" for side in ("input", "output"))
            inner = f"<{row.outcome} message={_quoted(row.message)}>{escape(visible(texts))}</{row.outcome}>"
        yield f"<testcase classname={_quoted(row.group)} name={_quoted(row.name)}>{inner}</testcase>\n"
    yield "</testsuite>\n</testsuites>\n"


def _quoted(text: str) -> str:
    return f'"{escape(visible(well_formed(text)))}"'


# Each gives a file's text in pieces. The rows may be read more than once.
FORMATS: Mapping[str, Callable[[Document, Iterable[ReportRow]], Iterable[str]]] = {
    ".csv": lambda _, rows: csv_text(row.cells for row in rows),
    ".jsonl": lambda _, rows: json_lines(row.nested or row.cells for row in rows),
    ".xml": _junit,
    ".md": lambda document, _: formats.markdown(document),
    ".html": lambda document, _: formats.html(document),
    ".json": lambda document, _: [json.dumps({"format": FORMAT_VERSION, **document.data}, indent=2), "\n"],
}


def writable(paths: Paths, inputs: Iterable[Path], start: Path, suffixes: Collection[str] = FORMATS) -> list[Path]:
    """The files to write, named from `start`. A wrong name is refused before any work, as is one of the `inputs`."""
    read = {path.resolve() for path in inputs}
    named = list(dict.fromkeys(start / path for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)))
    for path in named:
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise UsageError(f"{path}: name a file that ends in one of {', '.join(suffixes)}")
        if path.resolve() in read:
            raise UsageError(f"{path}: this file is being read; write to another")
        path.parent.mkdir(parents=True, exist_ok=True)
        _draft_of(path).touch()
        _draft_of(path).unlink()
    return named


def write_reports(paths: Iterable[Path], document: Document, rows: Iterable[ReportRow]) -> None:
    for path in paths:
        write_file(path, FORMATS[path.suffix.lower()](document, rows))


def write_file(path: Path, text: Iterable[str]) -> None:
    """The file appears whole, or not at all."""
    draft = _draft_of(path)
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            file.writelines(text)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.part")


class SpooledRows:
    """Rows that wait for their reports in a temporary file, as they may not fit in memory."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def extend(self, rows: Iterable[ReportRow]) -> None:
        pickle.dump(list(rows), self._file)

    def __iter__(self) -> Iterator[ReportRow]:
        self._file.seek(0)
        while self._file.peek(1):
            yield from pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
