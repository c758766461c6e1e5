"""Calls that are given outright, by an inline check, a dataset row or the console."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from spanguard.genai.shapes.history import read_input
from spanguard.genai.shapes.json_text import as_json, as_list, as_text, first_of, parse
from spanguard.genai.shapes.messages import ParsedMessages, document_text
from spanguard.genai.shapes.parts import read_tool_call
from spanguard.genai.shapes.roles import ROLES
from spanguard.genai.shapes.tools import read_tools
from spanguard.model.interaction import Interaction, Message, ToolCall, ToolResult
from spanguard.model.telemetry import Tenant

_CALL_KEYS = frozenset({"function", "arguments", "input", "args"})
_CALL_LABELS = frozenset(
    {"name", "toolName", "tool_name", "type", "id", "call_id", "toolCallId", "toolUseId", "index", "status"}
)
_ID_KEYS = ("tool_call_id", "tool_use_id", "id")
_RESULT_KEYS = frozenset({"content", "name", "role", "type", *_ID_KEYS})
_PART_TYPES = ("text", "input_text", "output_text", "tool_use", "tool_result", "function_call", "function_call_output")
_HOLDING_KEYS = frozenset({"content", "parts", "text", "refusal", "tool_calls", "function_call", "output", *_CALL_KEYS})
_MESSAGE_KEYS = (
    _HOLDING_KEYS
    | _RESULT_KEYS
    | {"call_id", "status", "annotations", "citations", "logprobs", "cache_control", "is_error", "reasoning_content"}
)


def interaction_from(
    input: Any = None,
    output: Any = None,
    *,
    system: Any = None,
    documents: Any = None,
    messages: Any = None,
    tool_calls: Any = None,
    tool_results: Any = None,
    tools: Any = None,
    fields: Mapping[str, Any] | None = None,
    tenant: Tenant = (),
) -> Interaction:
    """Nothing counts as missing: the call is evaluated on what is given.

    Text is taken as it is. `input`, `output` and `messages` also take messages, requests and responses in
    the providers' shapes. Any other JSON value is evaluated as its JSON text.
    """
    whole = ParsedMessages()
    for value, role, is_conversation in (system, "system", False), (messages, "user", True), (input, "user", False):
        if value is not None:
            whole.extend(_read(value, role, tenant, is_conversation=is_conversation))
    sent, whole.messages = whole.messages, []
    if output is not None:
        whole.extend(_read(output, "assistant", tenant))
    # Guards trust the system prompt, and an answer cannot claim to be one.
    received = [replace(m, role="assistant") if m.role == "system" else m for m in whole.messages]
    if input is None and output is None and not tool_results:
        # A conversation that ends in an answer is given to have that answer evaluated.
        while sent and sent[-1].role == "assistant":
            received.insert(0, sent.pop())
    if tool_results is not None and (results := list(map(_tool_result, as_list(tool_results)))):
        sent.append(Message("tool", tool_results=results))
    if tool_calls is not None and (calls := list(map(_tool_call, as_list(tool_calls)))):
        received.append(Message("assistant", tool_calls=calls))
    return Interaction(
        input=sent,
        output=received,
        documents=[*map(document_text, as_list(documents)), *whole.documents],
        tool_definitions=[*read_tools(as_json(tools), tenant), *whole.tools] if tools else whole.tools,
        partial=whole.partial,
        fields={name: as_text(value) for name, value in fields.items() if value is not None} if fields else None,
        tenant=tenant,
    )


def _read(value: Any, role: str, tenant: Tenant, *, is_conversation: bool = False) -> ParsedMessages:
    if isinstance(value, list | tuple) and (value or is_conversation) and all(isinstance(m, Message) for m in value):
        return ParsedMessages(list(value))
    if not isinstance(value, str) and (is_conversation or _is_provider_shape(value)):
        # As JSON it is read just as a span's attribute is, and shares the cache of conversations.
        content = as_json(value)
        parsed = read_input(content, tenant) if role == "user" else ParsedMessages(tenant=tenant).read(content, role)
        if parsed.messages:
            parsed.partial |= parsed.asks_without_words()
            return parsed
    return ParsedMessages([Message(role, as_text(value))])


def _is_provider_shape(value: Any) -> bool:
    """Only sure signs count. An app's own object is evaluated as its JSON, with all its fields as its text."""
    if isinstance(value, list | tuple):
        return any(map(_is_provider_shape, value))
    if not isinstance(value, dict):
        return False
    if value.get("object") in ("chat.completion", "text_completion", "response"):
        return True
    if {"candidates", "usage_metadata"} <= value.keys() or {"content", "additional_kwargs"} <= value.keys():
        return True  # from Gemini, or LangChain
    if str(value.get("role")) in ROLES or value.get("type") in _PART_TYPES:
        keys = {key for key, each in value.items() if each is not None}
        is_from_anthropic = value.get("type") == "message" and "usage" in keys
        return is_from_anthropic or (keys <= _MESSAGE_KEYS and not keys.isdisjoint(_HOLDING_KEYS))
    is_request = "model" in value or len(value) == 1
    return is_request and any(_holds_messages(value.get(key)) for key in ("messages", "contents", "choices", "input"))


def _holds_messages(value: Any) -> bool:
    return isinstance(value, list) and _is_provider_shape([m.get("message", m) for m in value if isinstance(m, dict)])


def _tool_call(value: Any) -> ToolCall:
    if isinstance(value, ToolCall):
        return value
    if isinstance(value, dict) and _is_only_a_call(value):
        return read_tool_call(parse(as_json(value))[0])
    return ToolCall(as_text(value.get("name", "")) if isinstance(value, dict) else "", as_text(value))


def _is_only_a_call(value: dict[str, Any]) -> bool:
    """Any other field may be an argument, and then the whole value is read."""
    keys = {key for key, each in value.items() if each is not None}
    return len(keys & _CALL_KEYS) == 1 and keys <= _CALL_KEYS | _CALL_LABELS


def _tool_result(value: Any) -> ToolResult:
    if isinstance(value, dict) and "content" in value and value.keys() <= _RESULT_KEYS:
        return ToolResult(as_text(value["content"]), as_text(value.get("name")), as_text(first_of(value, _ID_KEYS)))
    return value if isinstance(value, ToolResult) else ToolResult(as_text(value))
