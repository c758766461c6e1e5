"""Values that only the heading of their column gives away, in CSV, TSV and Markdown tables and in SQL inserts."""

from collections.abc import Iterator

from spanguard.detectors.patterns import Pattern, Span
from spanguard.detectors.rules import Rule, Validator

_DELIMITERS = (b"|", b"\t", b";", b",")
_LONGEST_HEADING = 32
_PADDING = b" \r\n\"'"
_LONGEST_EXTRA = 8  # an extension, or the brackets that end a JSON string
_NO_HEADER = Pattern(r"\d\d\d|[=({]\S*,|,\s*\z|\$\w|;\s*(?:#|//|\z)")  # as in a row of data or a list of arguments

_INSERT = Pattern(r"(?i)\b(?:insert|replace|upsert)(?: \w+){0,2}\s+into\s+[^\s(]+\s*\(([^()]+)\)\s*values\s*\(")
_SQL_VALUE = Pattern(r"(?:'(?:[^']|'')*'|\"[^\"]*\"|\((?:[^()']|'[^']*')*\)|[^,()'\"])*")
_NEXT_ROW = Pattern(r"\A\)\s*,\s*\(")


class ColumnRule(Rule):
    """A rule whose candidates fill the cells under a `heading`."""

    def __init__(self, type: str, pattern: str, check: Validator, *, screen: str, cue: str = "", heading: str) -> None:
        super().__init__(type, pattern, check, screen=screen, cue=cue)
        self._heading = Pattern(heading)

    def candidates(self, text: bytes) -> Iterator[Span]:
        for start, end in (*self._table_cells(text), *self._inserted_cells(text)):
            place = self.pattern.search(text, start, end)
            if place and len(text[start:end].strip(_PADDING)) - (place[1] - place[0]) <= _LONGEST_EXTRA:
                yield place

    def _columns(self, headings: list[bytes]) -> set[int]:
        return {
            index
            for index, heading in enumerate(headings)
            if len(heading.strip()) <= _LONGEST_HEADING and self._heading.occurs_in(heading)
        }

    def _table_cells(self, text: bytes) -> Iterator[Span]:
        position, last_break = 0, text.rfind(b"\n")
        while position < last_break and (named := self._heading.search(text, position)):
            line_end = text.find(b"\n", named[0] + 1)
            if line_end < 0:
                break
            header = text[text.rfind(b"\n", 0, named[0] + 1) + 1 : line_end]
            # In JSON, a table begins where its string does.
            header = header.rpartition(b'": "')[2].rpartition(b'":"')[2]
            position = line_end + 1
            delimiter = max(_DELIMITERS, key=header.count)
            headings = header.split(delimiter)
            columns = self._columns(headings) if len(headings) > 1 and not _NO_HEADER.occurs_in(header) else ()
            while columns and position < len(text):
                line_end = text.find(b"\n", position)
                cells = text[position : len(text) if line_end < 0 else line_end].split(delimiter)
                if not len(headings) <= len(cells) <= len(headings) + 2:
                    break
                for index, cell in enumerate(cells):
                    if index in columns:
                        yield position, position + len(cell)
                    position += len(cell) + 1

    def _inserted_cells(self, text: bytes) -> Iterator[Span]:
        position = 0
        while b")" in text and (names := _INSERT.search(text, position)):
            columns, index = self._columns(text[names[0] : names[1]].split(b",")), 0
            position = text.index(b"(", names[1]) + 1
            while columns and (value := _SQL_VALUE.search(text, position)):
                if index in columns:
                    yield value
                position = value[1]
                if text.startswith(b",", position):
                    position, index = position + 1, index + 1
                elif row := _NEXT_ROW.search(text[position : position + 64]):
                    position, index = position + row[1], 0
                else:
                    break
