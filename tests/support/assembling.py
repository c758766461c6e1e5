"""Builds small OTLP requests and runs them through an Assembler."""

import itertools
import json

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spanguard.config.assembly import AssemblySettings
from spanguard.genai.markers import may_concern_window
from spanguard.genai.window.assembly import Assembler
from spanguard.genai.window.needs import Needs
from tests.support.spans import any_value, key_values

SECOND = 10**9
ALL_KINDS = ("llm", "tool", "retriever", "agent", "trace")
_span_numbers = itertools.count(1000)


def span(attributes, *, trace=1, number=None, parent=None, start=10, end=20, events=(), **fields):
    return Span(
        trace_id=trace.to_bytes(16) if isinstance(trace, int) else trace,
        span_id=(number or next(_span_numbers)).to_bytes(8),
        parent_span_id=parent.to_bytes(8) if parent else b"",
        start_time_unix_nano=start,
        end_time_unix_nano=end,
        attributes=key_values(attributes),
        events=[Span.Event(name=name, attributes=key_values(values)) for name, values in events],
        **fields,
    )


def messages(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def chat(question="hello", answer="hi", more=None, **fields):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m1"}
    if question is not None:
        attributes["gen_ai.input.messages"] = messages("user", question)
    if answer is not None:
        attributes["gen_ai.output.messages"] = messages("assistant", answer)
    return span(attributes | (more or {}), **fields)


def traces(*spans, library="lib", service="shop"):
    resource = {"attributes": key_values({"service.name": service, "team": "books"})}
    scope_spans = [{"scope": {"name": library}, "spans": spans}]
    request = ExportTraceServiceRequest(resource_spans=[{"resource": resource, "scope_spans": scope_spans}])
    return "traces", request.SerializeToString()


def log(name, body, *, number, trace=1, attributes=None):
    ids = {"trace_id": trace.to_bytes(16), "span_id": number.to_bytes(8)}
    return LogRecord(event_name=name, body=any_value(body), attributes=key_values(attributes or {}), **ids)


def logs(*records):
    request = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])
    return "logs", request.SerializeToString()


def assembler(kinds=(), shard=(0, 1), outlines=False, **settings):
    return Assembler(AssemblySettings(**settings), Needs(kinds, outlines=outlines), shard)


def assemble(*requests, kinds=(), shards=1, supplements=False):
    """All interactions in these requests, behind the prefilter as in the proxy."""
    found = []
    for number in range(shards):
        window = assembler(kinds, (number, shards))
        for position, (signal, body) in enumerate(requests):
            if may_concern_window(signal, body):
                found += window.add(signal, body, tenant=(), arrival_ns=SECOND + position, position=position)
        found += window.flush()
        assert (window.size, window.held_positions(), window.next_deadline_ns()) == (0, set(), None)
    return [each for each in found if supplements or not each.is_supplement]


def only(one_span, kinds=()):
    [interaction] = assemble(traces(one_span), kinds=kinds)
    return interaction


def texts(interaction):
    return [(passage.target, passage.text) for passage in interaction.passages()]
