"""The fields of a request, a message or a part that are no part of its text, but are scanned all the same."""

from collections.abc import Set
from typing import Any

import re2

# Settings, figures and ids, in which providers and frameworks put nothing that was said.
_LABELS = frozenset(
    {"role", "type", "id", "index", "status", "object", "model", "created", "created_at", "createdAt", "timestamp"}
    | {"finish_reason", "finishReason", "stop_reason", "stopReason", "stop_sequence", "usage", "usage_metadata"}
    | {"usageMetadata", "logprobs", "cache_control", "providerOptions", "providerMetadata", "provider_data"}
    | {"call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "part_kind", "event.name", "gen_ai.system"}
)
OF_PARTS = _LABELS | frozenset(
    {"server_label", "server_name", "container_id", "approval_request_id", "namespace", "providerExecuted", "caller"}
    | {"state", "block_type"}
)
OF_MESSAGES = _LABELS | frozenset(
    {"container", "context_management", "additional_kwargs", "response_metadata", "tool_call_chunks", "token_usage"}
    | {"raw", "_role", "_meta", "function_call_name", "phase", "tools_added", "tools_removed"}
    | {"old_agent_id", "new_agent_id", "images", "kind", "model_name", "model_id", "run_id", "duration"}
    | {"request_timestamp", "provider_name", "provider_url", "provider_details", "provider_response_id", "state"}
    | {"conversation_id", "canonical_system"}
)
OF_BODIES = _LABELS | frozenset(
    {"tool_choice", "toolChoice", "tool_config", "function_call", "response_format", "stop", "stop_sequences"}
    | {"stream_options", "reasoning", "reasoning_effort", "thinking", "verbosity", "config", "generation_config"}
    | {"generationConfig", "safety_settings", "safetySettings", "modalities", "audio", "include", "truncation"}
    | {"logit_bias", "seed", "service_tier", "system_fingerprint", "previous_response_id", "prompt_cache_key"}
    | {"prompt_cache_retention", "anthropic_version", "model_version", "modelVersion", "modelId", "response_id"}
    | {"responseId", "generation_id", "prompt_feedback", "prompt_filter_results", "sdk_http_response", "completed_at"}
    | {"incomplete_details", "billing", "output_text", "native_finish_reason", "content_filter_results"}
    | {"safety_ratings", "safetyRatings", "avg_logprobs", "avgLogprobs", "generation_info", "llm_output", "run"}
    | {"ResponseMetadata", "api_key", "api_base", "base_url", "headers", "extra_headers", "automatic_function_calling"}
    | {"last_message", "exit_reason", "prompt_args", "model_request_parameters", "model_settings", "provider"}
)
_FREE_LABELS = frozenset({"id", "status", "state"})  # an app may put words of its own there
# These are known to stand beside the text. Prose in any other field may be content that the reader has misplaced.
_UNDERSTOOD = _FREE_LABELS | frozenset(
    {"name", "metadata", "meta", "user", "tags", "annotations", "citations", "title", "context", "artifact"}
    | {"grounding_metadata", "groundingMetadata", "citation_metadata", "citationMetadata", "provider_specific_fields"}
)
_OPAQUE = re2.compile(r"(?i)signature|encrypted")
_OMITTED = re2.compile(r"<\w+\.(?:Omit|NotGiven) object at 0x[0-9a-f]+>|NOT_GIVEN")
SMALLEST_NUMBER = 10**6  # a smaller one is a setting


def extra_fields(value: dict[str, Any], known: Set[str]) -> dict[str, Any]:
    """The fields that say something and are not `known`, or that hold words where a label belongs."""
    if value.keys() <= known and _FREE_LABELS.isdisjoint(value):
        return {}
    fields = {
        key: each for key, each in value.items() if key not in known or (key in _FREE_LABELS and holds_prose(each))
    }
    return _pruned(fields) or {}


def is_understood(fields: dict[str, Any]) -> bool:
    return not any(holds_prose(value) for key, value in fields.items() if key not in _UNDERSTOOD)


def is_given(value: Any) -> bool:
    """A client's placeholder for an argument that was left out may be recorded as its `repr`."""
    return value is not None and not (
        isinstance(value, str) and value.endswith((">", "_GIVEN")) and _OMITTED.fullmatch(value)
    )


def _pruned(value: Any, key: str = "") -> Any:
    if not (value and is_given(value)) or (key in ("model", "finish_reason", "usage") and not holds_prose(value)):
        return None
    if isinstance(value, dict):
        return {k: kept for k, v in value.items() if (kept := _pruned(v, k)) and not is_opaque(k, v)}
    if isinstance(value, list):
        return [kept for item in value if (kept := _pruned(item, key))]
    if isinstance(value, str):
        return None if key == "name" and value.replace("-", "").replace("_", "").isalpha() else value
    return value if isinstance(value, int) and value >= SMALLEST_NUMBER else None


def is_opaque(key: str, value: Any) -> bool:
    """A provider's sealed state. An email's signature has spaces."""
    return not holds_prose(value) and "@" not in str(value) and bool(_OPAQUE.search(key))


def holds_prose(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_prose, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and (" " in value or not value.isascii())
