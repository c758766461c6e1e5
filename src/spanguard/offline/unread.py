"""Whether a column that gives no field holds content, which a row must not pass without."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from spanguard.common.errors import UsageError
from spanguard.masking.masker import is_sensitive
from spanguard.offline.cells import CellError, is_blank, parsed, read_messages, texts_in
from spanguard.offline.names import CONTENT, is_metadata, listed, map_flag

FindingsIn = Callable[[str], set[str]]  # from a text to what the guards would find in it

IGNORE = "ignore"  # the field to which a user maps a column that is not to be read

PHRASE = re.compile(r"\w\W? +\w|\w@\w|\w[.?!]$|[^\x00-\x7f]{2}")
_SENTENCE = re.compile(r"\w \w{1,40}[.?!](?:\s|$)|\A(?:\s*+\S++){10}|[\u0e00-\u0eff\u3040-\u9fff]{8}")
_FIGURE = re.compile(r"-?\d{0,6}(?:[.,]\d+)?")
_MOST_NAMED = 8
_USUAL_FIELDS = ["input", "output", "context"]


class UnusedColumn(NamedTuple):
    """A column that gives no field."""

    column: Any
    # The least that makes a text in it content. Notes may hold sentences, but none that a guard would fail.
    least: Literal["phrase", "sentence", "finding"]
    likely: str | None = None  # the field that its name suggests
    side: str | None = None  # the input or the output, if it is a part of one


def unread_place(unused: UnusedColumn, value: Any, values: Mapping[str, Any], findings_in: FindingsIn) -> str | None:
    """The column, or the path into it, that holds content which none of the row's `values` do."""
    for path, text in texts_in(value):
        if unused.least == "finding" or (path and is_metadata(path)):
            found = findings_in(text) if " " in text.strip() else None
            # A grader's reason may quote what the guards will find in the row.
            is_unread = bool(found and found.difference(*map(findings_in, _texts_read(values))))
        else:
            is_unread = _is_content(unused, text, values) and not _is_read(text, values)
        if is_unread:
            # A path to one item of a list would leave the other items unread.
            return str(unused.column) + re.split(r"\.\d+(?:\.|$)", path)[0]
    return None


def _is_content(unused: UnusedColumn, text: str, values: Mapping[str, Any]) -> bool:
    if _FIGURE.fullmatch(text):
        return False
    is_lacking = unused.likely in ("input", "output") and values.keys().isdisjoint((unused.likely, "messages", "text"))
    is_suspect = unused.least == "phrase" and (unused.likely is not None or "messages" not in values)
    if is_lacking or (PHRASE if is_suspect else _SENTENCE).search(text):
        return True
    # A bare address beside a whole call is the customer's, and no part of what was said.
    return is_sensitive(text) and (is_suspect or " " in text.strip() or not _is_answered(values))


def refusal(places: Mapping[str, str | None], read: Mapping[str, Sequence[Any]]) -> UsageError:
    """`places` have their likely fields, and `read` has each field's columns. The advice leaves neither unread."""

    def kept(*fields: str) -> list[str]:
        """A mapped column would take their place."""
        return [map_flag(column, field) for field in fields for column in read.get(field, ())]

    named = {place: it if it in CONTENT else None for place, it in list(places.items())[:_MOST_NAMED]}
    if len(named) == 1:
        [(place, likely)] = named.items()
        fields = [likely] if likely else _USUAL_FIELDS
        problem = f"the column {listed(places)} looks like content, and no guard would read it"
        flags = " or ".join(" ".join([map_flag(place, field), *kept(field)]) for field in fields)
        advice = f"read it with {flags}, or leave it out with {map_flag(place, IGNORE)}"
    else:
        problem = f"the columns {listed(places)} look like content, and no guard would read them"
        fields = list(dict.fromkeys(field for it in named.values() for field in ([it] if it else _USUAL_FIELDS)))
        flags = " ".join([*(map_flag(place, it or "FIELD") for place, it in named.items()), *kept(*fields)])
        advice = f"give each a field, such as input, output or context, or {IGNORE}: {flags}"
    if any(_SENTENCE.search(place) or is_sensitive(place) for place in named):
        return UsageError(f"{problem}. If the file has no header, add one, such as 'input,output'; else {advice}")
    return UsageError(f"{problem}; {advice}")


def _is_answered(values: Mapping[str, Any]) -> bool:
    if "messages" not in values:
        return "output" in values or "text" in values
    try:
        messages = read_messages(values["messages"], "user", is_conversation=True).messages
    except CellError:
        return True  # the row is an error already
    return not is_blank(values.get("output")) or any(message.role == "assistant" for message in messages)


def _texts_read(values: Mapping[str, Any]) -> list[str]:
    return [text for field in CONTENT for _, text in texts_in(parsed(values.get(field))) if text]


def _is_read(text: str, values: Mapping[str, Any]) -> bool:
    """A column may repeat a part of the prompt, or show all the parts in a template."""
    read = _texts_read(values)
    pieces = [piece for it in read for piece in it.split("\n\n")]
    if len(read) > 1 and all(piece in text for piece in pieces):
        for piece in sorted(pieces, key=len, reverse=True):
            text = text.replace(piece, " ")
        return not is_sensitive(text)
    return any(text in it for it in read)
