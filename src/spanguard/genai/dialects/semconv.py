"""The OpenTelemetry GenAI conventions, present and past, with the keys that libraries add to them."""

from spanguard.genai.dialects.dialect import Dialect, SpanKind

_OPERATIONS: dict[str, SpanKind] = {
    "chat": "llm",
    "execute_tool": "tool",
    "retrieval": "retriever",
    "retrieve": "retriever",
    "invoke_agent": "agent",
    "agent": "agent",
}
_IGNORED_WORDS = ("guard", "embed", "evaluat", "judge", "moderat", "rerank", "image", "audio", "speech", "transcri")
_WRAPPER_WORDS = ("agent", "workflow", "chain", "step", "loop", "client", "memory", "fetch", "cancel", "delete")
_CALL_WORDS = ("chat", "completion", "generate", "generation", "response", "message", "converse", "inference", "llm")


def operation_kind(operation: str) -> SpanKind | None:
    """The set of operations is open: LiteLLM has `acompletion`, Semantic Kernel `chat.completions`."""
    if operation in _OPERATIONS:
        return _OPERATIONS[operation]
    operation = operation.lower()
    if any(word in operation for word in _IGNORED_WORDS):
        return "ignored"
    if any(word in operation for word in _CALL_WORDS) and not any(word in operation for word in _WRAPPER_WORDS):
        return "llm"
    return _OPERATIONS.get(operation, "chain") if operation not in ("", "unknown") else None


DIALECT = Dialect(
    name="gen_ai",
    markers=(b"gen_ai.",),
    kinds={"gen_ai.operation.name": operation_kind, "gen_ai.guardrail.status": lambda _: "ignored"},
    system=("gen_ai.system_instructions",),
    input=("gen_ai.input.messages", "gen_ai.prompt", "gen_ai.content.prompt", "gen_ai.request.messages"),
    output=("gen_ai.output.messages", "gen_ai.completion", "gen_ai.content.completion", "gen_ai.response.text"),
    tool_name=("gen_ai.tool.name",),
    tool_id=("gen_ai.tool.call.id",),
    tool_input=("gen_ai.tool.call.arguments", "gen_ai.tool.input", "tool_arguments"),
    tool_output=("gen_ai.tool.call.result", "gen_ai.tool.output", "tool_response"),
    query=("gen_ai.retrieval.query.text",),
    documents=("gen_ai.retrieval.documents",),
    facts={
        "model": ("gen_ai.request.model",),
        "response_model": ("gen_ai.response.model",),
        "provider": ("gen_ai.provider.name", "gen_ai.system"),
        "response_id": ("gen_ai.response.id",),
        "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        "cached_tokens": (
            "gen_ai.usage.cache_read.input_tokens",
            "gen_ai.usage.cache_read_input_tokens",
            "gen_ai.usage.cached_tokens",
        ),
        "conversation_id": ("gen_ai.conversation.id", "session.id"),
        "user_id": ("user.id", "enduser.id", "gen_ai.request.user", "gen_ai.user"),
        "prompt_key": ("gen_ai.prompt.name",),
        "prompt_version": ("gen_ai.prompt.version",),
    },
    capture_hint="Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental.",
)
