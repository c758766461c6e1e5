"""Claude Code and the Claude Agent SDK, after their published list of events and spans."""

from spanguard.genai.dialects.dialect import Count, Declaration, Dialect, Reporter
from spanguard.genai.shapes.json_text import as_json, parse
from spanguard.genai.spans import Attributes, text_at

_COUNTS: dict[Count, str] = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "extra_cached_tokens": "cache_read_tokens",
    "extra_cache_write_tokens": "cache_creation_tokens",
}
_CALL = {"gen_ai.request.model": "model", "gen_ai.response.id": "request_id"}
_SPAN_ARGUMENTS = {
    "command": ("full_command", "tool.output/bash_command"),
    "file_path": ("file_path", "tool.output/file_path"),
    "skill": ("skill_name",),
    "subagent_type": ("subagent_type",),
}


def _span_arguments(attributes: Attributes) -> str:
    arguments = {name: text for name, keys in _SPAN_ARGUMENTS.items() if (text := text_at(attributes, *keys))}
    return text_at(attributes, "tool_input") or (as_json(arguments).decode() if arguments else "")


def _event_arguments(attributes: Attributes) -> str:
    """`tool_input` has every argument, cut at 512 characters. `tool_parameters` has the whole of a command."""
    text = text_at(attributes, "tool_input", "tool_parameters")
    (arguments, cut), (parameters, _) = parse(text), parse(text_at(attributes, "tool_parameters"))
    if "tool_input" in attributes and isinstance(arguments, dict) and isinstance(parameters, dict):
        command = parameters.get("full_command")
        if command and not cut:
            return as_json({**arguments, "command": command}).decode()
    return text


def _is_whole_body(attributes: Attributes) -> bool:
    """A request that was cut has lost its new turn, which the other events tell."""
    return "body" in attributes and "body_truncated" not in attributes


_EVENTS = {
    "user_prompt": Declaration(role="prompt", text=("prompt",)),
    "api_request": Declaration(role="usage", key=("request_id",), attributes=_CALL, counts=_COUNTS),
    "api_error": Declaration(role="usage", key=("request_id",), attributes=_CALL, failed=True),
    "assistant_response": Declaration(role="answer", key=("request_id",), text=("response",), attributes=_CALL),
    "api_request_body": Declaration(
        role="request", applies=_is_whole_body, attributes={**_CALL, "gen_ai.input.messages": "body"}
    ),
    "api_response_body": Declaration(
        role="answer",
        applies=_is_whole_body,
        key=("request_id",),
        attributes={**_CALL, "gen_ai.output.messages": "body"},
    ),
    "tool_result": Declaration(
        role="tool",
        key=("tool_use_id",),
        text=("error",),
        attributes={"gen_ai.tool.name": "tool_name", "gen_ai.tool.call.arguments": _event_arguments},
    ),
}

REPORTER = Reporter(
    name="claude_code",
    marker=b"claude_code",
    conversation=("session.id",),
    provider="anthropic",
    events=_EVENTS | {f"claude_code.{name}": declaration for name, declaration in _EVENTS.items()},
    spans={
        b"claude_code.interaction": Declaration(role="prompt", text=("user_prompt",)),
        b"claude_code.llm_request": Declaration(
            role="span",
            key=("request_id", "gen_ai.response.id"),
            text=("response.model_output",),
            attributes=_CALL,
            counts=_COUNTS,
        ),
        b"claude_code.tool": Declaration(
            role="tool",
            key=("tool_use_id", "gen_ai.tool.call.id"),
            text=("tool.output/output", "tool.output/content", "tool.output/diff", "new_context"),
            attributes={"gen_ai.tool.name": "tool_name", "gen_ai.tool.call.arguments": _span_arguments},
        ),
    },
)
DIALECT = Dialect(
    name="claude_code",
    markers=(REPORTER.marker,),
    capture_hint="Set OTEL_LOG_USER_PROMPTS=1, OTEL_LOG_TOOL_DETAILS=1 and OTEL_LOG_TOOL_CONTENT=1, and export logs "
    "to spanguard too.",
)
