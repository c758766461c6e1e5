"""Reads the rows of CSV, TSV, JSON, JSON Lines, Excel and Parquet files."""

import csv
import gzip
import itertools
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import msgspec

from spanguard.common.display import undefused
from spanguard.common.errors import UsageError
from spanguard.masking.masker import is_sensitive
from spanguard.model.markers import DATASET_FORMAT
from spanguard.offline.json_layouts import rows_in
from spanguard.offline.names import listed

_HEADER_KEYS = {"columns", "format", "dataset", "version", "published_at"}
_ADDRESS = re.compile(r"\b(?:by|author|owner|contact)\W{1,3}(?:\w+ ){0,2}\S+@\S+", re.IGNORECASE)
_NOTES_SHEET = re.compile(r"read.?me|about|cover|info|notes?", re.IGNORECASE)
_DELIMITERS = ",;\t|"
_LINES_SEARCHED = 50  # for the header
_ROWS_AT_ONCE = 1000
_LONGEST_CELL = 64 << 20
_LARGEST_JSON = 256 << 20
# These mark the files that we write, whose cells are defused.
_OWN_COLUMNS = {"guard", "generated_by", "caught_by", "policy_hash"}
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OTHER_SUFFIXES = (".numbers", ".arrow", ".feather", ".pkl", ".pdf", ".docx", ".yaml", ".yml", ".xml", ".html")
_PACKED_SUFFIXES = (".zip", ".bz2", ".xz", ".zst", ".tar", ".eval")


class BrokenRow(str):
    """Stands for a row that could not be read, and says why."""


class _Header(NamedTuple):
    """The row that names a table's columns."""

    cells: list[str]
    line: int = 0  # the number of its last line
    known: int = -1  # how many of its names give a field
    width: int = 0  # how many names it has


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_text(path: Path, encoding: str | None, newline: str | None = None) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        file: TextIO = opener(path, "rt", encoding=encoding or "utf-8-sig", newline=newline)
    except LookupError:
        raise UsageError(f"there is no text encoding '{encoding}'") from None
    return file


