"""Takes the content out of an OTLP request: prompts, answers, reasoning, tool data and documents.

A GenAI span or log record keeps only what is known to be metadata. ordinary.py has the other items.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import msgspec
from google.protobuf.message import DecodeError

from spanguard.detectors.patterns import Pattern, to_utf8
from spanguard.detectors.secrets.names import nested
from spanguard.masking.attributes import KeyValue, key_filter, key_of
from spanguard.masking.metadata import event_names, genai_items, holds, is_measure, is_metadata
from spanguard.masking.ordinary import DROPPED, with_dropped_value, without_content
from spanguard.masking.pieces import AnyValue, taken_apart, with_items
from spanguard.masking.repeats import TraceContent
from spanguard.model import attributes as names
from spanguard.model.telemetry import Signal, Tenant
from spanguard.otlp.wire import delimited

_LONGEST_METADATA = 512  # bytes of a serialized attribute, unless it is a map of settings
_LONGEST_SETTINGS = 1 << 16
_MOST_REMEMBERED = 20_000
_LONGEST_NAME, _MOST_WORDS_IN_NAME = 128, 6
_NUMBER = Pattern(r"\A\d{1,12}(?:\.\d+)?\z")
# A judge's explanation may quote the call. That of a detector lists types, or has fixed wording.
_TYPES_FOUND = Pattern(r"\AFound \w+(?: \(\d+\))?(?:, \w+(?: \(\d+\))?)*\z")
_EXPLANATION = names.EVALUATION_EXPLANATION.encode()
_FIXED_WORDING = frozenset(
    delimited(1, names.EVALUATION_NAME.encode()) + delimited(2, delimited(1, guard))
    for guard in (b"prompt-injection", b"agent-hijack")
)
_TITLES = (b"trace.name", b"trace_name", b"thread.name", b"thread_name")  # apps take these from the question
_FLAGS = (b"true", b"false")
_URL_KEYS = (b"url.full", b"http.url", b"http.target", b"gen_ai.request.base_url")


class ContentDropper:
    """Use one for each thread. `keep_attributes` are the user's own metadata."""

    def __init__(self, keep_attributes: Iterable[str] = ()) -> None:
        self._is_kept = key_filter(keep_attributes)
        self._short_attribute = lru_cache(_MOST_REMEMBERED)(self._attribute)

    def drop(self, signal: Signal, body: bytes, tenant: Tenant = ()) -> bytes:
        """`body` itself if it has no content. Raises DecodeError if it is not a request."""
        if signal == "metrics":
            return body
        request, lists = taken_apart(signal, body)
        content, changed = TraceContent(tenant), set()
        for (number, index), item in genai_items(signal, lists):
            lists[number][index] = self._without_content(signal, item, content)
            changed.add((number, index))
        content.remember()
        for number, items in enumerate(lists):
            ordinary = {index: item for index, item in enumerate(items) if (number, index) not in changed}
            for index, left in without_content(signal, ordinary, content):
                items[index] = left
                changed.add((number, index))
        return with_items(request, lists) if changed else body

    def _without_content(self, signal: Signal, item: Any, content: TraceContent) -> bytes:
        events = list(item.events) if signal == "traces" else []
        taken: list[bytes] = []
        for holder in (item, *events, *(item.links if signal == "traces" else ())):
            given = holder.attributes[:]
            left = self._metadata(given, taken)
            if not _FIXED_WORDING.isdisjoint(left):
                left += (each for each in given if key_of(each) == _EXPLANATION and each not in left)
            holder.attributes[:] = left
        if signal == "logs":
            body = AnyValue.FromString(item.body)
            is_event_name = b"." in body.string_value and is_metadata("code", body.string_value)
            if not (is_event_name and any(body.string_value.endswith(name) for name in event_names(item))):
                taken.append(item.body)
                item.body = body.SerializeToString() if body.HasField("kvlist_value") and _keep(body, b"") else b""
            if not item.body:
                item.ClearField("body")
        elif item.status.message:
            item.status.ClearField("message")
        content.add(item.trace_id, taken)
        for index, attribute in enumerate(item.attributes[:]):
            if attribute.count(b" ") >= 3 and (key := key_of(attribute)).endswith(_TITLES):
                title = KeyValue.FromString(attribute).value.string_value
                if content.is_repeated_in(item.trace_id, title):
                    item.attributes[index] = with_dropped_value(key)
        for named in (item, *events) if signal == "traces" else ():
            named.name = _name(named.name, item, content)
        item.DiscardUnknownFields()
        return bytes(item.SerializeToString())

    def _metadata(self, attributes: Iterable[bytes], taken: list[bytes]) -> list[bytes]:
        left = []
        for attribute in attributes:
            read = self._attribute if len(attribute) > _LONGEST_METADATA else self._short_attribute
            if kept := read(attribute):
                left.append(kept)
            else:
                taken.append(attribute)
        return left

    def _attribute(self, serialized: bytes) -> bytes:
        """What is left of it, which may be nothing."""
        try:
            if holds(key_of(serialized)) == "content":
                return b""
            attribute = KeyValue.FromString(serialized)
        except DecodeError:
            return b""
        key, value = attribute.key, attribute.value
        if self._is_kept(key) and holds(key) != "content":
            return serialized
        if key in _URL_KEYS:
            value.string_value = value.string_value.partition(b"?")[0]
        is_kept = _keep(value, key) or (key == _EXPLANATION and _TYPES_FOUND.occurs_in(value.string_value))
        return bytes(attribute.SerializeToString()) if is_kept else b""


