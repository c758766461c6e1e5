"""Tells what a span is from its attributes. Names and scopes prove nothing: libraries write onto others' spans."""

from spanguard.genai.dialects.dialect import Dialect, SpanKind
from spanguard.genai.dialects.registry import SPEECH_SPANS, ParsedSpan
from spanguard.genai.spans import text_at

# Baggage can copy a model's name onto every span of a request.
_OTHER_WORK = ("http.request.method", "http.method", "db.system", "db.system.name", "messaging.system")
_CONTENT_PREFIXES = (
    *(f"gen_ai.prompt.{digit}" for digit in range(10)),
    *("gen_ai.completion.", "gen_ai.input.messages", "gen_ai.output.messages"),
    *("llm.input_messages.", "llm.output_messages.", "llm.prompts", "llm.completions", "llm.response", "llm.output"),
)
_CONTENT_KEYS = ("gen_ai.prompt", "gen_ai.completion", "llm.prompt", "llm.completion", "llm.input")


def classify(span: ParsedSpan) -> tuple[SpanKind, Dialect | None]:
    """The span's kind, and the dialect that named it."""
    found: tuple[SpanKind, Dialect] | None = None
    for key, kind_of, dialect in span.layout.kinds:
        kind = kind_of(span.attributes[key].string_value.decode("utf-8", "replace"))
        if kind == "ignored" and (found is None or found[0] != "retriever"):  # LangSmith calls retrieval embedding
            return kind, dialect
        if kind is not None and (found is None or found[0] == "chain" != kind):
            found = kind, dialect
    if found is None:
        return _kind_by_evidence(span), None
    kind, dialect = found
    if kind == "llm" and dialect.is_wrapper and not span.message.dropped_attributes_count:
        return "chain" if dialect.is_wrapper(span.attributes) else kind, dialect
    return found


def _kind_by_evidence(span: ParsedSpan) -> SpanKind:
    """The key that names the kind may never have been set, or may be among those that the SDK dropped."""
    attributes, layout = span.attributes, span.layout
    model = text_at(attributes, *(key for fact, key in layout.labels if fact.endswith("model")))
    if "embed" in model.lower() or span.message.name in SPEECH_SPANS:
        return "ignored"
    if not model and layout.tool_name:
        return "tool"
    if any(key.startswith(_CONTENT_PREFIXES) or key in _CONTENT_KEYS for key in attributes):
        return "llm"
    if any(event.name.startswith(b"gen_ai.") and b"evaluation" not in event.name for event in span.message.events):
        return "llm"
    if not model and "gen_ai.agent.name" in attributes and "gen_ai.system" not in attributes:
        return "chain"
    if layout.counts and any(fact != "conversation_id" and fact != "user_id" for fact, _ in layout.labels):
        return "llm"
    if any(key in attributes for key in _OTHER_WORK):
        return "ignored"
    return "llm" if model else "ignored"
