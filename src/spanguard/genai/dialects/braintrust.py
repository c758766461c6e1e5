"""Braintrust's attributes, which its Go, Java, Ruby and .NET SDKs write."""

from spanguard.genai.dialects.dialect import Dialect, SpanKind, common_kind, whole_key
from spanguard.genai.shapes.json_text import parse


def _kind(span_attributes: str) -> SpanKind | None:
    fields, _ = parse(span_attributes)
    return common_kind(str(fields["type"])) if isinstance(fields, dict) and "type" in fields else None


DIALECT = Dialect(
    name="braintrust",
    markers=(whole_key("braintrust.span_attributes"),),
    kinds={"braintrust.span_attributes": _kind},
    any_input=("braintrust.input_json", "braintrust.input", "gen_ai.prompt_json"),
    any_output=("braintrust.output_json", "braintrust.output", "gen_ai.completion_json"),
    request_bodies=("braintrust.metadata",),
    response_bodies=("braintrust.metrics",),
    capture_hint="Set braintrust.input_json and braintrust.output_json on the span.",
)
