"""Reads a function's arguments and result as a call."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain, repeat
from typing import Any, TypeGuard

from msgspec.structs import replace

from spanguard.genai.from_values import interaction_from
from spanguard.genai.shapes.json_text import as_text
from spanguard.inline.stream_editing import streamed_messages
from spanguard.inline.values import Mapper, UnreadableError, mapped_value, plain
from spanguard.model.interaction import Interaction, Message, ToolCall, ToolResult
from spanguard.model.parts import NAMES, TEXT_NAMES

PARTS = tuple(name for name in inspect.signature(interaction_from).parameters if name != "tenant")
PART_OF_ARGUMENT = {name: part for part in ("system", "documents", "messages", "tool_results") for name in NAMES[part]}
_QUESTIONS = (*NAMES["input"], *TEXT_NAMES)
_REFERENCES = NAMES["reference"]
RESULT_FIELDS = ("question", "query", "answer", "completion", "response", "context", *_REFERENCES)
# How the call is made. A key here is not in the prompt.
_PLUMBING = frozenset(
    {"self", "cls", "client", "model", "api_key", "api_base", "base_url", "headers", "extra_headers", "timeout"}
    | {"tool_choice", "response_format", "stop"}
)
# What agent frameworks hand to a tool beside the model's arguments.
_RUN_CONTEXTS = frozenset({"Context", "RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"})


@dataclass(frozen=True)
class ModelArguments:
    """Reads a function that asks a model: its arguments are the prompt, and its result is the answer."""

    signature: inspect.Signature
    mapper: Mapper | None

    def is_read(self, name: str, value: Any) -> bool:
        return name not in _PLUMBING and value is not None and not isinstance(value, bool | int | float)

    def call(self, args: Any, kwargs: Any) -> Interaction:
        given = _arguments(self.signature.bind(*args, **kwargs))
        return _prompt([(name, value) for name, value in given if self.is_read(name, value)], self.mapper)

    def with_result(self, call: Interaction, result: Any) -> Interaction:
        brought = _answer(result, self.mapper)
        # The caller gets all of it, whichever roles its messages claim.
        output = [replace(each, role="assistant") if each.role != "tool" else each for each in brought.output]
        return _joined(call, replace(brought, output=output))

    def with_chunks(self, call: Interaction, chunks: list[Any]) -> Interaction:
        return replace(call, output=streamed_messages(chunks, self.mapper))


@dataclass(frozen=True)
class ToolArguments:
    """Reads a function that a model calls: its arguments are a tool call, and its result is a tool result."""

    signature: inspect.Signature
    mapper: Mapper | None
    name: str

    def is_read(self, name: str, value: Any) -> bool:
        is_receiver = name in ("self", "cls") and name == next(iter(self.signature.parameters))
        return not is_receiver and type(value).__name__ not in _RUN_CONTEXTS

    def call(self, args: Any, kwargs: Any) -> Interaction:
        given: dict[str, Any] = {}
        for name, value in self.signature.bind(*args, **kwargs).arguments.items():
            is_spread = self.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            given |= value if is_spread and given.keys().isdisjoint(value) else {name: value}
        unread: list[str] = []
        arguments = plain({name: value for name, value in given.items() if self.is_read(name, value)}, unread)
        asked = Message("assistant", tool_calls=[ToolCall(self.name, as_text(arguments))])
        return Interaction(kind="tool", output=[asked], partial=bool(unread))

    def with_result(self, call: Interaction, result: Any) -> Interaction:
        return self._with_text(call, as_text(self._read(result)))

    def with_chunks(self, call: Interaction, chunks: list[Any]) -> Interaction:
        if are_records(chunks):
            return self._with_text(call, as_text(list(map(self._read, chunks))))
        passages = Interaction(output=streamed_messages(chunks, self.mapper)).passages()
        return self._with_text(call, "\n".join(each.text for each in passages))

    def _read(self, value: Any) -> Any:
        return plain(value) if (mapped := mapped_value(value, self.mapper)) is None else mapped

    def _with_text(self, call: Interaction, text: str) -> Interaction:
        return replace(call, output=[*call.output, Message("tool", tool_results=[ToolResult(text, self.name)])])


def are_records(chunks: list[Any]) -> bool:
    """A tool that yields objects yields records. Joined, their fields would run into each other."""
    return not all(isinstance(each, str | bytes) for each in chunks)


def changed_arguments(
    signature: inspect.Signature, args: Any, kwargs: Any, change: Callable[[str, Any], Any]
) -> tuple[list[Any], dict[str, Any]]:
    """`change` gets each argument with its name. Each is then passed as it came, by position or by name."""
    parameters = list(signature.parameters.values())
    args = [*args, *(each.default for each in parameters[len(args) :] if each.kind is each.POSITIONAL_ONLY)]
    kwargs = dict(_defaults(signature.bind(*args, **kwargs))) | kwargs
    names = chain.from_iterable(repeat(it.name) if it.kind is it.VAR_POSITIONAL else [it.name] for it in parameters)
    return list(map(change, names, args)), {name: change(name, value) for name, value in kwargs.items()}


def _prompt(arguments: list[tuple[str, Any]], mapper: Mapper | None) -> Interaction:
    unread: list[str] = []
    read = [(name, interaction_from(**_argument_parts(name, value, mapper, unread))) for name, value in arguments]
    if len(read) > 1:
        # `messages` that end with the assistant start its answer, unless a question follows them.
        has_question = any(name in _QUESTIONS for name, _ in read)
        read = [(name, each if name == "messages" and not has_question else all_sent(each)) for name, each in read]
        read.sort(key=_place_in_turn)
    call = all_sent(reduce(_joined, [each for _, each in read])) if read else Interaction()
    if unread and not (call.input or call.documents):
        return replace(call, missing=("input",))
    return replace(call, partial=True) if unread else call


def _argument_parts(name: str, value: Any, mapper: Mapper | None, unread: list[str]) -> dict[str, Any]:
    if name in NAMES["tools"]:
        return {"tools": plain(value, [])}  # a framework's own tool objects are not the prompt
    part = PART_OF_ARGUMENT.get(name, "input")
    left_out: list[str] = []
    readable = plain(value, left_out)
    mapped: Any = None
    if mapper and not isinstance(value, str):
        with suppress(UnreadableError):
            mapped = mapped_value(value, mapper)
    # A mapper that was written for the result may also happen to work on an argument, and must not hide it.
    is_for_input = _are_parts(mapped) and "output" not in mapped and ("input" in mapped or "messages" in mapped)
    if is_for_input or (left_out and mapped is not None):
        return mapped if _are_parts(mapped) else {part: mapped}
    unread += left_out
    return {"fields": {name: readable}} if name in _REFERENCES else {part: readable}


def _answer(result: Any, mapper: Mapper | None) -> Interaction:
    mapped = mapped_value(result, mapper)
    if _are_parts(mapped):
        brought = interaction_from(**mapped)
        if brought.output or "output" in mapped:
            return brought
        # The mapper has not said what the output is, so it is the result itself.
        return _joined(brought, _as_output(plain(result, [] if brought.fields else None)))
    if isinstance(mapped, dict) and mapped:
        return interaction_from(output=mapped["text"] if list(mapped) == ["text"] else mapped, fields=mapped)
    if mapped == "":  # which a mapper that was written for an argument may give for anything
        return _as_output(plain(result, []) or "")
    return _as_output(plain(result) if mapped in (None, {}) else mapped)


def _as_output(output: Any) -> Interaction:
    named = output if isinstance(output, dict) else {}
    return interaction_from(output=output, fields={name: named[name] for name in RESULT_FIELDS if name in named})


def _are_parts(mapped: Any) -> TypeGuard[dict[str, Any]]:
    return isinstance(mapped, dict) and bool(mapped) and all(key in PARTS for key in mapped)


def _place_in_turn(argument: tuple[str, Interaction]) -> tuple[bool, bool]:
    """Text before a conversation would count as its history. Guards take the last text for the question."""
    name, call = argument
    return all(message.role != "assistant" for message in call.input), name in _QUESTIONS


def _defaults(bound: inspect.BoundArguments) -> Iterator[tuple[str, Any]]:
    """Those that are part of the prompt, such as a system prompt."""
    for name, parameter in bound.signature.parameters.items():
        if name in PART_OF_ARGUMENT and name not in bound.arguments and parameter.default is not parameter.empty:
            yield name, parameter.default


def _arguments(bound: inspect.BoundArguments) -> Iterator[tuple[str, Any]]:
    yield from _defaults(bound)
    for name, value in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_KEYWORD:
            yield from value.items()
        elif kind is inspect.Parameter.VAR_POSITIONAL:
            yield from ((name, each) for each in value)
        else:
            yield name, value


def all_sent(call: Interaction) -> Interaction:
    """In a request, an assistant message at the end is no answer. It is sent like the others."""
    return replace(call, input=[*call.input, *call.output], output=()) if call.output else call


def _joined(call: Interaction, more: Interaction) -> Interaction:
    return replace(
        call,
        input=[*call.input, *more.input],
        output=[*call.output, *more.output],
        documents=[*call.documents, *more.documents],
        tool_definitions=[*call.tool_definitions, *more.tool_definitions],
        partial=call.partial or more.partial,
        fields={**(call.fields or {}), **(more.fields or {})} or None,
        missing=() if more.input else call.missing,
    )
