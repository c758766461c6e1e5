"""Gemini CLI. Its spans cut content at 10,000 characters and lack some tokens, while its events have all."""

from typing import Any

from spanguard.genai.dialects.dialect import Declaration, Dialect, Gathered, Reporter, SpanKind
from spanguard.genai.dialects.events import CALL_DETAILS
from spanguard.genai.shapes.json_text import parse
from spanguard.genai.spans import Attributes, text_at

_OPERATIONS: dict[str, SpanKind] = {"tool_call": "tool", "agent_call": "agent"}
_MODEL = {"gen_ai.request.model": "model"}


def _own_field(attributes: Attributes, key: str, field: str) -> Any:
    """A tool span holds the scheduler's whole record of the run."""
    if text_at(attributes, "gen_ai.operation.name") != "tool_call":
        return None
    record, cut = parse(text_at(attributes, key))
    return record.get(field) if isinstance(record, dict) and not cut else None


def _arguments(attributes: Attributes) -> Any:
    return _own_field(attributes, "gen_ai.input.messages", "args")


def _result(attributes: Attributes) -> Any:
    response = _own_field(attributes, "gen_ai.output.messages", "response")
    try:
        return response["responseParts"][0]["functionResponse"]["response"]
    except (TypeError, LookupError):
        return response


REPORTER = Reporter(
    name="gemini_cli",
    marker=b"gemini-cli",
    conversation=("session.id", "gen_ai.conversation.id"),
    provider="gcp.gemini",
    traces_each_call=True,
    events={
        "gemini_cli.user_prompt": Declaration(role="prompt", text=("prompt",)),
        "gemini_cli.api_request": Declaration(
            role="request", by_span=True, attributes={**_MODEL, "gen_ai.input.messages": "request_text"}
        ),
        CALL_DETAILS: Declaration(
            role="instructions",
            applies=lambda attributes: "gen_ai.response.finish_reasons" not in attributes,
            by_span=True,
            attributes={key: key for key in ("gen_ai.request.model", "gen_ai.system_instructions")},
        ),
        "gemini_cli.api_response": Declaration(
            role="usage",
            attributes={**_MODEL, "gen_ai.output.messages": "response_text"},
            counts={
                "input_tokens": "input_token_count",
                "output_tokens": "output_token_count",
                "cached_tokens": "cached_content_token_count",
                "extra_reasoning_tokens": "thoughts_token_count",
            },
        ),
        "gemini_cli.api_error": Declaration(role="usage", attributes=_MODEL, failed=True),
    },
    spans={
        b"tool_call": Declaration(role="step"),
        # Its prompt name is an id that is new for each prompt.
        b"llm_call": Declaration(role="span", by_span=True, attributes={"gen_ai.prompt.name": lambda _: ""}),
    },
)
DIALECT = Dialect(
    name="gemini_cli",
    kinds={"gen_ai.operation.name": _OPERATIONS.get},
    tool_id=("gen_ai.tool.call_id",),
    tool_input=(Gathered(_arguments, ("gen_ai.input.messages",)),),
    tool_output=(Gathered(_result, ("gen_ai.output.messages",)),),
    capture_hint="Set GEMINI_TELEMETRY_LOG_PROMPTS=true and GEMINI_TELEMETRY_TRACES_ENABLED=true.",
)
