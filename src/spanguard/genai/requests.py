"""Picks one worker's GenAI spans and log records out of an export request."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from google.protobuf.message import DecodeError
from isal.isal_zlib import crc32
from msgspec import Struct

from spanguard.genai.classification import classify
from spanguard.genai.dialects.events import CALL_DETAILS, log_event
from spanguard.genai.dialects.registry import layout_of
from spanguard.genai.fragments.fragment import (
    EVENT_REPORTERS,
    SPAN_REPORTERS,
    Fragment,
    event_fragment,
    scope_reporter,
    span_fragment,
)
from spanguard.genai.indexed_history import parse_call
from spanguard.genai.markers import marked_items, names_user
from spanguard.genai.spans import Origin, parse_log, parse_span, read_origin
from spanguard.genai.window.step import Step, read_step
from spanguard.genai.window.twins import is_redundant, mark_twins_in_other_traces, without_reported_roots
from spanguard.model.telemetry import Signal, Tenant
from spanguard.otlp.schema import SHALLOW

_log = logging.getLogger(__name__)
Shard = tuple[int, int]  # this worker's number, and how many there are
_Scope = tuple[Any, Any, list[bytes]]  # a resource, one of its scopes, and that one's serialized items
_ONLY_CALLS, _ANY_SPAN = frozenset({"llm"}), frozenset({"span"})
_TRACE_ID, _SPAN_ID = slice(2, 18), slice(20, 28)  # in a serialized span, whose first fields they are


class SpanLog(Struct, gc=False):
    """A log record that holds content of a span."""

    trace_id: bytes
    span_id: bytes
    raw: bytes
    has_output: bool
    origin: Origin


def _scopes(signal: Signal, body: bytes) -> list[_Scope]:
    try:
        request = SHALLOW.requests[signal].FromString(body)
    except DecodeError:
        _log.warning("skipped a %s request that is not valid protobuf", signal)
        return []
    return [(resource, scope, scope.items[:]) for resource in request.resources for scope in resource.scopes]


def _marked(signal: Signal, scopes: list[_Scope]) -> list[tuple[Origin, list[bytes]]]:
    found = zip(scopes, marked_items(signal, [items for _, _, items in scopes]), strict=True)
    # An agent's events may have names too short to be markers.
    kept = (
        (resource, scope, items if signal == "logs" and scope_reporter(scope.scope) else marked)
        for (resource, scope, items), marked in found
    )
    return [(_origin(resource, scope), items) for resource, scope, items in kept if items]


def _origin(resource: Any, scope: Any) -> Origin:
    try:
        return read_origin(resource.resource, resource.schema_url, scope.scope)
    except DecodeError:
        return read_origin(b"", b"", b"")


def read_spans(
    body: bytes,
    tenant: Tenant,
    arrival_ns: int,
    shard: Shard,
    wanted: frozenset[str],
    is_known: Callable[[bytes], bool] | None = None,
    waiting: Sequence[Step] = (),
) -> tuple[list[Step], list[Fragment]]:
    """This shard's steps, and the spans that are fragments of a call. `is_known` is for the ids of open traces.

    Those of the `waiting` calls for which a span of this request stands are marked as twins.
    """
    all_scopes = _scopes("traces", body)
    scopes = _marked("traces", all_scopes)
    libraries = {origin.library for origin, _ in scopes}
    # Only Logfire, or a mix of libraries, reports a call in two traces and needs a look at other shards.
    has_reports = any(library.partition(".")[0] == "logfire" for library in libraries)
    waiting = [step for step in waiting if has_reports or _is_named_by_another(step, body, libraries)]
    may_twin = has_reports or len(libraries) > 1 or bool(waiting)
    is_only_shard = shard[1] == 1
    own: list[Step] = []
    fragments: list[Fragment] = []
    foreign: list[tuple[bytes, Origin]] = []
    for origin, items in scopes:
        of_scope = scope_reporter(origin.scope)
        for raw in items:
            try:
                # Another worker's span is not worth a place in this one's cache.
                is_own = is_only_shard or _is_own(raw[_TRACE_ID], shard)
                span, attributes, indexed = parse_call(raw, tenant) if is_own else (*parse_span(raw), None)
            except DecodeError:
                _log.warning("skipped a span that is not valid protobuf")
                continue
            reporter = of_scope or SPAN_REPORTERS.get(span.name)
            if reporter and (fragment := span_fragment(reporter, raw, span, attributes, origin)):
                fragments.append(fragment)
                if fragment.role != "traced":
                    continue
            if is_only_shard or _is_own(span.trace_id, shard):
                if step := read_step(raw, span, attributes, origin, tenant, arrival_ns, wanted, indexed):
                    own.append(step)
            elif may_twin and classify(span, attributes, layout_of(attributes))[0] == "llm":
                foreign.append((raw, origin))
    fragments = _own_fragments(fragments, shard)
    if is_known and sum(len(items) for _, _, items in all_scopes) > len(own) + len(fragments) and names_user(body):
        own += _naming_users(all_scopes, own, is_known, tenant, arrival_ns)
    return _without_twins(own, waiting, foreign, tenant, has_reports) if may_twin else own, fragments


def _is_named_by_another(step: Step, body: bytes, libraries: set[str]) -> bool:
    """Whether the request may hold another library's span with this call's response id."""
    return bool(step.call.response_id) and libraries != {step.call.library} and step.call.response_id.encode() in body


def _naming_users(
    scopes: list[_Scope], own: list[Step], is_known: Callable[[bytes], bool], tenant: Tenant, arrival_ns: int
) -> Iterator[Step]:
    """The other spans that name a user or a conversation, in traces that have GenAI spans."""
    traces, read = {step.span.trace_id for step in own}, {step.span.span_id for step in own}
    for resource, scope, items in scopes:
        for raw in items:
            trace_id = raw[_TRACE_ID]
            if (trace_id in traces or is_known(trace_id)) and raw[_SPAN_ID] not in read and names_user(raw):
                with suppress(DecodeError):
                    step = read_step(raw, *parse_span(raw), _origin(resource, scope), tenant, arrival_ns, _ANY_SPAN)
                    if step and step.kind == "span":
                        yield step


def _without_twins(
    own: list[Step], waiting: Sequence[Step], foreign: list[tuple[bytes, Origin]], tenant: Tenant, has_reports: bool
) -> list[Step]:
    """Drops the steps for which a span of another trace stands in full. `foreign` are other shards' calls."""
    steps = [*own, *waiting]
    callers = {step.call.library for step in steps if step.kind == "llm"} | {origin.library for _, origin in foreign}
    if len(callers) < 2 and not has_reports:
        return own
    read = (read_step(raw, *parse_span(raw), origin, tenant, 0, _ONLY_CALLS) for raw, origin in foreign)
    others = [step for step in read if step]
    left = without_reported_roots(steps, others) if has_reports else steps
    mark_twins_in_other_traces(left, others)
    for step in set(steps).difference(left):
        step.state = "twin"
    return [step for step in own if not is_redundant(step)]


