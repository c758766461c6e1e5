"""The model, ids and token counts of a span."""

from typing import Any

import re2

from spanguard.genai.dialects.registry import ParsedSpan
from spanguard.genai.shapes.json_text import label_of, parse
from spanguard.genai.shapes.reprs import is_object_repr, read_repr
from spanguard.genai.spans import recorded
from spanguard.genai.usage import (
    USAGE_FIELDS,
    Counts,
    counts_in_attributes,
    counts_in_object,
    fill_usage,
    has_details,
    has_totals,
)
from spanguard.model.interaction import Interaction

_LONGEST_LABEL = 512
_DEEPEST = 6
# Most libraries keep this count only in the provider's usage, at any depth. In a text its quote would be escaped.
_HOUR_LONG_WRITES = re2.compile(rb'(?:ephemeral_1h_input|cache_write_1h)_tokens": ?(\d{1,9})')
_NESTED_KEYS = (
    *("usage", "usage_metadata", "usageMetadata", "token_usage", "llm_output", "response_metadata", "meta", "_meta"),
    *("generations", "replies", "message", "kwargs"),
)


def fill_facts(call: Interaction, span: ParsedSpan) -> None:
    attributes, layout = span.attributes, span.layout
    for fact, key in layout.labels:
        value = attributes[key]
        if text := value.string_value:
            setattr(call, fact, text[:_LONGEST_LABEL].decode("utf-8", "replace").strip('"'))  # MLflow quotes them
        elif value.HasField("int_value"):
            setattr(call, fact, str(value.int_value))
    counts = counts_in_attributes(attributes, layout.counts)
    if call.kind == "llm" and (layout.request_bodies or layout.response_bodies):
        counts = _fill_from_bodies(call, span, counts)
    if not call.model:
        call.model = call.response_model
    if counts:
        fill_usage(call, counts)
        if call.cache_write_tokens and not call.cache_write_1h_tokens:
            bodies = (attributes[key].string_value for key in layout.response_bodies)
            if found := next(filter(None, map(_HOUR_LONG_WRITES.search, bodies)), None):
                call.cache_write_1h_tokens = min(int(found[1]), call.cache_write_tokens) or None


def _body(value: Any) -> Any:
    content = recorded(value)
    body = parse(content)[0] if isinstance(content, bytes) else content
    return read_repr(body) if is_object_repr(body) else body


def _fill_from_bodies(call: Interaction, span: ParsedSpan, counts: Counts) -> Counts:
    """Gives the fullest counts. Those of two places are never mixed, as their accounting may differ."""
    for key in span.layout.request_bodies:
        if not call.model and isinstance(request := _body(span.attributes[key]), dict):
            call.model = label_of(request, ("model", "model_name", "modelId"))[:_LONGEST_LABEL]
            call.provider = call.provider or label_of(request, ("provider",))[:_LONGEST_LABEL]
    for key in span.layout.response_bodies:
        if call.response_id and "input_tokens" in counts:
            break
        usages: list[Counts] = []
        _fill_from_response(call, _body(span.attributes[key]), usages)
        for usage in filter(has_totals, usages):
            if not has_totals(counts) or (has_details(usage) and not has_details(counts)):
                counts = usage
    return counts


def _fill_from_response(call: Interaction, body: Any, usages: list[Counts], depth: int = 0) -> None:
    while isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict) or depth > _DEEPEST:
        return
    # Messages and tool calls have ids too. A response is what names its model.
    if model := label_of(body, ("model", "model_name", "model_version", "modelVersion")):
        call.response_model = call.response_model or model[:_LONGEST_LABEL]
        call.response_id = call.response_id or label_of(body, ("id", "response_id", "responseId"))[:_LONGEST_LABEL]
    if not USAGE_FIELDS.isdisjoint(body):
        usages.append(counts_in_object(body))
    for key in filter(body.__contains__, _NESTED_KEYS):
        _fill_from_response(call, body[key], usages, depth + 1)
