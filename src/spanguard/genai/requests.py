"""Picks one worker's GenAI spans and log records out of an export request."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, pairwise
from typing import Any

from google.protobuf.message import DecodeError
from isal.isal_zlib import crc32
from msgspec import Struct

from spanguard.genai.classification import classify
from spanguard.genai.dialects.events import CALL_DETAILS, log_event
from spanguard.genai.dialects.registry import ParsedSpan, parse_whole
from spanguard.genai.fragments.fragment import (
    EVENT_REPORTERS,
    SPAN_REPORTERS,
    Fragment,
    event_fragment,
    scope_reporter,
    span_fragment,
)
from spanguard.genai.indexed_history import parse_call
from spanguard.genai.markers import item_marks, names_user
from spanguard.genai.spans import NO_ORIGIN, Origin, parse_log, read_origin
from spanguard.genai.window.step import Step, read_step
from spanguard.genai.window.twins import is_redundant, mark_twins_in_other_traces
from spanguard.model.telemetry import Signal, Tenant
from spanguard.otlp.schema import SHALLOW

_log = logging.getLogger(__name__)
Shard = tuple[int, int]  # this worker's number, and how many there are
_Scope = tuple[Any, Any, list[bytes]]  # a resource, one of its scopes, and that one's serialized items
_ANY_SPAN = frozenset({"span"})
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
    found = []
    marks = item_marks(signal, [items for _, _, items in scopes])
    for (resource, scope, items), marked in zip(scopes, marks, strict=True):
        # An agent's events may have names too short to be markers.
        if kept := items if signal == "logs" and scope_reporter(scope.scope) else list(compress(items, marked)):
            found.append((_origin(resource, scope), kept))
    return found


def _origin(resource: Any, scope: Any) -> Origin:
    try:
        return read_origin(resource.resource, resource.schema_url, scope.scope)
    except DecodeError:
        return NO_ORIGIN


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
    has_reports = any(map(_is_logfire, libraries))
    if waiting and not has_reports:
        waiting = [step for step in waiting if _is_named_by_another(step, body, libraries)]
    may_twin = has_reports or len(libraries) > 1 or bool(waiting)
    is_only_shard = shard[1] == 1
    own: list[Step] = []
    fragments: list[Fragment] = []
    foreign: list[ParsedSpan] = []
    for origin, items in scopes:
        of_scope = scope_reporter(origin.scope)
        for raw in items:
            try:
                # Another worker's span is not worth a place in this one's cache.
                is_own = is_only_shard or _is_own(raw[_TRACE_ID], shard)
                span = parse_call(raw, origin, tenant) if is_own else parse_whole(raw, origin)
            except DecodeError:
                _log.warning("skipped a span that is not valid protobuf")
                continue
            reporter = of_scope or SPAN_REPORTERS.get(span.message.name)
            if reporter and (fragment := span_fragment(reporter, span)):
                fragments.append(fragment)
                if fragment.role != "traced":
                    continue
            if is_only_shard or _is_own(span.message.trace_id, shard):
                if step := read_step(span, tenant, arrival_ns, wanted):
                    own.append(step)
            elif may_twin and classify(span)[0] == "llm":
                foreign.append(span)
    fragments = fragments and _own_fragments(fragments, shard)
    if is_known and sum([len(items) for _, _, items in all_scopes]) > len(own) + len(fragments) and names_user(body):
        own += _naming_users(all_scopes, own, is_known, tenant, arrival_ns)
    return _without_twins(own, waiting, foreign, tenant, has_reports) if may_twin else own, fragments


def _is_logfire(library: str) -> bool:
    return library.partition(".")[0] == "logfire"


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
                    step = read_step(parse_whole(raw, _origin(resource, scope)), tenant, arrival_ns, _ANY_SPAN)
                    if step and step.kind == "span":
                        yield step


def _without_twins(
    own: list[Step], waiting: Sequence[Step], foreign: list[ParsedSpan], tenant: Tenant, has_reports: bool
) -> list[Step]:
    """Drops the steps for which a span of another trace stands in full. `foreign` are other shards' calls."""
    steps = [*own, *waiting]
    callers = {step.call.library for step in steps if step.kind == "llm"} | {span.origin.library for span in foreign}
    if len(callers) < 2 and not has_reports:
        return own
    others = [step for span in foreign if (step := read_step(span, tenant, 0))]
    mark_twins_in_other_traces(steps, others, has_reports=has_reports)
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
