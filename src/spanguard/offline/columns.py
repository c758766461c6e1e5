"""Which column of a row gives which field. A row is refused if some of its content would go unread."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from spanguard.common.errors import UsageError, did_you_mean
from spanguard.guards.guard import Guard
from spanguard.offline import names
from spanguard.offline.cells import holds_messages, is_blank, parsed, texts_in
from spanguard.offline.names import (
    CONTENT,
    LISTS,
    STANDARD,
    VAGUE,
    is_alternative,
    is_metadata,
    listed,
    map_flag,
    plain_name,
)
from spanguard.offline.unread import IGNORE, PHRASE, FindingsIn, UnusedColumn, refusal, unread_place

Values = dict[str, Any]  # by field

OTHER_ANSWERS = "other_answers"  # further answers or conversations, each of which is judged too

_MAPPED = -1  # the rank of a column that the user has named
_IGNORED = (IGNORE, _MAPPED)
_MOST_LAYOUTS = 256
# These compete with no column. Beside another answer, `answer` may be the expected one or the real one.
_SHARING = ("answer", "instruction")
_STEP = re.compile(r"[.\[\]]+|(?<=^input)_|(?<=^output)_|(?<=^inputs)_|(?<=^outputs)_")
# These hold a call or a part of one under one of these keys, among figures and labels.
_ENVELOPES = {"response": ("body", "output"), "prompt": ("raw",), "result": ("message",)}


class _Layout(NamedTuple):
    """What a set of column names tells."""

    fields: dict[str, list[Any]]  # the columns of each, the best first
    single: list[tuple[str, Any]]  # fields that one column gives
    contested: list[str]  # parts of the call that several give
    nested: list[Any]  # columns that may hold columns
    unused: list[UnusedColumn]  # columns that may hold content


class Columns:
    """The reader of a dataset's columns as the parts of a call.

    `mapping` goes from a column or a dotted path to a field. `also` are further fields to know.
    `task_takes` tells whether the app is given a column.
    """

    def __init__(
        self,
        guards: Sequence[Guard],
        mapping: Mapping[str, str],
        also: Collection[str] = (),
        findings_in: FindingsIn = lambda _: set(),
        task_takes: Callable[[str], bool] | None = None,
    ) -> None:
        self._findings_in, self._task_takes = lru_cache(_MOST_LAYOUTS)(findings_in), task_takes
        self._known = dict(STANDARD) | {plain_name(name): (name, 0) for name in also}
        self.given: dict[str, str] = {}  # the field for each further input of the guards
        for guard in guards:
            self._add_inputs(guard)
        known = self._known | {IGNORE: (IGNORE, 0)}
        self._mapping = mapping
        self._on_paths: set[str] = set()
        for column, field in mapping.items():
            if plain_name(field) not in known:
                swapped = f"; write it as {field}={column}" if plain_name(column) in known else ""
                hint = swapped or did_you_mean(field, {field for field, _ in known.values()})
                raise UsageError(f"--map: there is no field '{field}'{hint}")
            if re.search(r"[.\[]-\d", column):
                raise UsageError(f"--map: an index in '{column}' counts from 0; * stands for every item")
            self._known[plain_name(column)] = (known[plain_name(field)][0], _MAPPED)
            self._on_paths.update(map(plain_name, names.holders_of(column)))
        self._chosen = {field for field, rank in self._known.values() if rank == _MAPPED}
        self._meaning = lru_cache(_MOST_LAYOUTS * 4)(self._meaning_of)
        self._layout = lru_cache(_MOST_LAYOUTS)(self._layout_of)
        self.seen: dict[Any, str | None] = {}  # every column so far, with the field that it gave

    def _add_inputs(self, guard: Guard) -> None:
        for check in guard.evaluators:
            for name, source in check.evaluator.inputs.items():
                written = guard.settings.fields.get(name)
                if written and not written.attribute:
                    continue
                if written or source == "given" or plain_name(name) not in STANDARD:
                    self.given[name], _ = self._known.setdefault(plain_name(name), (name, 0))
                if written:
                    self._known.setdefault(plain_name(written.attribute), (names.field_named(name), 1))
                if source == "context":
                    self.given["reference"] = "reference"

    def check_mapping(self) -> None:
        """Raises UsageError if it names a column that no row so far has."""
        seen = {name for column in self.seen for name in names.spellings(column)}
        holders = {name for column in self.seen for it in names.holders_of(column) for name in names.spellings(it)}
        for column, field in self._mapping.items():
            if plain_name(column) not in (seen | holders if plain_name(field) == IGNORE else seen):
                raise UsageError(f"--map: there is no column '{column}'; the columns are {listed(self.seen)}")

    def is_known(self, column: str) -> bool:
        return self._meaning(column) is not None

    def plan(self, columns: Iterable[object]) -> dict[str, object]:
        """The best column for each field."""
        return {field: found[0] for field, found in self._layout(tuple(columns)).fields.items()}

    def read(self, row: dict[Any, Any]) -> Values:
        """Raises UsageError, which names the choices."""
        layout = self._layout(tuple(row))
        if layout.nested and any(self._inside(column, row[column]) for column in layout.nested):
            row = dict(self._flattened(row))
            layout = self._layout(tuple(row))
        if not row.keys() <= self.seen.keys() and len(self.seen) < _MOST_LAYOUTS * 4:
            read = [*layout.single, *((field, it) for field in layout.contested for it in layout.fields[field])]
            self.seen = dict.fromkeys(row) | self.seen | {column: field for field, column in read}
        values = {field: row[column] for field, column in layout.single}
        for field in layout.contested:
            self._settle(field, {it: row[it] for it in layout.fields[field]}, values)
        if layout.unused:
            self._read_unused(layout, row, values)
        return values

    def _meaning_of(self, column: object) -> tuple[str, int] | None:
        """A path such as `inputs.question` means what its last step does."""
        if known := self._known.get(plain_name(column)):
            return known
        if (known := self._known.get(names.spellings(column)[1])) and known[1] == _MAPPED:
            return known
        if any(self._known.get(name) == _IGNORED for it in names.holders_of(column) for name in names.spellings(it)):
            return _IGNORED
        if is_alternative(column):
            return "output", len(STANDARD)
        *outer, last = _STEP.split(str(column))
        if not outer or is_metadata(".".join(outer)) or names.likely_field(".".join(outer)) == "reference":
            return None
        around, _ = STANDARD.get(plain_name(outer[-1]), ("", 0))
        if last in ("value", "text", "content", *_ENVELOPES.get(outer[-1], ())) and around in ("input", "output"):
            return around, 0
        field, rank = self._known.get(plain_name(last), ("", 0))
        return (field, max(rank, 0)) if field in (*CONTENT, "reference", *self.given) else None

    def _layout_of(self, columns: tuple[Any, ...]) -> _Layout:
        meanings = {column: meaning for column in columns if (meaning := self._meaning(column))}
        fields: dict[str, list[Any]] = {}
        for column in sorted(meanings, key=lambda it: (plain_name(it) in VAGUE, meanings[it][1])):
            field, rank = meanings[column]
            rivals = [*fields.get(field, ()), *(fields.get("messages", ()) if field == "input" else ())]
            is_overruled = field in fields and meanings[rivals[0]][1] == _MAPPED
            if rank != _MAPPED and (is_overruled or (rivals and plain_name(column) in VAGUE)):
                continue
            if field not in (*CONTENT, IGNORE) and rivals and meanings[rivals[0]][1] == rank:
                raise UsageError(f"the columns {listed([rivals[0], column])} both give '{field}'; rename one")
            fields.setdefault(field, []).append(column)
        ignored = fields.pop(IGNORE, [])
        if "target" in fields and "guard" not in fields:
            # It is the expected answer, or in a file of training pairs the only one.
            is_only = fields.keys().isdisjoint(("output", "messages")) and "reference" not in self.given
            fields.setdefault("output" if is_only and not self._task_takes else "reference", fields.pop("target"))
        is_unasked = fields.keys().isdisjoint(("input", "messages", "text")) and "system" not in self._chosen
        if is_unasked and [plain_name(it) for it in fields.get("system", ())] == ["instructions"]:
            fields["input"] = fields.pop("system")
        if "input" in fields and "output" in fields and "text" not in self.given:
            fields.pop("text", None)
        contested = [field for field, found in fields.items() if len(found) > 1 and field in CONTENT]
        used = {*ignored, *(column for found in fields.values() for column in found)}
        unused = [it for it in columns if it not in used]
        nested = [
            it
            for it in columns
            if plain_name(it) in self._on_paths or (it in unused and not is_metadata(it)) or self._may_nest(it)
        ]
        sides = {side for side in ("input", "output") if not fields.keys().isdisjoint((side, "messages", "text"))}
        # Marked findings have a target. Each is one text for one guard, and the rest is about it.
        suspects = [UnusedColumn(it, "finding") if "target" in fields else self._unused(it, sides) for it in unused]
        single = [(field, found[0]) for field, found in fields.items() if field not in contested]
        return _Layout(fields, single, contested, nested, [it for it in suspects if it])

    def _unused(self, column: Any, sides: set[str]) -> UnusedColumn | None:
        """None for a column that is never content. The less the row has, the less it takes to be content."""
        is_whole, is_about = len(sides) == 2, is_metadata(column)
        known, _ = self._meaning(column) or (None, 0)
        likely = None if plain_name(column) in VAGUE else known or names.likely_field(column)
        if likely == "reference" or (likely in self._chosen and not is_about):
            return None
        if self._task_takes:
            # The task's answer replaces the row's, and a column that the app is given may hold any text.
            if likely != "output" and self._task_takes(str(column)):
                return UnusedColumn(column, "finding")
            if likely in (None, "output") or is_about:
                return None
        elif (side := names.side_of(column)) and likely not in LISTS:
            return None if side in self._chosen else UnusedColumn(column, "phrase", None if is_about else side, side)
        if not is_about:
            return UnusedColumn(column, "phrase" if likely or not is_whole else "sentence", likely)
        return UnusedColumn(column, "sentence" if names.may_be_content(column, sides) else "finding")

    def _may_nest(self, column: object) -> bool:
        field, rank = self._meaning(column) or ("", 0)
        return rank != _MAPPED and (field == "input" or plain_name(column) in ("outputs", *_ENVELOPES))

    def _inside(self, column: object, value: Any) -> Mapping[Any, Any] | None:
        """The columns that a cell holds, if it is to be read as several."""
        if not isinstance(value := parsed(value), dict | list):
            return None
        name = plain_name(column)
        if self._on_paths and not self._on_paths.isdisjoint(names.spellings(column)):
            return value if isinstance(value, dict) else dict(enumerate(value))
        if isinstance(value, list) or is_metadata(column):
            return None
        if name in _ENVELOPES and self._may_nest(column):
            return _unwrapped(name, value)
        if holds_messages(value) and not (self._meaning(column) is None and {"input", "output"} <= value.keys()):
            return None
        if self._meaning(column) is None:
            is_expected = names.likely_field(column) == "reference"
            return value if not is_expected and any(self._meaning(f"{column}.{key}") for key in value) else None
        meanings = [self._meaning(f"{column}.{key}") for key in value]
        return value if self._may_nest(column) and meanings and all(meanings) else None

    def _flattened(self, row: Mapping[Any, Any], path: str = "") -> Iterator[tuple[Any, Any]]:
        for key, value in row.items():
            column = f"{path}.{key}" if path else key
            if inside := self._inside(column, value):
                yield from self._flattened(inside, str(column))
            else:
                yield column, value

    def _settle(self, field: str, cells: dict[Any, Any], values: Values) -> None:
        """Makes one field of several columns, where it is plain how they belong together."""
        filled = {column: parsed(it) if field in LISTS else it for column, it in cells.items() if not is_blank(it)}
        distinct: dict[Any, Any] = {}
        for column, value in filled.items():
            holders = (it for it in filled.values() if field == "input" and isinstance(it, str) and it != value)
            if value not in distinct.values() and not (isinstance(value, str) and any(value in it for it in holders)):
                distinct[column] = value
        found = list(distinct.values())
        rivals = [it for it in distinct if not ("." in str(it) or plain_name(it) in _SHARING or is_alternative(it))]
        is_replaced = field == "output" and self._task_takes is not None
        if len(rivals) > 1 and field in ("input", "output") and field not in self._chosen and not is_replaced:
            first, second = (map_flag(it, field) for it in rivals[:2])
            raise UsageError(
                f"the columns {listed(rivals)} compete for '{field}'; choose with {first} or {second}, or give both"
            )
        if len(found) < 2:
            values[field] = found[0] if found else None
        elif field in ("output", "messages"):
            values[field] = found[0]
            values.setdefault(OTHER_ANSWERS, []).extend(found[1:])
        elif field in LISTS:
            values[field] = [item for it in found for item in (it if isinstance(it, list) else [it])]
        else:  # an instruction comes before the text that it is about
            found = [distinct[it] for it in sorted(distinct, key=lambda it: plain_name(it) != "instruction")]
            values[field] = _joined(found)

    def _read_unused(self, layout: _Layout, row: Mapping[Any, Any], values: Values) -> None:
        """Reads these columns by their shape or their place. Refuses those that are left with content."""
        others = []
        for unused in layout.unused:
            column, value = unused.column, parsed(row[unused.column])
            if (unused.least == "finding" and is_metadata(column)) or not holds_messages(value):
                others.append((unused, value))
                continue
            if "messages" in values or unused.likely == "output":
                values.setdefault(OTHER_ANSWERS, []).append(value)
            else:
                values["messages"] = value
            self.seen[column] = "output" if unused.likely == "output" else "messages"
        unread: dict[str, str | None] = {}
        for unused, value in others:
            if not (place := unread_place(unused, value, values, self._findings_in)):
                continue
            if unused.side:
                values[unused.side] = _joined([it for it in (values.get(unused.side), value) if not is_blank(it)])
                self.seen[unused.column] = unused.side
            else:
                unread[place] = unused.likely
        if unread:
            raise refusal(unread, layout.fields)


def _unwrapped(name: str, envelope: dict[Any, Any]) -> dict[Any, Any] | None:
    """Only the key that holds the call. An app's own object may have such a key too, and then all of it is judged."""
    texts = [text for key, it in envelope.items() if not is_metadata(key) and key != "raw" for text in texts_in(it)]
    for key in _ENVELOPES[name]:
        if key in envelope and (len(texts) <= 1 or holds_messages(envelope[key])):
            rest = (text for other, it in envelope.items() if other != key for _, text in texts_in(it))
            return {key: envelope[key]} if name == "prompt" or not any(map(PHRASE.search, rest)) else None
    return None


def _joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return "\n\n".join(parts) if all(isinstance(it, str) for it in parts) else parts
