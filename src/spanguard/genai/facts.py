"""The model, ids and token counts of a span."""

import math
from typing import Any

from spanguard.genai.dialects.registry import Layout
from spanguard.genai.shapes.json_text import parse
from spanguard.genai.shapes.parts import first_of, label_of
from spanguard.genai.spans import Attributes, plain, recorded
from spanguard.model.interaction import Interaction

_LARGEST_COUNT = 1 << 40
_LONGEST_LABEL = 512
_DEEPEST = 6
_NESTED_KEYS = (
    *("usage", "usage_metadata", "usageMetadata", "token_usage", "llm_output", "response_metadata", "meta", "_meta"),
    *("generations", "replies", "message", "kwargs", "prompt_tokens_details", "input_tokens_details"),
)
_COUNT_KEYS = {
    "input_tokens": ("prompt_tokens", "input_tokens", "inputTokens", "prompt_token_count", "promptTokenCount", "input"),
    "output_tokens": (
        *("completion_tokens", "output_tokens", "outputTokens"),
        *("candidates_token_count", "candidatesTokenCount", "output"),
    ),
    "cached_tokens": ("cached_tokens", "cache_read_input_tokens", "cached_content_token_count"),
}


def fill_facts(call: Interaction, attributes: Attributes, layout: Layout) -> None:
    for fact, key in layout.labels:
        value = attributes[key]
        if text := value.string_value:
            setattr(call, fact, text[:_LONGEST_LABEL].decode("utf-8", "replace").strip('"'))  # MLflow quotes them
        elif value.HasField("int_value"):
            setattr(call, fact, str(value.int_value))
    for fact, key in layout.counts:
        value = attributes[key]
        count = value.int_value
        if 0 < count < _LARGEST_COUNT or (count := _count(plain(value))) is not None:
            setattr(call, fact, count)
    if call.kind == "llm" and (layout.request_bodies or layout.response_bodies):
        _fill_from_bodies(call, attributes, layout)
    if not call.model:
        call.model = call.response_model
    if call.failed and not (call.input_tokens or call.output_tokens):  # zeros stand for unknown
        call.input_tokens = call.output_tokens = None
    # Anthropic counts cached tokens apart from the rest of the input.
    if call.cached_tokens and call.input_tokens is not None and call.cached_tokens > call.input_tokens:
        call.input_tokens += call.cached_tokens


def _count(value: Any) -> int | None:
    """Some libraries send numbers as strings."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return int(number) if 0 <= number < _LARGEST_COUNT else None


def _body(value: Any) -> Any:
    content = recorded(value)
    return parse(content)[0] if isinstance(content, bytes) else content


def _fill_from_bodies(call: Interaction, attributes: Attributes, layout: Layout) -> None:
    for key in layout.request_bodies:
        if not call.model and isinstance(request := _body(attributes[key]), dict):
            call.model = label_of(request, ("model", "model_name", "modelId"))[:_LONGEST_LABEL]
    for key in layout.response_bodies:
        if not (call.response_id and call.input_tokens is not None):
            _fill_from_response(call, _body(attributes[key]))


def _fill_from_response(call: Interaction, body: Any, depth: int = 0) -> None:
    while isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict) or depth > _DEEPEST:
        return
    # Messages and tool calls have ids too. A response is what names its model.
    if model := label_of(body, ("model", "model_name", "model_version", "modelVersion")):
        call.response_model = call.response_model or model[:_LONGEST_LABEL]
        call.response_id = call.response_id or label_of(body, ("id", "response_id", "responseId"))[:_LONGEST_LABEL]
    for fact, keys in _COUNT_KEYS.items():
        if getattr(call, fact) is None and (count := first_of(body, keys)) is not None:
            setattr(call, fact, _count(count))
    for key in _NESTED_KEYS:
        if key in body:
            _fill_from_response(call, body[key], depth + 1)
