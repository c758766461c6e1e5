"""How to make each library record what is said."""

from spanguard.genai.dialects import semconv
from spanguard.genai.dialects.registry import DIALECTS

_BY_DIALECT = {dialect.name: dialect.capture_hint for dialect in DIALECTS}
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

# Libraries that share a dialect have different switches. The first start of a scope's name that matches wins.
_BY_LIBRARY = {
    "opentelemetry.instrumentation.openai_v2": f"Set {_CAPTURE}=true and export logs to spanguard too.",
    "opentelemetry.instrumentation.genai.": semconv.DIALECT.capture_hint,
    "opentelemetry.instrumentation.google_genai": semconv.DIALECT.capture_hint,
    "opentelemetry.instrumentation.botocore": f"Set {_CAPTURE}=true and export logs to spanguard too.",
    "opentelemetry.instrumentation.": _BY_DIALECT["openllmetry"],
    "traceloop": _BY_DIALECT["openllmetry"],
    "@traceloop/": _BY_DIALECT["openllmetry"],
    "com.anthropic.sdk": "Set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content.",
    "openlit": "Pass capture_message_content=True to openlit.init.",
    "pydantic-ai": _BY_DIALECT["pydantic_ai"],
    "logfire": _BY_DIALECT["logfire"],
    "litellm": _BY_DIALECT["litellm"],
    "gen_ai": _BY_DIALECT["vercel"],
    "strands": "Remove gen_ai_unredacted_attributes= from OTEL_SEMCONV_STABILITY_OPT_IN.",
    "gcp.vertex.agent": _BY_DIALECT["google_adk"],
    "org.springframework": _BY_DIALECT["spring_ai"],
    "langtrace": "Set TRACE_PROMPT_COMPLETION_DATA=true.",
    "semantic_kernel": "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true and export "
    "logs to spanguard too.",
    "microsoft.semantickernel": "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true.",
    "experimental.microsoft.extensions.ai": "Set EnableSensitiveData = true in UseOpenTelemetry.",
}


def capture_hint(dialect: str, library: str) -> str:
    """The setting that turns on content capture for spans of this dialect and instrumentation scope."""
    by_library = (hint for start, hint in _BY_LIBRARY.items() if library.lower().startswith(start))
    return next(by_library, None) or _BY_DIALECT.get(dialect) or semconv.DIALECT.capture_hint
