"""LiteLLM's copy of the provider's request and response, written as Python literals under `llm.PROVIDER.*`.

It is the only record of a call when a later call overwrites the app's span.
"""

import ast
from functools import partial
from typing import Any

from spanguard.genai.dialects.dialect import Dialect, Gathered, SpanKind
from spanguard.genai.shapes.json_text import as_text, parse
from spanguard.genai.spans import Attributes, text_at

_PROVIDERS = ("openai", "azure", "anthropic", "bedrock", "vertex_ai", "gemini", "groq", "mistral", "ollama", "None")
_LONGEST_LITERAL = 1 << 18  # a syntax tree takes about a hundred times the memory of its source


def _keys(*fields: str) -> tuple[str, ...]:
    return tuple(f"llm.{provider}.{field}" for field in fields for provider in _PROVIDERS)


def _literal(text: str) -> Any:
    if len(text) > _LONGEST_LITERAL or not text.startswith(("[", "{")):
        return text
    try:
        # The trip through JSON leaves only the types that the readers know.
        return parse(as_text(ast.literal_eval(text)))[0]
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def _first_literal(attributes: Attributes, keys: tuple[str, ...]) -> Any:
    return _literal(text_at(attributes, *keys)) or None


_CONVERSATIONS, _SYSTEMS = _keys("messages", "contents"), _keys("system", "instructions")
_ANSWERS = _keys("choices", "output", "content", "candidates")


def _request(attributes: Attributes) -> dict[str, Any] | None:
    conversation = _first_literal(attributes, _CONVERSATIONS)
    return conversation and {"system": _first_literal(attributes, _SYSTEMS), "input": conversation}


def _is_call(_: str) -> SpanKind:
    return "llm"


DIALECT = Dialect(
    name="litellm",
    markers=(b"llm.",),
    kinds=dict.fromkeys(_CONVERSATIONS + _ANSWERS, _is_call),
    input=(Gathered(_request, _CONVERSATIONS),),
    output=(Gathered(partial(_first_literal, keys=_ANSWERS), _ANSWERS),),
    facts={"response_model": _keys("model"), "response_id": _keys("id"), "user_id": _keys("user")},
    response_bodies=_keys("usage"),
    is_copy=True,
    capture_hint="Set litellm.turn_off_message_logging = False and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY.",
)
