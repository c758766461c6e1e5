"""The Vercel AI SDK up to version 6. Version 7 follows the GenAI conventions."""

from typing import Any

from spanguard.genai.dialects.dialect import Dialect, Gathered, SpanKind, whole_key
from spanguard.genai.spans import Attributes, text_at

_TEXTS = ("ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")
_CALLS = ("ai.response.toolCalls", "ai.result.toolCalls")


def _kind(operation: str) -> SpanKind:
    if operation.endswith((".doGenerate", ".doStream")):
        return "llm"
    if operation == "ai.toolCall":
        return "tool"
    return "agent" if operation.startswith(("ai.generate", "ai.stream")) else "ignored"


def _answer(attributes: Attributes) -> dict[str, Any] | None:
    answer = {"role": "assistant", "content": text_at(attributes, *_TEXTS)}
    if calls := text_at(attributes, *_CALLS):
        answer["tool_calls"] = calls
    if reasoning := text_at(attributes, "ai.response.reasoning"):
        answer["reasoning"] = reasoning
    return answer if answer["content"] or calls else None


DIALECT = Dialect(
    name="vercel",
    markers=(whole_key("ai.operationId"),),
    kinds={"ai.operationId": _kind},
    input=("ai.prompt.messages", "ai.prompt"),
    output=(Gathered(_answer, _TEXTS + _CALLS),),
    tools=("ai.prompt.tools",),
    tool_name=("ai.toolCall.name",),
    tool_id=("ai.toolCall.id",),
    tool_input=("ai.toolCall.args", "ai.toolCall.input"),
    tool_output=("ai.toolCall.result", "ai.toolCall.output"),
    facts={
        "model": ("ai.model.id",),
        "response_model": ("ai.response.model",),
        "provider": ("ai.model.provider",),
        "response_id": ("ai.response.id",),
        "conversation_id": ("ai.telemetry.metadata.sessionId", "ai.telemetry.metadata.threadId"),
        "user_id": ("ai.telemetry.metadata.userId",),
    },
    counts={
        "input_tokens": ("ai.usage.inputTokens", "ai.usage.promptTokens"),
        "output_tokens": ("ai.usage.outputTokens", "ai.usage.completionTokens"),
        "total_tokens": ("ai.usage.totalTokens",),
        "cached_tokens": ("ai.usage.cachedInputTokens", "ai.usage.inputTokenDetails.cacheReadTokens"),
        "cache_write_tokens": ("ai.usage.inputTokenDetails.cacheWriteTokens",),
        "reasoning_tokens": ("ai.usage.reasoningTokens", "ai.usage.outputTokenDetails.reasoningTokens"),
    },
    capture_hint="Set recordInputs: true and recordOutputs: true in the call's telemetry options.",
)