def read_logs(body: bytes, shard: Shard) -> tuple[list[SpanLog], list[tuple[Origin, list[bytes]]], list[Fragment]]:
    """This shard's records that add content to a span, each scope's GenAI events that have no span, and fragments."""
    logs: list[SpanLog] = []
    lone: list[tuple[Origin, list[bytes]]] = []
    fragments: list[Fragment] = []
    for origin, items in _marked("logs", _scopes("logs", body)):
        of_scope = scope_reporter(origin.scope)
        without_span = []
        for raw in items:
            try:
                record = parse_log(raw)
            except DecodeError:
                _log.warning("skipped a log record that is not valid protobuf")
                continue
            event = log_event(record)
            name = event.name
            if (reporter := of_scope or EVENT_REPORTERS.get(name)) and (declaration := reporter.events.get(name)):
                if fragment := event_fragment(reporter, declaration, raw, record, event.attributes, origin):
                    fragments.append(fragment)
            elif not any(record.span_id):
                if name == CALL_DETAILS or (name and event.has_content()):
                    without_span.append(raw)
            elif _is_own(record.trace_id, shard) and event.has_content():
                logs.append(SpanLog(record.trace_id, record.span_id, raw, event.has_output(), origin))
        if without_span and _is_own(without_span[0], shard):
            lone.append((origin, without_span))
    return logs, lone, _own_fragments(fragments, shard)


def _own_fragments(fragments: list[Fragment], shard: Shard) -> list[Fragment]:
    """One that names no conversation is of the one before it, if the same process sent both."""
    for earlier, fragment in pairwise(fragments):
        if not fragment.conversation and fragment.origin.resource == earlier.origin.resource:
            fragment.conversation = earlier.conversation
    return [fragment for fragment in fragments if _is_own(fragment.session_key(), shard)]


def _is_own(key: bytes, shard: Shard) -> bool:
    return shard[1] == 1 or crc32(key) % shard[1] == shard[0]
