"""Reads a span with numbered messages at the cost of its new ones.

The attributes of the earlier messages are the same run of bytes as in the call before, so that run is never parsed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from google.protobuf.unknown_fields import UnknownFieldSet
from stringzilla import contains, find

from spanguard.common.history import HistoryCache
from spanguard.genai.dialects.indexed import numbered_messages
from spanguard.genai.dialects.registry import ParsedSpan, layout_of, parse_whole
from spanguard.genai.shapes.history import MESSAGE_OVERHEAD
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.genai.shapes.prompt_fields import with_history_fields
from spanguard.genai.spans import Attributes, Origin, parse_mapped
from spanguard.model.telemetry import Tenant

_PREFIXES = (b"llm.input_messages.", b"gen_ai.prompt.")
_SIXTH = b".5."  # only a conversation of some length has this number
_NUMBER = re.compile(rb"\d{1,6}(?=\.)")
# What stands before a key: the tag and length of an attribute, and those of its key.
_HEADER = re.compile(rb"\x4a[\x80-\xff]{0,4}[\x00-\x7f]\x0a[\x00-\x7f]\Z")
_LONGEST_HEADER = 8


def parse_call(raw: bytes, origin: Origin, tenant: Tenant) -> ParsedSpan:
    """Like `parse_whole`, but without the attributes of messages that were read before. Raises DecodeError."""
    for prefix in _PREFIXES if contains(raw, _SIXTH) else ():
        if contains(raw, prefix[:-1] + _SIXTH):
            with suppress(Exception):  # the general way reads any layout, and reports a fault of the reader
                return _parse_new(raw, origin, prefix, tenant)
    return parse_whole(raw, origin)


def _parse_new(raw: bytes, origin: Origin, prefix: bytes, tenant: Tenant) -> ParsedSpan:
    start = _attribute_at(raw, find(raw, prefix + b"0."))
    starts = _message_starts(raw, prefix)
    last, last_start = next(starts)
    cache = HistoryCache((tenant, "attributes"), history := raw[start:last_start])
    ends = chain([len(history)], (place - start for _, place in starts))
    end, (first, known) = cache.resume(ends, (0, ParsedMessages(tenant=tenant)))
    parsed = known.copy()
    # Each piece parses only if it ends between two fields.
    span, answered = parse_mapped(raw[:start]), parse_mapped(history[end:])
    span.MergeFromString(raw[last_start:])
    name = prefix.decode()
    newest, messages = (numbered_messages(name, each.attributes) for each in (span, answered))
    is_orderly = (
        first <= last
        and _numbers(answered.attributes, name) == set(map(str, range(first, last)))
        and _numbers(span.attributes, name) - {""} == {str(last)}
        and len(answered.ListFields()) <= 1
        and all(isinstance(each, dict) and each["role"] for each in (*messages, *newest))
    )
    if not is_orderly or UnknownFieldSet(span) or UnknownFieldSet(answered):
        raise ValueError("the messages are not one run of attributes")
    parsed.add_items(messages, "user")
    cache.keep(len(history), (last, parsed.copy()), 2 * len(history) + MESSAGE_OVERHEAD * last)
    parsed.add_items(newest, "user")
    parsed.messages = with_history_fields(parsed.messages)
    return ParsedSpan(raw, origin, span, span.attributes, layout_of(span.attributes), {name: parsed})


def _numbers(attributes: Attributes, prefix: str) -> set[str]:
    """Of the messages that the keys belong to, with "" for any other key."""
    numbers = {key.removeprefix(prefix).partition(".")[0] if key.startswith(prefix) else "" for key in attributes}
    return {number if number.isdigit() else "" for number in numbers}


def _attribute_at(raw: bytes, key_start: int) -> int:
    if key_start < 0 or not (header := _HEADER.search(raw, max(0, key_start - _LONGEST_HEADER), key_start)):
        raise ValueError("it is no key")
    return header.start()


def _message_starts(raw: bytes, prefix: bytes) -> Iterator[tuple[int, int]]:
    """The numbers of the last few messages and where their attributes seem to start, latest first."""
    current, key_start, count = -1, len(raw), 0
    while (earlier := raw.rfind(prefix, 0, key_start)) >= 0:
        if not (found := _NUMBER.match(raw, earlier + len(prefix))):
            raise ValueError("it is no message")
        if (number := int(found[0])) != current >= 0:
            count += 1
            yield current, _attribute_at(raw, key_start)
        current, key_start = number, earlier
    if not count:
        raise ValueError("there is only one message")
