"""A shortcut for the commonest content: lists of messages as the GenAI conventions and OpenAI's chat API write them."""

from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from spanguard.genai.shapes.extra_fields import holds_prose
from spanguard.genai.shapes.parts import captured_text, is_verbatim
from spanguard.model.messages import Message, ToolCall, ToolResult


class _Part(Struct, gc=False, forbid_unknown_fields=True, tag_field="type"):
    pass


class _Text(_Part, tag="text"):
    text: str = field(name="content")


class _ChatText(_Part, tag="text"):
    text: str


class _Call(_Part, tag="tool_call"):
    name: str
    id: str | None = None
    arguments: Any = None


class _Result(_Part, tag="tool_call_response"):
    id: str | None = None
    name: str | None = None
    response: str = ""
    result: str = ""


class _Function(Struct, gc=False, forbid_unknown_fields=True):
    name: str
    arguments: str


class _ChatCall(_Part, tag="function"):
    function: _Function
    id: str = ""


class _Message(Struct, gc=False, forbid_unknown_fields=True):
    role: Literal["system", "user", "assistant", "tool"]
    parts: list[_Text | _Call | _Result] | None = None
    content: str | list[_ChatText] | None = None
    tool_calls: list[_ChatCall] | None = None
    tool_call_id: str | None = None
    name: None = None
    finish_reason: str | None = None
    index: int | None = None


_TEXTS = (_Text, _ChatText)
_decode = msgspec.json.Decoder(list[_Message] | _Message).decode


def read_plain_turns(content: bytes) -> list[Message] | None:
    """What the general reader would give for each item, in a quarter of the time, or None for anything else."""
    try:
        items = _decode(content)
        return list(map(_message, items)) if isinstance(items, list) else [_message(items)]
    except (ValueError, RecursionError):
        return None


def _message(item: _Message) -> Message:
    """One text, one tool result, or text and tool calls. Raises ValueError for any other message."""
    role, held = item.role, item.parts or item.content
    if item.parts and (item.content is not None or item.tool_calls):
        raise ValueError
    if isinstance(held, list) and len(held) == 1 and isinstance(held[0], _TEXTS):
        held = held[0].text
    if item.tool_calls or not isinstance(held, str):
        return _with_tools(item)
    if role == "tool":
        return Message(role, "", (), (_result(held, "", item.tool_call_id),))
    if not is_verbatim(held):
        raise ValueError
    return Message(role, held)


def _with_tools(item: _Message) -> Message:
    held = item.parts or item.content or ()
    texts, calls, results = [], [], []
    for part in [_ChatText(held)] if isinstance(held, str) else held:
        if isinstance(part, _Call):
            calls.append(ToolCall(part.name, captured_text(part.arguments), part.id or ""))
        elif isinstance(part, _Result) and not (part.response and part.result):
            results.append(_result(part.response or part.result, part.name, part.id))
        elif isinstance(part, _TEXTS) and is_verbatim(part.text):
            texts.append(part.text)
        else:
            raise ValueError
    for call in item.tool_calls or ():
        calls.append(ToolCall(call.function.name, captured_text(call.function.arguments), call.id))
    if results and not (texts or calls):
        return Message("tool", "", (), tuple(results))
    if results or item.role == "tool" or not (texts or calls):
        raise ValueError
    return Message(item.role, "\n".join(texts), tuple(calls))


def _result(text: str, name: str | None, call_id: str | None) -> ToolResult:
    if text.startswith('"') or not is_verbatim(text) or holds_prose(call_id):
        raise ValueError
    return ToolResult(text, name or "", call_id or "")
