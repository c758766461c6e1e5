"""A call's token counts, brought from each library's accounting to one.

In an Interaction the input count includes cached, cache-write and audio tokens, and the output count includes
reasoning and audio tokens. Libraries differ in which of those they count apart.
"""

import math
from collections.abc import Mapping
from typing import Any

from spanguard.genai.dialects.dialect import Count
from spanguard.genai.shapes.json_text import parse
from spanguard.genai.spans import Attributes, plain
from spanguard.model.interaction import Interaction

Counts = dict[Count, int]

_LARGEST_COUNT = 1 << 40
_PLAIN_COUNTS = frozenset({"input_tokens", "output_tokens", "total_tokens"})
# The fields of the usage objects that providers and frameworks return. A dot leads into an inner object.
_FIELDS: dict[Count, str] = {
    "input_tokens": "prompt_tokens input_tokens inputTokens promptTokens prompt_token_count promptTokenCount input",
    "output_tokens": "completion_tokens output_tokens outputTokens completionTokens candidates_token_count "
    "candidatesTokenCount output",
    "total_tokens": "total_tokens totalTokens total_token_count totalTokenCount total tokens",
    "cached_tokens": "prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens "
    "input_token_details.cache_read input_token_details.cached_tokens cached_tokens prompt_cached_tokens "
    "prompt_cache_hit_tokens cached_content_token_count cachedContentTokenCount cachedContentTokens cachedInputTokens",
    "cache_write_tokens": "prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens "
    "prompt_tokens_details.cache_creation_tokens input_token_details.cache_creation prompt_cache_creation_tokens",
    "reasoning_tokens": "completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens "
    "output_token_details.reasoning completion_reasoning_tokens reasoningTokens",
    "audio_input_tokens": "prompt_tokens_details.audio_tokens input_token_details.audio "
    "input_token_details.audio_tokens prompt_audio_tokens",
    "audio_output_tokens": "completion_tokens_details.audio_tokens output_token_details.audio "
    "output_token_details.audio_tokens completion_audio_tokens",
    "extra_cached_tokens": "cache_read_input_tokens cacheReadInputTokens input_cache_read input_cached_tokens",
    "extra_cache_write_tokens": "cache_creation_input_tokens cacheWriteInputTokens input_cache_creation "
    "input_cache_write_tokens",
    "extra_reasoning_tokens": "thoughts_token_count thoughtsTokenCount thoughtsTokens output_reasoning "
    "output_reasoning_tokens",
    "extra_audio_input_tokens": "input_audio input_audio_tokens",
    "extra_audio_output_tokens": "output_audio output_audio_tokens",
}
# LangChain, and Langfuse after it, give Anthropic's cache writes only by lifetime: five minutes and an hour.
_WRITES_BY_LIFETIME: dict[Count, tuple[str, str]] = {
    "cache_write_tokens": (
        "input_token_details.ephemeral_5m_input_tokens",
        "input_token_details.ephemeral_1h_input_tokens",
    ),
    "extra_cache_write_tokens": ("input_cache_creation_5m", "input_cache_creation_1h"),
}
_COUNT_OF_FIELD = {field: name for name, fields in _FIELDS.items() for field in fields.split()}
_INNER_OBJECTS = frozenset(field.partition(".")[0] for field in _COUNT_OF_FIELD if "." in field)
USAGE_FIELDS = frozenset(f"{_FIELDS['input_tokens']} {_FIELDS['output_tokens']}".split())


def counts_in_attributes(attributes: Attributes, keys: tuple[tuple[Count, str], ...]) -> Counts:
    counts: Counts = {}
    for name, key in keys:
        value = attributes[key]
        count = value.int_value
        if 0 < count < _LARGEST_COUNT:
            counts[name] = count
        elif value.string_value[:1] == b"{":  # LangSmith writes an inner object of its usage as one attribute
            details = counts_in_object({key.rpartition(".")[2]: parse(value.string_value)[0]})
            counts.update(details)
        elif (count := as_count(plain(value))) is not None:
            counts.setdefault(name, count)
    return counts