def _keep(value: Any, key: bytes) -> bool:
    """Leaves only the metadata in a value, and tells whether there is any."""
    kind, held = value.WhichOneof("value"), holds(key)
    if held == "content" or kind == "bytes_value":
        return False
    if kind == "kvlist_value":
        return _keep_some(value.kvlist_value.values, lambda pair: _keep(pair.value, nested(key, pair.key)))
    if kind == "array_value":
        return held != "unknown" and _keep_some(value.array_value.values, lambda item: _keep(item, key))
    if kind != "string_value":
        return True
    if held == "settings" and len(value.string_value) <= _LONGEST_SETTINGS:
        try:
            settings = _settings(msgspec.json.decode(value.string_value, type=dict[str, Any]))
        except (ValueError, RecursionError):
            return False
        value.string_value = msgspec.json.encode(settings)
        return bool(settings)
    return _is_metadata_text(key, value.string_value)


def _keep_some(values: Any, keep: Callable[[Any], bool]) -> bool:
    for index in reversed(range(len(values))):
        if not keep(values[index]):
            del values[index]
    return len(values) > 0


def _is_metadata_text(key: bytes, text: bytes) -> bool:
    return is_metadata(holds(key), text) or (_NUMBER.occurs_in(text) and is_measure(key)) or text in _FLAGS


def _settings(settings: dict[str, Any]) -> dict[str, Any]:
    left: dict[str, Any] = {}
    for name, value in settings.items():
        key = to_utf8(name)
        if holds(key) == "content" and not (isinstance(value, int | float) and name in ("input", "output")):
            continue
        if isinstance(value, dict):
            if holds(key) == "settings" and (inner := _settings(value)):
                left[name] = inner
        elif is_metadata("code", key) and all(
            _is_metadata_text(key, to_utf8(each)) if isinstance(each, str) else isinstance(each, int | float)
            for each in (value if isinstance(value, list) and holds(key) == "code" else [value])
        ):
            left[name] = value
    return left


def _name(name: bytes, item: Any, content: TraceContent) -> bytes:
    """Some frameworks name a span after its task or its question."""
    words = name.split()
    if len(words) < 3 and len(name) <= _LONGEST_NAME:
        return name
    is_label = len(words) > 1 and any(b" ".join(words[1:]) in attribute for attribute in item.attributes)
    is_long = len(name) > _LONGEST_NAME or len(words) > _MOST_WORDS_IN_NAME
    said = name.removesuffix(b".task")  # as OpenLLMetry names CrewAI's tasks
    return DROPPED if not is_label and (is_long or content.is_repeated_in(item.trace_id, said)) else name
