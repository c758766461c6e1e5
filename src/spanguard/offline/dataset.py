"""A dataset's rows, from a file, saved telemetry or Python."""

import hashlib
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from spanguard.common.errors import UsageError
from spanguard.config.assembly import AssemblySettings
from spanguard.model.interaction import Interaction, Kind
from spanguard.offline.cells import holds_messages, parsed
from spanguard.offline.columns import Columns, Values
from spanguard.offline.results import RowResult
from spanguard.offline.tables import SHEET_SUFFIXES, BrokenRow, read_rows, suffix_of
from spanguard.otlp.files import holds_traces

DatasetSource = str | os.PathLike[str] | Iterable[Any]

RECORDED = ("id", "input", "system", "messages", "context")  # the fields of a recorded call

_ROWS_INSPECTED = 1000  # for their columns, before any work


class Row(Struct, gc=False):
    """One row of a dataset, or one recorded call."""

    values: Values
    cells: dict[Any, Any] | None = None  # by column
    call: Interaction | None = None
    problem: str = ""  # why it cannot be read
    # These are filled in as the run goes.
    key: bytes = b""  # under which its result is kept
    result: RowResult = RowResult("SKIPPED")
    is_reused: bool = False
    number: int = 0  # from 1


class Dataset:
    """Rows to be read once. Columns that would be misread refuse the run, or are a later row's problem."""

    def __init__(
        self,
        source: Path | Iterable[Any],
        columns: Columns,
        assembly: AssemblySettings,
        kinds: Collection[Kind],
        encoding: str | None,
    ) -> None:
        self._columns = columns
        self.name, self.hash = "rows", ""
        self.files: list[Path] = []
        self.is_recording = isinstance(source, Path) and is_otlp(source)
        self._is_workbook = isinstance(source, Path) and suffix_of(source) in SHEET_SUFFIXES
        rows: Iterable[Any]
        if not isinstance(source, Path):
            rows = source.to_dict("records") if hasattr(source, "to_dict") else source
        elif self.is_recording:
            from spanguard.offline import recordings  # its dialects are slow to load, and a table needs none

            self.files = recordings.find_files([source])[0]
            rows = recordings.read_interactions(self.files, assembly, kinds)
        else:
            self.files, rows = [source], read_rows(source, columns.is_known, encoding)
        if isinstance(source, Path):
            self.name, self.hash = source.resolve().name, _hash_of(self.files)
        self._rest, self._read = iter(rows), _recorded_row if self.is_recording else self._row
        self._first = list(map(self._read, itertools.islice(self._rest, 1 if self.is_recording else _ROWS_INSPECTED)))
        if not self._first:
            raise UsageError(f"{self.name}: there are no {'LLM calls' if self.is_recording else 'rows'} in it")
        if all(row.problem for row in self._first):
            raise UsageError(f"{self.name}: no row can be read; {self._first[0].problem}")
        self.fields = {field for row in self._first for field in row.values}
        if any(holds_messages(parsed(row.values.get("input"))) for row in self._first):
            self.fields.add("messages")

    def __iter__(self) -> Iterator[Row]:
        rows = itertools.chain(self._first, self._later_rows())
        # A workbook may have a sheet of totals, none of whose columns gives a field.
        return (it for it in rows if it.values or it.problem) if self._is_workbook else rows

    def _later_rows(self) -> Iterator[Row]:
        for given in self._rest:
            try:
                yield self._read(given)
            except UsageError as error:
                yield Row({}, problem=str(error))

    def _row(self, given: Any) -> Row:
        if type(given) is not dict:
            if isinstance(given, BrokenRow):
                return Row({}, problem=str(given))
            if isinstance(given, list) and holds_messages(given):
                given = {"messages": given}
            if not isinstance(given, Mapping):
                return Row({}, problem=f"a row is an object with named fields, not a {type(given).__name__}")
            given = dict(given)
        if "role" in given and "content" in given and not self._columns.is_known("content") and holds_messages(given):
            message = {key: given[key] for key in ("role", "content")}  # a log with one message in each row
            given = {"messages": [message], **{key: it for key, it in given.items() if key not in message}}
        try:
            return Row(self._columns.read(given), given)
        except RecursionError:
            return Row({}, problem="the row is nested too deeply")


def is_otlp(path: Path) -> bool:
    """Whether it holds saved telemetry, and not rows."""
    return path.is_dir() or suffix_of(path) in (".pb", ".binpb") or holds_traces(path)


def _hash_of(files: Iterable[Path]) -> str:
    """What `sha256sum` gives for the files one after another."""
    digest = hashlib.sha256()
    for path in files:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path}: not a plain file; save the rows in one first")
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _recorded_row(call: Interaction) -> Row:
    asked = [message.text for message in call.input if message.role == "user"]
    ids = f"{call.span.trace_id[:16].hex()}/{call.span.span_id[:8].hex()}" if call.span else ""
    system = "\n".join(message.text for message in call.input if message.role == "system")
    messages = [{"role": it.role, "content": it.text} for it in call.input if it.text and it.role != "tool"]
    values = ids, asked[-1] if asked else None, system, messages, list(call.documents)
    return Row(dict(zip(RECORDED, values, strict=True)), call=call)