@contextmanager
def reading(path: Path, encoding: str | None) -> Iterator[None]:
    """Whatever goes wrong with the file becomes a UsageError that names it."""
    try:
        yield
    except ImportError:
        raise UsageError(f"{path}: to read {suffix_of(path)} files, run: pip install 'spanguard[tables]'") from None
    except UnicodeError:
        advice = "save it as UTF-8, or name its encoding with --encoding, such as cp1252 or utf-16"
        raise UsageError(f"{path}: not {encoding or 'UTF-8'} text; {advice}") from None
    except (OSError, EOFError, zlib.error, UsageError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_rows(path: Path, is_known: Callable[[str], bool], encoding: str | None) -> Iterator[Any]:
    """Dicts, and BrokenRow for rows that cannot be read. `is_known` tells the names that mark a table's header."""
    suffix = suffix_of(path)
    with reading(path, encoding):
        if suffix in _PACKED_SUFFIXES:
            raise UsageError("unpack it first; of packed files only .gz is read")
        if suffix in _OTHER_SUFFIXES:
            raise UsageError(f"{suffix} files are not read; save it as CSV (UTF-8) or JSON Lines")
        if suffix in (*SHEET_SUFFIXES, ".parquet"):
            yield from _parquet_rows(path) if suffix == ".parquet" else _sheet_rows(path, is_known)
        elif suffix in (".json", ".jsonl", ".ndjson"):
            with open_text(path, encoding) as file:
                yield from _json_rows(file, is_known)
        else:
            with open_text(path, encoding, newline="") as file:  # a table's cell keeps its line ends
                yield from _delimited_rows(file, is_known)


def _parquet_rows(path: Path) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            for batch in file.iter_batches(_ROWS_AT_ONCE):
                # Python's times have no nanoseconds, and no guard reads a time.
                kept = [field.name for field in batch.schema if not pyarrow.types.is_temporal(field.type)]
                yield from batch.select(kept).to_pylist(maps_as_pydicts="strict")
    except (pyarrow.ArrowException, ValueError, KeyError) as error:
        raise UsageError(f"not a Parquet file that can be read: {error}") from None


def _sheet_rows(path: Path, is_known: Callable[[str], bool]) -> Iterator[Any]:
    """The rows of every sheet, each under its own header."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                rows = [list(map(_cell_text, row)) for row in sheet.to_python()]
                header = _header(enumerate(rows[:_LINES_SEARCHED], 1), is_known)
                if header.known < 1 and len(book.sheet_names) > 1 and _NOTES_SHEET.fullmatch(name):
                    header = _Header([], line=len(rows) + 1)
                _check_title(f"the sheet {listed([name])}", map(" ".join, rows), header)
                filled = [cells for cells in rows[header.line :] if "".join(cells).strip() and cells != header.cells]
                names = header.cells
                if names and header.known < 1 and not filled:  # what would be a header is the only row
                    filled, names = [names], [""] * len(names)
                names = _column_names(names, is_known)
                yield from (dict(zip(names, cells, strict=True)) for cells in filled)
    except CalamineError as error:
        raise UsageError(f"not a workbook that can be read: {error}") from None


def _cell_text(cell: object) -> str:
    """A workbook keeps every number as a float."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _json_rows(file: TextIO, is_known: Callable[[str], bool]) -> Iterator[Any]:
    first = next((line for line in iter(lambda: file.readline(_LARGEST_JSON), "") if line.strip()), "")
    has_more = any(line.strip() for line in iter(file.readline, ""))
    file.seek(0)
    if first and has_more and isinstance(_json_line(first, 1), dict | list):
        return _after_header(_json_lines(file))
    text = file.read(_LARGEST_JSON + 1) if first else "[]"
    if len(text) > _LARGEST_JSON:
        raise UsageError(f"one JSON document of more than {_LARGEST_JSON >> 20} MiB; save it as JSON Lines")
    try:
        return iter(rows_in(json.loads(text), is_known))
    except (ValueError, RecursionError) as error:
        file.seek(0)
        if any(line.startswith("{") and isinstance(_json_line(line, 1), dict) for line in itertools.islice(file, 9)):
            file.seek(0)
            return _after_header(_json_lines(file))
        raise UsageError(f"not JSON or JSON Lines: {error}") from None


def _after_header(rows: Iterator[Any]) -> Iterator[Any]:
    """A published version of a dataset begins with a line that describes its columns."""
    first = next(rows, None)
    if not (isinstance(first, dict) and "columns" in first and first.keys() <= _HEADER_KEYS):
        yield first
    elif first.get("format", DATASET_FORMAT) != DATASET_FORMAT:
        raise UsageError(f"it has format {first['format']}, and this spanguard reads format {DATASET_FORMAT}")
    yield from rows


def _json_lines(file: TextIO) -> Iterator[Any]:
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(file, 1):
        try:
            yield decode(line)
        except (ValueError, RecursionError):
            if line.strip():
                yield _json_line(line, number)


def _json_line(line: str, number: int) -> Any:
    """Python writes NaN and halves of surrogate pairs, which a strict reader refuses."""
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        return BrokenRow(f"line {number} is not JSON: {getattr(error, 'msg', 'it is too deep or too long')}")


def _delimited_rows(file: TextIO, is_known: Callable[[str], bool]) -> Iterator[Any]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    start = list(itertools.islice(file, _LINES_SEARCHED))
    if any("\0" in line for line in start[:1]):
        raise UnicodeError
    headers = {delimiter: _header(_numbered(start, delimiter), is_known) for delimiter in _DELIMITERS}
    delimiter, header = max(headers.items(), key=lambda each: (each[1].known, each[1].width))
    _check_title("the file", start, header)
    names = _column_names(header.cells, is_known)
    lines = itertools.chain(start[header.line :], file)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    width, is_own = len(names), not _OWN_COLUMNS.isdisjoint(names)
    while True:
        line = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise UsageError(f"line {line}: a cell of more than {_LONGEST_CELL >> 20} MiB") from None
            if header.line + reader.line_num > line or "end of data" in str(error):
                # The quote has swallowed an unknown number of rows.
                raise UsageError(f'line {line}: a quote is not closed; write " in a cell as ""') from None
            yield BrokenRow(f'line {line} has text after a closing quote; write " in a cell as ""')
            continue
        if not any(map(str.strip, cells)) or cells == header.cells:
            continue
        if any(map(str.strip, cells[width:])):
            yield BrokenRow(
                f"line {line} has {len(cells)} cells and the header {width}; quote text that holds {delimiter!r}"
            )
        elif len(cells) == 1 < width:
            yield BrokenRow(f"line {line} has one cell and the header {width}")
        else:
            yield dict(zip(names, map(undefused, names, cells) if is_own else cells, strict=False))


def _check_title(table: str, lines: Iterable[str], header: _Header) -> None:
    """What stands above a header is taken for a title. One may name its author, but must not hide a finding."""
    for number, line in zip(range(1, header.line), lines, strict=False):
        if is_sensitive(_ADDRESS.sub("", line)):
            raise UsageError(f"line {number} of {table} is above the header and would go unread; move or remove it")


def _column_names(header: list[str], is_known: Callable[[str], bool]) -> list[str]:
    """Each differs from the others, so that no cell takes the place of another."""
    names: dict[str, None] = {}
    for at, name in enumerate(map(str.strip, header), 1):
        if name in names and is_known(name):
            raise UsageError(f"two columns are named '{name}'")
        names[f"{name or 'column'} {at}" if name in names or not name else name] = None
    return list(names)


def _numbered(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _header(rows: Iterable[tuple[int, list[str]]], is_known: Callable[[str], bool]) -> _Header:
    """The best of these rows, which have their line numbers."""
    best, widest = _Header([]), 0
    for line, cells in rows:
        filled = [cell for cell in cells if cell.strip()]
        known, width = sum(len(cell) < 200 and is_known(cell) for cell in filled), len(filled)
        # A row of data may hold a word such as "answer" too. It is no wider than the rows above it.
        may_follow_title = width > widest or known > 1 or known == width
        knows_more = known > best.known and (best.known < 1 or width > widest)
        is_first_after_title = best.known == 0 and widest == 1 < width
        if filled and may_follow_title and (knows_more or is_first_after_title):
            best = _Header(cells, line, known, width)
        widest = max(widest, width)
    return best
