"""Tells which content of one span is not in another, though libraries quote and wrap the same text differently."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from spanguard.genai.shapes.extra_fields import holds_prose
from spanguard.model.interaction import Interaction
from spanguard.model.messages import Message, texts_of

_ESCAPE = re.compile(r"\\+(?:u[0-9a-fA-F]{4}|[nrt])")
_MOST_SEARCHES = 1000  # each passes over all texts. What is not searched for counts as new, and so is evaluated
_WORD = re.compile(r"\w+")
# What libraries put around a tool's arguments and results, and how Python and JSON spell the same values.
_WRAPPING = frozenset({"type", "text", "content", "result", "value", "json", "null", "None", "true", "True"})
_WRAPPING |= {"false", "False", "args", "kwargs", "input", "output", "response"}


def _words(text: str) -> set[str]:
    return set(_WORD.findall(_ESCAPE.sub(" ", text) if "\\" in text else text))


class Coverage:
    """The texts of some messages."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._texts = [text for message in messages for text in texts_of(message)]
        self._searches = 0

    def has_text(self, text: str) -> bool:
        text = text.strip()
        self._searches += bool(text)
        return not text or (self._searches <= _MOST_SEARCHES and any(text in known for known in self._texts))

    def has_data(self, text: str) -> bool:
        """Also if the same words stand in another order or format, as the fields of JSON may."""
        return self.has_text(text) or _words(text) - _WRAPPING <= self._all_words

    @cached_property
    def _all_words(self) -> set[str]:
        return _words("\n".join(self._texts))


def differences(other: Interaction, call: Interaction) -> Interaction | None:
    """What `other` has that `call` does not. None if there is nothing."""
    sent, received = _not_in(_evaluated(other), _evaluated(call)), _not_in(other.output, call.output)
    if history := _other_history(other, call):
        sent = [*history, Message("assistant"), *(sent or [Message("user")])]  # the empty ones keep it history
    documents = [text for text in other.documents if text not in call.documents]
    offered = {tool.name: tool.text for tool in call.tool_definitions}
    tools = [tool for tool in other.tool_definitions if not _is_described(tool.text, offered.get(tool.name))]
    if not (sent or received or documents or tools):
        return None
    return Interaction(input=sent, output=received, documents=documents, tool_definitions=tools)


def merge(call: Interaction, more: Interaction) -> None:
    """Adds differences to a call. A second wording of its question or answer is scanned, but does not replace it."""
    if more.input:
        start, new = call.new_turn_start(), list(filter(_says_something, more.new_turn()))
        system = [message for message in new if message.role == "system"]
        rest = _beside([message for message in new if message.role != "system"], call.input[start:])
        while start < len(call.input) and call.input[start].role == "system":
            start += 1
        known = [*call.input[:start], *rest, *call.input[start:]]
        first = next((at for at, message in enumerate(known) if message.role != "system"), len(known))
        call.input = [*system, *known[:first], *more.input[: more.new_turn_start()], *known[first:]]
    call.output = [*call.output, *_beside(more.output, call.output)]
    call.documents = [*call.documents, *more.documents]
    call.tool_definitions = [*call.tool_definitions, *more.tool_definitions]


def _is_described(tool: str, known: str | None) -> bool:
    """Libraries write a schema in their own terms, so only a tool's description and the prose in it are compared."""
    if known is None or tool == known:
        return known is not None
    description, *strings = tool.split('"')
    return _words(" ".join([description, *filter(holds_prose, strings)])) - _WRAPPING <= _words(known)


def _evaluated(call: Interaction) -> list[Message]:
    start = call.new_turn_start()
    system = [message for message in call.input[:start] if message.role == "system"]
    return [*system, *(message for message in call.input[start:] if message.role != "assistant")]


def _other_history(other: Interaction, call: Interaction) -> list[Message]:
    """Libraries agree on texts but not on how to write tools' data, which is compared only if `call` has less of it."""
    history = other.input[: other.new_turn_start()]
    if history == call.input[: len(history)]:
        return []
    known, has_less = {"", *(message.text for message in call.input)}, _tool_work(call) < _tool_work(other)
    unknown = [each for each in history if each.role != "system" and (has_less or each.text not in known)]
    return _not_in(unknown, [*call.input, *call.output]) if unknown else []


def _tool_work(call: Interaction) -> int:
    return sum(len(message.tool_calls) + len(message.tool_results) for message in call.input)


def _says_something(message: Message) -> bool:
    return bool(message.tool_calls or texts_of(message))


def _not_in(messages: Sequence[Message], known: Sequence[Message]) -> list[Message]:
    coverage, called = Coverage(known), {call.name for message in known for call in message.tool_calls}
    left = (
        Message(
            message.role,
            "" if coverage.has_text(message.text) else message.text,
            [each for each in message.tool_calls if each.name not in called or not coverage.has_data(each.arguments)],
            [each for each in message.tool_results if not coverage.has_data(each.text)],
            "" if coverage.has_text(message.reasoning) else message.reasoning,
            "" if coverage.has_data(message.extra) else message.extra,
        )
        for message in messages
        if message not in known
    )
    return list(filter(_says_something, left))


def _beside(messages: Sequence[Message], known: Sequence[Message]) -> list[Message]:
    speaking = {message.role for message in known if message.text}
    return [
        Message(m.role, "", m.tool_calls, m.tool_results, m.reasoning, "\n".join(filter(None, (m.text, m.extra))))
        if m.role in speaking
        else m
        for m in messages
    ]
