"""Verdicts as OTLP export requests, joined from serialized pieces."""

import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b

from spanguard import __version__
from spanguard.common.cache import CACHE
from spanguard.config.policies import ResultSettings
from spanguard.model import attributes as names
from spanguard.model.interaction import Interaction, SpanRef
from spanguard.model.telemetry import Signal, Tenant
from spanguard.model.verdict import Outcome, Verdict
from spanguard.otlp.wire import delimited, varint
from spanguard.results import fields

_SPAN_LENGTH_NS = 1000
_SAMPLED = 0x01
_MAX_REMEMBERED = 1024

# Field numbers are those of opentelemetry/proto/{trace,logs,common}/v1.
_SPAN_ATTRIBUTE, _LOG_ATTRIBUTE = 9, 6
_SCOPE = delimited(1, delimited(1, names.SCOPE.encode()) + delimited(2, __version__.encode()))
_KIND_INTERNAL = b"\x30\x01"
_double = struct.Struct("<d").pack
_times_and_flags = struct.Struct("<BQBQ2sI").pack  # fields 7, 8 and 16 of a span
_log_times_and_flags = struct.Struct("<BQBQBI").pack  # fields 1, 11 and 8 of a log record

_Place = tuple[Tenant, bytes, bytes]  # with the resource and its schema URL


def _any_value(value: object) -> bytes:
    if isinstance(value, str):
        return delimited(1, value.encode())
    if isinstance(value, bool):
        return b"\x10" + varint(value)
    if isinstance(value, int):
        return b"\x18" + varint(value)
    if isinstance(value, list):
        return delimited(5, b"".join([delimited(1, _any_value(item)) for item in value]))
    return b"\x21" + _double(value)


def _attribute(field: int, key: str, value: object) -> bytes:
    return delimited(field, delimited(1, key.encode()) + delimited(2, _any_value(value)))


_repeated_attribute = lru_cache(maxsize=_MAX_REMEMBERED, typed=True)(_attribute)


def _attributes(field: int, attributes: fields.Attributes) -> bytes:
    return b"".join(
        [
            (_attribute if isinstance(value, list | float) else _repeated_attribute)(field, key, value)
            for key, value in attributes.items()
        ]
    )


_DURATION_PREFIX = _attribute(_SPAN_ATTRIBUTE, names.DURATION, 0.0)[:-8]


def _span_id(seed: bytes) -> bytes:
    return blake2b(seed, digest_size=8).digest()


def _context(span: SpanRef, is_inline: bool) -> bytes:
    """What all result spans of one evaluated span share."""
    end = max(span.start_ns, span.end_ns)
    start = span.start_ns if is_inline else max(span.start_ns, end - _SPAN_LENGTH_NS)
    context = delimited(1, span.trace_id) + _times_and_flags(0x39, start, 0x41, end, b"\x85\x01", span.flags)
    return context + delimited(3, span.trace_state) if span.trace_state else context


def _item(*pieces: bytes) -> bytes:
    body = b"".join(pieces)
    return b"\x12" + varint(len(body)) + body


