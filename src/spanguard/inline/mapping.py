"""Reads a function's arguments and result as a call."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from pathlib import PurePath
from typing import Any
from uuid import UUID

from msgspec.structs import replace

from spanguard.guards.given import interaction_from
from spanguard.model.interaction import Interaction

Mapper = Callable[[Any], Any]

_PARTS = frozenset(inspect.signature(interaction_from).parameters)
_PART_OF_ARGUMENT = {
    **dict.fromkeys(("system", "system_prompt", "instructions"), "system"),
    **dict.fromkeys(("documents", "docs", "context"), "documents"),
    **dict.fromkeys(("messages", "history", "chat_history"), "messages"),
    "tool_results": "tool_results",
}
_QUESTIONS = ("input", "prompt", "question", "query", "message", "text")
_REFERENCES = ("reference", "ground_truth")
_RESULT_FIELDS = ("question", "query", "answer", "completion", "response", "context", *_REFERENCES)
# How the call is made. A key here is not in the prompt.
_PLUMBING = frozenset(
    {"self", "cls", "client", "model", "api_key", "api_base", "base_url", "headers", "extra_headers", "timeout"}
    | {"tools", "tool_choice", "response_format", "stop"}
)


class UnreadableError(TypeError):
    pass


def plain(value: Any) -> Any:
    """As JSON values. It refuses what it cannot see into, such as a stream or a client."""
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(each) for each in value]
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, date | time | timedelta | Decimal | UUID | PurePath):
        return str(value)
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):
            return plain(value.model_dump(mode="json", warnings=False))
        if dataclasses.is_dataclass(value):
            return {each.name: plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    raise UnreadableError(f"guards cannot read a {type(value).__name__}; give an input_mapper that returns its text")


def call_from_arguments(bound: inspect.BoundArguments, mapper: Mapper | None) -> Interaction:
    read: list[tuple[str, Interaction]] = []
    unread = False
    for name, value in _arguments(bound):
        if name in _PLUMBING or value is None or isinstance(value, bool | int | float):
            continue
        part = _PART_OF_ARGUMENT.get(name, "input")
        try:
            given = {"fields": {name: plain(value)}} if name in _REFERENCES else {part: plain(value)}
        except UnreadableError:
            given = _mapped(value, mapper, part)
            unread = unread or not given
        read.append((name, interaction_from(**given)))
    # `messages` that end with the assistant start its answer, unless a question follows them.
    has_question = any(name in _QUESTIONS for name, _ in read)
    read = [(name, each if name == "messages" and not has_question else _all_sent(each)) for name, each in read]
    call = _all_sent(reduce(_joined, [each for _, each in sorted(read, key=_place_in_turn)], Interaction()))
    if unread and not (call.input or call.documents):
        return replace(call, missing=("input",))
    return replace(call, partial=unread)


def with_result(call: Interaction, result: Any, mapper: Mapper | None) -> Interaction:
    given = _mapped(result, mapper, "output")
    if not given:
        output = plain(result)
        named = output if isinstance(output, dict) else {}
        given = {"output": output, "fields": {name: named[name] for name in _RESULT_FIELDS if name in named}}
    return _joined(call, interaction_from(**given))


def _place_in_turn(argument: tuple[str, Interaction]) -> tuple[bool, bool]:
    """Text before a conversation would count as its history. Guards take the last text for the question."""
    name, call = argument
    return all(message.role != "assistant" for message in call.input), name in _QUESTIONS


def _arguments(bound: inspect.BoundArguments) -> Iterator[tuple[str, Any]]:
    for name, parameter in bound.signature.parameters.items():
        if name in _PART_OF_ARGUMENT and name not in bound.arguments and parameter.default is not parameter.empty:
            yield name, parameter.default
    for name, value in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_KEYWORD:
            yield from value.items()
        elif kind is inspect.Parameter.VAR_POSITIONAL:
            yield from ((name, each) for each in value)
        else:
            yield name, value


def mapped_value(value: Any, mapper: Mapper | None) -> Any:
    """None if the mapper was written for another of the function's values."""
    mapped = None
    if mapper:
        with suppress(AttributeError, LookupError, TypeError):
            mapped = mapper(value)
    return plain(mapped)


def _mapped(value: Any, mapper: Mapper | None, part: str) -> dict[str, Any]:
    mapped = mapped_value(value, mapper)
    if isinstance(mapped, dict) and mapped.keys() <= _PARTS:
        return mapped
    return {} if mapped is None else {part: mapped}


def _all_sent(call: Interaction) -> Interaction:
    return replace(call, input=[*call.input, *call.output], output=())


def _joined(call: Interaction, more: Interaction) -> Interaction:
    return replace(
        call,
        input=[*call.input, *more.input],
        output=[*call.output, *more.output],
        documents=[*call.documents, *more.documents],
        fields={**(call.fields or {}), **(more.fields or {})} or None,
        missing=() if more.input else call.missing,
    )
