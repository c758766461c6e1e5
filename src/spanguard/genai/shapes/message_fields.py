"""The fields of one message, which hold its parts."""

from typing import Any

from spanguard.genai.shapes.extra_fields import OF_MESSAGES
from spanguard.genai.shapes.json_text import all_of, as_list, as_text, label_of, parse
from spanguard.genai.shapes.parts import Parts, is_part, read_tool_call, result_text
from spanguard.genai.shapes.roles import role_named
from spanguard.genai.shapes.tools import is_definition
from spanguard.model.messages import ToolResult, call_key, pair_calls

_CONTENT_KEYS = frozenset({"parts", "content", "contents", "_content", "blocks", "items", "text", "message", "refusal"})
_CALL_KEYS = ("tool_calls", "toolCalls", "function_call")
_NO_ARGUMENTS = ("", "{}")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "tool_plan", "thinking_blocks", "thought")
_SIDE_KEYS = frozenset({*_CALL_KEYS, *_REASONING_KEYS, "tool_results", "function_call_arguments_json", "audio"})
_HOLDING_KEYS = frozenset({*_CONTENT_KEYS, *_CALL_KEYS, "tool_results", "audio"})
MESSAGE_KEYS = frozenset(
    {"role", "parts", "content", "name", "id", "tool_call_id", "finish_reason", "index", *_CALL_KEYS}
)
_READ_KEYS = OF_MESSAGES | _CONTENT_KEYS | _SIDE_KEYS
_READ_KEYS_OF_TOOLS = _READ_KEYS | {"name", "tool_name", "tool_args"}  # the last repeats the call


def parts_of(message: dict[str, Any], role: str) -> Parts:
    parts = Parts()
    for key, content in message.items():
        if key in _CONTENT_KEYS and content is not None:
            if role == "tool":
                _add_tool_content(parts, content, message)
            else:
                parts.add(content)
    if "contents" in message and parts.texts[:1] == ["\n".join(parts.texts[1:])]:  # OpenInference may give both
        del parts.texts[1:]
    if message.get("role") in ("tool-call", "function-call") and not parts.calls:
        _read_calls_in_text(parts)
    if not _SIDE_KEYS.isdisjoint(message):
        _add_side_fields(parts, message)
    parts.add_extra(message, _READ_KEYS_OF_TOOLS if role == "tool" else _READ_KEYS)
    return parts


def is_message(value: dict[str, Any]) -> bool:
    """`{"role": "admin", "text": "...", "email": "..."}` is an app's own record, all of which is its text."""
    role = value["role"]
    if _HOLDING_KEYS.isdisjoint(value):
        return False
    if not isinstance(role, str) or role_named(role) or "parts" in value:
        return True
    return all(key in MESSAGE_KEYS or key in OF_MESSAGES or key == "contents" for key in value)


def _add_tool_content(parts: Parts, content: Any, message: dict[str, Any]) -> None:
    if len(message) == 2 and is_definition(content):  # Langfuse lists LangChain's tools among the messages
        parts.tools.append(content)
        return
    own = Parts()
    own.add(content)
    if own.results and (not isinstance(content, dict) or is_part(content)):
        parts.add(content)
    elif own != Parts() or content == "":
        name = label_of(message, ("name", "tool_name"))
        call_id = label_of(message, ("tool_call_id", "toolCallId", "call_id", "id"))
        if isinstance(content, list):  # OpenInference wraps each part
            content = [part.get("message_content", part) if isinstance(part, dict) else part for part in content]
        parts.results.append(ToolResult(result_text(content), name, call_id))


def _add_side_fields(parts: Parts, message: dict[str, Any]) -> None:
    parts.add_reasoning(*filter(None, all_of(message, _REASONING_KEYS)))
    if results := message.get("tool_results"):
        parts.results.append(ToolResult(result_text(results)))
    if isinstance(audio := message.get("audio"), dict) and audio.get("transcript") not in parts.texts:
        parts.add({"audio": audio})
    for calls in filter(None, all_of(message, _CALL_KEYS)):
        _add_calls(parts, calls)
    if arguments := message.get("function_call_arguments_json"):
        _add_calls(parts, {"name": message.get("function_call_name"), "arguments": arguments})


def _add_calls(parts: Parts, calls: Any) -> None:
    if isinstance(calls, str):
        calls, cut = parse(calls)
        parts.partial |= cut
    listed = [call if isinstance(call, dict) else {"arguments": as_text(call)} for call in as_list(calls or None)]
    # LangChain lists the calls that are also among the parts, or in another field.
    pairs = pair_calls(list(map(read_tool_call, listed)), parts.calls, by_name=True) if parts.calls else {}
    for index, call in enumerate(listed):
        if index not in pairs:
            parts.add_call(call)
        elif (read := read_tool_call(call)).arguments not in _NO_ARGUMENTS:
            if (known := parts.calls[pairs[index]]).arguments in _NO_ARGUMENTS:  # a streamed part keeps none
                parts.calls[pairs[index]] = read
            elif call_key(read) != call_key(known):
                parts.add_call(call)


def _read_calls_in_text(parts: Parts) -> None:
    """smolagents resends its calls as a heading and a Python list."""
    heading, _, listed = "\n".join(parts.texts).partition("\n")
    calls, cut = parse(listed)
    if not cut and isinstance(calls, list) and all(map(is_part, calls)):
        parts.texts = [heading]
        parts.add(calls)
