"""Builds OTLP requests with the ordinary protobuf API."""

import json
import random
import time

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

# Seeded for each test: now and then, a random id spells a word that a test searches for.
IDS = random.Random()


def any_value(value):
    if value is None:
        return AnyValue()
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": key_values(value)})
    if isinstance(value, list):
        return AnyValue(array_value={"values": [any_value(each) for each in value]})
    field = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}[type(value)]
    return AnyValue(**{f"{field}_value": value})


def key_values(values):
    return [KeyValue(key=key, value=any_value(value)) for key, value in values.items()]


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(each) for each in value.array_value.values]
    if kind == "kvlist_value":
        return {each.key: plain(each.value) for each in value.kvlist_value.values}
    return getattr(value, kind) if kind else None


def attributes(item):
    """Those of a span, log record or resource, as a dict."""
    return {each.key: plain(each.value) for each in item.attributes}


def span(name="GET /", values=None, **fields):
    now = time.time_ns()
    defaults = {
        "trace_id": IDS.randbytes(16),
        "span_id": IDS.randbytes(8),
        "start_time_unix_nano": now - 10**9,
        "end_time_unix_nano": now,
    }
    return Span(name=name, attributes=key_values(values or {}), **{**defaults, **fields})


def _messages(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def llm_span(prompt="When do you open?", answer="At nine.", values=None, **fields):
    """A chat span. Pass None for a side that was not captured."""
    content = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"}
    if prompt is not None:
        content["gen_ai.input.messages"] = _messages("user", prompt)
    if answer is not None:
        content["gen_ai.output.messages"] = _messages("assistant", answer)
    return span("chat small", {**content, **(values or {})}, **fields)


def _resource(service):
    return {"attributes": key_values({"service.name": service})}


def traces(*spans, service="shop"):
    resource_spans = {"resource": _resource(service), "scope_spans": [{"scope": {"name": "app"}, "spans": spans}]}
    return ExportTraceServiceRequest(resource_spans=[resource_spans]).SerializeToString()


def logs(*records, service="shop"):
    """Records are LogRecord messages or dicts of their fields."""
    resource_logs = {"resource": _resource(service), "scope_logs": [{"log_records": records}]}
    return ExportLogsServiceRequest(resource_logs=[resource_logs]).SerializeToString()


def gauges(*names, service="shop"):
    metrics = [{"name": name, "gauge": {"data_points": [{"as_int": 1}]}} for name in names]
    resource_metrics = {"resource": _resource(service), "scope_metrics": [{"metrics": metrics}]}
    return ExportMetricsServiceRequest(resource_metrics=[resource_metrics]).SerializeToString()
