"""Turns an app's values into JSON values."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set, ValuesView
from enum import Enum
from numbers import Number
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

Mapper = Callable[[Any], Any]

# Their values, such as dates, URLs and hidden secrets, are what str() says.
_MODULES_OF_TEXTS = frozenset({"datetime", "uuid", "pathlib", "ipaddress", "pydantic", "pydantic_core"})
_SCALARS = frozenset({str, int, float, bool, type(None)})
_DEEPEST_UNCOPIED = 8


class UnreadableError(TypeError):
    """A value that guards cannot see into."""


def plain(value: Any, left_out: list[str] | None = None, _within: tuple[int, ...] = ()) -> Any:
    """A value as JSON values. What it cannot see into, such as a client, is refused, or else named in `left_out`."""
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if type(value) in (dict, list) and _is_json(value, _DEEPEST_UNCOPIED):
        return value
    if id(value) in _within:
        return None  # a reference back to what is being read
    within = (*_within, id(value))
    if isinstance(value, Mapping):
        name = str if len(set(map(str, value))) == len(value) else repr  # 1 and "1" must both be read
        return {name(key): plain(each, left_out, within) for key, each in value.items()}
    if isinstance(value, list | tuple | Set | deque | ValuesView):
        return [plain(each, left_out, within) for each in value]
    if (inner := unwrapped(value)) is not value:
        return plain(inner, left_out, within)
    kind = type(value).__name__
    if left_out is None:
        raise UnreadableError(f"guards cannot read this {kind}; give its text or chunks, or an input_mapper for it")
    left_out.append(kind)
    return None


def _is_json(container: Any, depth: int) -> bool:
    """Spares a long conversation from being copied at each turn."""
    if type(container) is dict:
        for key in container:
            if type(key) is not str:
                return False
        container = container.values()
    for each in container:
        kind = type(each)
        if kind not in _SCALARS and not (depth and kind in (dict, list) and _is_json(each, depth - 1)):
            return False
    return True


def unwrapped(value: Any) -> Any:
    """The fields or the text of an object, or the object itself if it shows neither."""
    kind = type(value)
    if isinstance(value, Iterator):
        return value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, BaseModel):
        return value.model_dump(warnings=False)  # its JSON mode would use up a field that is a stream
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(kind):
        return {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    if names := getattr(kind, "__struct_fields__", None) or [it.name for it in getattr(kind, "__attrs_attrs__", ())]:
        return {name: getattr(value, name, None) for name in names}  # of msgspec or attrs
    if isinstance(value, SimpleNamespace):
        return vars(value)
    return str(value) if isinstance(value, Number) or kind.__module__.partition(".")[0] in _MODULES_OF_TEXTS else value


def mapped_value(value: Any, mapper: Mapper | None) -> Any:
    """None if the mapper was written for another of the function's values."""
    try:
        mapped = mapper(value) if mapper else None
    except (AttributeError, LookupError, TypeError):
        plain(value)  # if nothing else can read it, the mapper's own error shows in the traceback
        return None
    return plain(mapped)
