"""Copies an app's value with some of its texts changed. Its types, and all parts that do not change, are kept."""

import copy
from collections import deque
from collections.abc import Callable, Mapping, Set, ValuesView
from enum import Enum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from spanguard.inline.values import unwrapped

# Given a text and the name of its field, or None if it is itself a key.
Edit = Callable[[str, Any], str]


def rewritten(
    value: Any,
    edit: Edit,
    *,
    fields: Mapping[str, Any] | None = None,
    any_object: bool = False,
    smallest_number: int = 0,
) -> Any:
    """`value` itself if nothing changes. A number or another text-like value that changes becomes a string.

    `fields` replaces whatever a field of that name holds. With `any_object`, the value may be of any class.
    A number below `smallest_number` is not edited.
    """
    rewriter = _Rewriter(edit, fields or {}, smallest_number)
    changed = rewriter.changed(value, "")
    if changed is None and any_object and hasattr(value, "__dict__"):
        changed = rewriter.changed_object(value, vars(value))
    return value if changed is None else changed


class _Rewriter:
    """A copier that edits the texts in a value. Each method returns None for a value that needs no change."""

    def __init__(self, edit: Edit, fields: Mapping[str, Any], smallest_number: int) -> None:
        self._smallest_number = smallest_number
        self._edit = edit
        self._fields = fields
        self._open: set[int] = set()
        self._kept_keys: set[str] = set()

    def changed(self, value: Any, name: Any) -> Any:
        if isinstance(value, str):
            return text if (text := self._edit(value, name)) != value else None
        if value is None or id(value) in self._open:
            return None
        self._open.add(id(value))  # a value may refer back to itself
        try:
            return self._changed_mapping(value) if type(value) is dict else self._changed_other(value, name)
        finally:
            self._open.discard(id(value))

    def changed_object(self, value: Any, attributes: Mapping[str, Any]) -> Any:
        if not (changes := self._changes(attributes)):
            return None
        if hasattr(value, "model_copy"):
            return value.model_copy(update=changes)
        if isinstance(value, Struct):
            return replace(value, **changes)
        copied = copy.copy(value)
        for name, each in changes.items():
            object.__setattr__(copied, name, each)  # also of a frozen one
        return copied

    def _changed_other(self, value: Any, name: Any) -> Any:
        kind = type(value)
        if isinstance(value, int | float):
            return None if kind is bool or abs(value) < self._smallest_number else self.changed(str(value), name)
        if isinstance(value, bytes | bytearray):
            text = self.changed(value.decode(errors="surrogateescape"), name)
            return None if text is None else kind(text.encode(errors="surrogateescape"))
        if isinstance(value, Mapping):
            return self._changed_mapping(value)
        if isinstance(value, list | tuple | Set | deque | ValuesView):
            items = [self.changed(each, name) for each in value]
            if all(each is None for each in items):
                return None
            items = [old if new is None else new for old, new in zip(value, items, strict=True)]
            if hasattr(value, "_make"):
                return value._make(items)
            return kind(items) if kind in (tuple, set, frozenset, deque) else items
        if hasattr(kind, "model_dump"):
            return self.changed_object(value, vars(value) | (getattr(value, "model_extra", None) or {}))
        if isinstance(inner := unwrapped(value), dict) and not isinstance(value, Enum):
            return self.changed_object(value, inner)
        return self.changed(inner, name) if isinstance(inner, str) else None

    def _changed_mapping(self, value: Mapping[Any, Any]) -> Any:
        changes, keys = self._changes(value), {}
        if not self._kept_keys.issuperset(value):
            keys = {key: new for key in value if (new := self.changed(key, None)) is not None}
            self._kept_keys.update(key for key in value if type(key) is str and key not in keys)
        if not (changes or keys):
            return None
        items: dict[Any, Any] = {}
        for key, each in value.items():
            new = keys.get(key, key)
            if key in keys and (new in items or new in value):  # two spellings of one value
                new = f"{new} ({len(items) + 1})"
            items[new] = changes.get(key, each)
        if not isinstance(value, dict):
            return items
        copied = copy.copy(value)
        copied.clear()
        copied.update(items)
        return copied

    def _changes(self, values: Mapping[Any, Any]) -> dict[Any, Any]:
        changes = {}
        for name, each in values.items():
            if name in self._fields and each:
                changes[name] = self._fields[name]
            elif (new := self.changed(each, name)) is not None:
                changes[name] = new
        return changes