class ResultEncoder:
    """The writer of verdicts as OTLP spans and log records."""

    def __init__(self, settings: ResultSettings) -> None:
        self._settings = settings

    def encode(self, outcomes: Iterable[Outcome]) -> list[tuple[Tenant, Signal, bytes, int]]:
        """One request for each tenant and signal, with the number of spans or log records in it."""
        spans: dict[_Place, list[bytes]] = defaultdict(list)
        events: dict[_Place, list[bytes]] = defaultdict(list)
        settings = self._settings
        for outcome in outcomes:
            call = outcome.interaction
            if (span := call.span) is None:
                continue
            place = call.tenant, span.resource, span.resource_schema_url
            for verdict in outcome.verdicts:
                # A check in a trace that its caller does not record is worth a span only if it went wrong.
                is_unrecorded = call.is_inline and not span.flags & _SAMPLED
                if not fields.gets_summary(verdict, "findings" if is_unrecorded else settings.detail):
                    continue
                if span.from_log:
                    events[place] += self._records(verdict, span, outcome)
                else:
                    self._add_spans(spans[place], verdict, span, call)
                    if settings.events and (records := _events(verdict, span, call)):
                        events[place] += records
        return _requests("traces", spans) + _requests("logs", events)

    def _records(self, verdict: Verdict, span: SpanRef, outcome: Outcome) -> Iterator[bytes]:
        """The verdict of a call that has no span, as log records with the attributes that its spans would have."""
        call = outcome.interaction
        model = fields.evaluated_model(call)
        context = _log_context(span, span.parent_id)
        ids = {names.CONVERSATION_ID: call.conversation_id, names.RESPONSE_ID: call.response_id}
        known: fields.Attributes = {key: outcome.redactor.name(text) for key, text in ids.items() if text}
        summary = fields.summary_attributes(verdict, model) | known | {names.DURATION: verdict.duration_ms}
        yield _record(context, names.VERDICT_EVENT, f"{verdict.policy}: {verdict.status}", summary)
        shown = {guard.name for guard in fields.guards_with_spans(verdict, self._settings)}
        if self._settings.events:
            shown.update(guard.name for guard in fields.guards_with_events(verdict))
        for guard in (guard for guard in verdict.guards if guard.name in shown):
            attributes = fields.guard_attributes(guard, verdict, model) | fields.event_attributes(guard, verdict, call)
            yield _record(context, names.EVALUATION_EVENT, f"{guard.name}: {guard.status}", attributes | known)

    def _add_spans(self, items: list[bytes], verdict: Verdict, span: SpanRef, call: Interaction) -> None:
        model = fields.evaluated_model(call)
        context = _context(span, call.is_inline)
        if call.is_inline:
            summary_id, parent_id = span.span_id, span.parent_id
        else:
            summary_id, parent_id = _span_id(call.key() + verdict.policy.encode()), span.span_id
        ids = b"\x12\x08" + summary_id + delimited(4, parent_id)
        items.append(_item(context, ids, _summary(verdict, model), _DURATION_PREFIX, _double(verdict.duration_ms)))
        if verdict.clean and self._settings.detail != "full":
            return
        for guard in fields.guards_with_spans(verdict, self._settings):
            ids = delimited(2, _span_id(span.trace_id + summary_id + guard.name.encode())) + delimited(4, summary_id)
            attributes = fields.guard_attributes(guard, verdict, model)
            items.append(_item(context, ids, _named(guard.name + names.GUARD_SUFFIX, attributes)))


def _summary(verdict: Verdict, model: str) -> bytes:
    """A summary span's name and attributes, but for its duration. Most calls' are alike."""
    key = _summary, verdict.policy, verdict.version, model, verdict.clean or fields.summary_traits(verdict)
    body: bytes | None = CACHE.get(key)
    if body is None:
        body = _named(verdict.policy + names.SUMMARY_SUFFIX, fields.summary_attributes(verdict, model))
        CACHE.put(key, body, len(body) + len(model))
    return body


def _named(name: str, attributes: fields.Attributes) -> bytes:
    return delimited(5, name.encode()) + _KIND_INTERNAL + _attributes(_SPAN_ATTRIBUTE, attributes)


def _log_context(span: SpanRef, span_id: bytes) -> bytes:
    end = max(span.start_ns, span.end_ns)
    times = _log_times_and_flags(0x09, end, 0x59, end, 0x45, span.flags & 0xFF)
    return times + delimited(9, span.trace_id) + delimited(10, span_id) if span_id else times


def _record(context: bytes, name: str, body: str, attributes: fields.Attributes) -> bytes:
    named = delimited(5, _any_value(body)) + delimited(12, name.encode())
    return _item(context, named, _attributes(_LOG_ATTRIBUTE, attributes))


def _events(verdict: Verdict, span: SpanRef, call: Interaction) -> list[bytes]:
    context = _log_context(span, span.span_id) + delimited(12, names.EVALUATION_EVENT.encode())
    return [
        _item(context, _attributes(_LOG_ATTRIBUTE, fields.event_attributes(guard, verdict, call)))
        for guard in fields.guards_with_events(verdict)
    ]


def _requests(signal: Signal, items_by_place: dict[_Place, list[bytes]]) -> list[tuple[Tenant, Signal, bytes, int]]:
    groups: dict[Tenant, list[bytes]] = defaultdict(list)
    counts: Counter[Tenant] = Counter()
    for (tenant, resource, schema_url), items in items_by_place.items():
        schema = delimited(3, schema_url) if schema_url else b""
        groups[tenant].append(delimited(1, delimited(1, resource) + delimited(2, _SCOPE + b"".join(items)) + schema))
        counts[tenant] += len(items)
    return [(tenant, signal, b"".join(groups[tenant]), count) for tenant, count in counts.items()]
