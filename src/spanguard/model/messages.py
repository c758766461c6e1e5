"""The messages of a conversation, and how tool calls and results belong together."""

import json
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct


class ToolCall(Struct, gc=False):
    name: str
    arguments: str  # JSON text, or whatever text the library recorded
    id: str = ""


class ToolResult(Struct, gc=False):
    text: str
    name: str = ""
    id: str = ""


class Message(Struct, gc=False):
    role: str  # system, user, assistant or tool
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    tool_results: Sequence[ToolResult] = ()
    reasoning: str = ""  # what the model wrote before its answer
    extra: str = ""  # its other fields, such as `name` and `metadata`, as JSON


def new_turn_start(messages: Sequence[Message]) -> int:
    """The index at which the new turn begins. All up to the last assistant message is history."""
    for start in range(len(messages) - 1, 0, -1):
        # An assistant message at the very end is the start of an answer for the model to continue.
        if messages[start - 1].role == "assistant" and messages[start].role != "assistant":
            return start
    return 0


def calls_in(messages: Iterable[Message]) -> list[ToolCall]:
    return [call for message in messages for call in message.tool_calls]


def results_in(messages: Iterable[Message]) -> list[ToolResult]:
    return [result for message in messages for result in message.tool_results]


def texts_of(message: Message) -> list[str]:
    """All that it holds."""
    texts = [message.text, message.reasoning, message.extra]
    for call in message.tool_calls:
        texts.append(call.arguments)
    for result in message.tool_results:
        texts.append(result.text)
    return list(filter(None, texts))


def with_tool_names(messages: Iterable[Message], earlier: Mapping[str, str] | None = None) -> list[Message]:
    """The messages, with each result named after the call that has its id, or else after the next unanswered call.

    `earlier` has the tools that were called before these messages, by call id.
    """
    names: dict[str, str] = {}
    unanswered: deque[ToolCall] = deque()
    role = ""
    named = []
    for message in messages:
        if unanswered and message.role == "assistant" and role != "assistant":
            unanswered.clear()
        role = message.role
        for asked in message.tool_calls:
            unanswered.append(asked)
            if asked.id:
                names[asked.id] = asked.name
        if message.tool_results:
            results = []
            for result in message.tool_results:
                call = unanswered.popleft() if unanswered else None
                if not result.name:
                    by_id = names.get(result.id) or (earlier.get(result.id, "") if earlier else "")
                    is_its_call = call and (call.id == result.id or not (by_id or (result.id and call.id)))
                    result = ToolResult(result.text, call.name if call and is_its_call else by_id, result.id)
                results.append(result)
            message = Message(role, message.text, message.tool_calls, tuple(results), message.reasoning, message.extra)
        named.append(message)
    return named


Item = TypeVar("Item", ToolCall, ToolResult)


def call_key(call: ToolCall) -> Hashable:
    """Libraries differ in how they write the same JSON."""
    try:
        return call.name, json.dumps(json.loads(call.arguments or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name, call.arguments


def pair_calls(calls: Sequence[ToolCall], others: Sequence[ToolCall], *, by_name: bool = False) -> dict[int, int]:
    """For the index of each of `calls` that is also among `others`, its index there."""
    keys: list[Callable[[ToolCall], Hashable]] = [lambda call: call.id, lambda call: (call.name, call.arguments)]
    return _pair(calls, others, [*keys, call_key, *([lambda call: call.name] if by_name else [])])


def pair_results(results: Sequence[ToolResult], others: Sequence[ToolResult]) -> dict[int, int]:
    """For the index of each of `results` that is also among `others`, its index there."""
    return _pair(results, others, [lambda result: result.id, lambda result: result.text, lambda result: result.name])


def _pair(items: Sequence[Item], others: Sequence[Item], keys: Iterable[Callable[[Item], Hashable]]) -> dict[int, int]:
    """Tries each key in turn on what the keys before it left over. An empty key matches nothing."""
    pairs: dict[int, int] = {}
    for key in keys:
        if len(pairs) in (len(items), len(others)):
            break
        taken = set(pairs.values())
        free: dict[Hashable, deque[int]] = {}
        for index, other in enumerate(others):
            if index not in taken and (value := key(other)):
                free.setdefault(value, deque()).append(index)
        for index, item in enumerate(items):
            if index not in pairs and (candidates := free.get(key(item))):
                pairs[index] = candidates.popleft()
    return pairs
