"""Codex CLI, whose content is only in log events. Its spans time its own functions."""

from spanguard.genai.dialects.dialect import Declaration, Dialect, Reporter

_MODEL = {"gen_ai.request.model": "model"}

REPORTER = Reporter(
    name="codex",
    marker=b"codex",
    conversation=("conversation.id",),
    provider="openai",
    events={
        "codex.user_prompt": Declaration(role="prompt", text=("prompt",), attributes=_MODEL),
        "codex.sse_event": Declaration(
            role="usage",
            applies=lambda attributes: "input_token_count" in attributes,
            attributes=_MODEL,
            counts={
                "input_tokens": "input_token_count",
                "output_tokens": "output_token_count",
                "cached_tokens": "cached_token_count",
                "cache_write_tokens": "cache_write_token_count",
            },
        ),
        "codex.agent_response": Declaration(
            role="answer", text=("response",), attributes=_MODEL, cut_flag="response_truncated"
        ),
        "codex.tool_result": Declaration(
            role="tool",
            key=("call_id",),
            text=("output",),
            attributes={**_MODEL, "gen_ai.tool.name": "tool_name", "gen_ai.tool.call.arguments": "arguments"},
            cut_flag="output_truncated",
        ),
    },
)
DIALECT = Dialect(
    name="codex",
    capture_hint="Set log_user_prompt = true and log_agent_responses = true under [otel] in Codex's config.toml.",
)