def counts_in_object(usage: Mapping[str, Any]) -> Counts:
    fields = dict(usage)
    for key in _INNER_OBJECTS.intersection(usage):
        if isinstance(inner := usage[key], dict):
            fields.update({f"{key}.{field}": value for field, value in inner.items()})
    counts: Counts = {}
    for field, value in fields.items():
        if field in _COUNT_OF_FIELD and (count := as_count(value)) is not None:
            counts[_COUNT_OF_FIELD[field]] = count
    for name, (short, long) in _WRITES_BY_LIFETIME.items():
        if short in fields or long in fields:
            counts["cache_write_1h_tokens"] = for_an_hour = as_count(fields.get(long)) or 0
            counts[name] = counts.get(name) or for_an_hour + (as_count(fields.get(short)) or 0)
    return counts


def has_totals(counts: Counts) -> bool:
    return "input_tokens" in counts or "output_tokens" in counts


def has_details(counts: Counts) -> bool:
    return not _PLAIN_COUNTS.issuperset(counts) and any(counts[name] for name in counts.keys() - _PLAIN_COUNTS)


def as_count(value: Any) -> int | None:
    """Some libraries send numbers as strings."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return int(number) if 0 <= number < _LARGEST_COUNT else None


def fill_usage(call: Interaction, counts: Counts) -> None:
    read, written = counts.get("input_tokens"), counts.get("output_tokens")
    if call.failed and not (read or written):  # zeros stand for unknown
        return
    call.input_tokens, call.output_tokens = read, written
    beyond = counts["total_tokens"] - (read or 0) - (written or 0) if counts.get("total_tokens") else None
    if has_details(counts):
        _add_details(call, counts, beyond)
    elif beyond and beyond > 0 and written is not None and "gemini" in call.model:
        call.output_tokens = written + beyond  # its thoughts, which many libraries show only in the total


def _add_details(call: Interaction, counts: Counts, beyond: int | None) -> None:
    """`beyond` is what the library's own total has over input and output."""

    def detail(inside: Count, extra: Count) -> tuple[int, int]:
        return counts.get(inside) or counts.get(extra, 0), 0 if counts.get(inside) else counts.get(extra, 0)

    cached, extra_cached = detail("cached_tokens", "extra_cached_tokens")
    stored, extra_stored = detail("cache_write_tokens", "extra_cache_write_tokens")
    heard, extra_heard = detail("audio_input_tokens", "extra_audio_input_tokens")
    reasoned, extra_reasoned = detail("reasoning_tokens", "extra_reasoning_tokens")
    spoken, extra_spoken = detail("audio_output_tokens", "extra_audio_output_tokens")
    more_read, more_written = extra_cached + extra_stored + extra_heard, extra_reasoned + extra_spoken
    # The same key is used both ways, so the library's own sum decides where it has one.
    if beyond is not None and beyond != more_read + more_written:
        readings = ((0, 0), (0, reasoned), (cached + stored, 0), (cached + stored, reasoned))
        more_read, more_written = next((each for each in readings if sum(each) == beyond), (more_read, more_written))
    read, written = call.input_tokens, call.output_tokens
    if read is not None:
        # A part cannot be larger than its whole.
        read += more_read if cached + stored <= read + more_read else cached + stored
        heard -= counts.get("cached_audio_tokens", 0)
        call.input_tokens, call.cached_tokens, call.cache_write_tokens = read, cached or None, stored or None
        call.cache_write_1h_tokens = min(counts.get("cache_write_1h_tokens", 0), stored) or None
        call.audio_input_tokens = max(min(heard, read - cached - stored), 0) or None
    if written is not None:
        written += more_written if reasoned <= written + more_written else reasoned
        call.output_tokens, call.audio_output_tokens = written, min(spoken, written) or None
