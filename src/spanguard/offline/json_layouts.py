"""Where a JSON document keeps its rows."""

from collections.abc import Callable
from typing import Any

from spanguard.common.errors import UsageError
from spanguard.offline.cells import holds_messages
from spanguard.offline.names import field_named, is_metadata

_BESIDE_ROWS = ("prompts", "table", "vars", "reductions", "features")  # in files of promptfoo, Inspect and Hugging Face


def rows_in(document: Any, is_known: Callable[[str], bool]) -> list[Any]:
    """The rows of a list, or of an object that holds columns, wraps lists of rows, or is one row."""
    if isinstance(document, list):
        is_conversation = all(isinstance(it, dict) and ("role" in it or "from" in it) for it in document)
        return [{"messages": document}] if is_conversation and holds_messages(document) else document
    if not isinstance(document, dict):
        return [document]
    return _frame_rows(document, is_known) or _wrapped_rows(document, is_known) or [document]


def _frame_rows(document: dict[str, Any], is_known: Callable[[str], bool]) -> list[Any]:
    """The ways in which pandas and Hugging Face save a table."""
    values = list(document.values())
    match document:
        case {"columns": [str(), *_] as names, "data": [list(), *_] as rows}:
            return [dict(zip(names, cells, strict=True)) for cells in rows]
    if values and all(isinstance(it, dict) and it for it in values):
        are_rows = not any(map(is_known, document)) and len({frozenset(it) for it in values}) == 1 < len(values)
        if all(map(str.isdigit, document)) or (are_rows and any(map(is_known, values[0]))):
            return values
        if all(key.isdigit() for it in values for key in it):
            places = dict.fromkeys(key for it in values for key in it)
            return [{name: column.get(at) for name, column in document.items()} for at in places]
    are_lists = all(isinstance(it, list) and it for it in values)
    if are_lists and any(is_known(name) and isinstance(it[0], str) for name, it in document.items()):
        if len(set(map(len, values))) > 1:
            raise UsageError("its columns differ in length")
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    return []


def _wrapped_rows(document: dict[str, Any], is_known: Callable[[str], bool]) -> list[Any]:
    """All lists of rows, such as both of `train` and `test`. None if the object is a row itself."""

    def gives_content(name: str) -> bool:
        return is_known(name) and field_named(name) not in ("id", "label", "policy", "guard")

    def is_row(value: Any) -> bool:
        if not isinstance(value, dict) or "role" in value or "from" in value:
            return False
        return any(gives_content(name) or holds_messages(it) for name, it in value.items())

    lists = {name for name, it in document.items() if isinstance(it, list) and any(map(is_row, it))}
    if any(gives_content(name) for name in document if name not in lists):
        return []
    rows: list[Any] = []
    texts: list[Any] = []
    for name, value in document.items():
        if name in lists:
            rows += value
        elif is_metadata(name) or name in _BESIDE_ROWS:
            continue
        elif isinstance(value, dict):
            rows += _wrapped_rows(value, is_known)
        elif isinstance(value, list) and not holds_messages(value) and any(isinstance(it, dict) for it in value):
            rows += value
        elif isinstance(value, list) and any(isinstance(it, dict) or " " in str(it) for it in value):
            texts.append({name: value})
    return rows and rows + texts
