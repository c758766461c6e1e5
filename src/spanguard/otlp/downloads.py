"""Traces as backends let people download them and as SDKs print them, rewritten as OTLP/JSON."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from spanguard.common.errors import UsageError
from spanguard.otlp.schema import STATUS_ERROR

Json = dict[str, Any]

_REQUEST_KEY = re.compile(r"resource_?(?:spans|logs|metrics)", re.IGNORECASE)
_SCOPE_KEYS = {
    "scopeSpans": "resourceSpans",
    "instrumentationLibrarySpans": "resourceSpans",
    "scopeLogs": "resourceLogs",
}
_HEX_ID = re.compile(r"(?:0x)?([0-9a-fA-F]{1,32})")
_ID_DIGITS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}
_ATTRIBUTE_LIMIT = 128  # the SDKs' default
_ADDED_BY_BACKENDS = re.compile(r"otel\..*|span\.kind|error|internal\.span\.format|w3c\.tracestate|status\.code")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Formats that are not read, each with keys that its objects have.
_OTHER_FORMATS = {
    "Zipkin JSON": {"traceId", "id", "timestamp", "duration"},
    "a list of search results without spans": {"traces", "metrics"},
    "an AWS X-Ray trace": {"Segments"},
    "an AWS X-Ray download": {"Traces"},
    "a Langfuse export, which `spanguard eval` reads as a dataset": {"projectId", "input"},
    "a LangSmith export, which `spanguard eval` reads as a dataset": {"run_type"},
    "a Phoenix export": {"context.span_id"},
    "a Grafana data frame": {"schema", "data"},
    "an HTTP archive (HAR)": {"log"},
}


def otlp_requests(value: Any) -> Iterator[Json]:
    """The export requests in a JSON document. Raises UsageError if it is in no format that is read."""
    try:
        yield from _requests(value)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        lacking = f"has no {error}" if isinstance(error, KeyError) else "has a field of the wrong type"
        raise UsageError(f"a span {lacking}") from None


def _requests(value: Any) -> Iterator[Json]:
    if isinstance(value, list):
        for item in value:
            yield from _requests(item)
    elif not isinstance(value, dict):
        raise UsageError("not OTLP/JSON, but a list of plain values")
    elif any(map(_REQUEST_KEY.fullmatch, value)):
        yield {key: _mended(each) for key, each in value.items()}
    elif "batches" in value:  # Tempo, and Grafana's button
        yield {"resourceSpans": _mended(value["batches"] or [])}
    elif key := next((key for key in _SCOPE_KEYS if key in value), None):  # Java's logging exporter
        yield {_SCOPE_KEYS[key]: [value]}
    elif "traceID" in value and "spans" in value:
        yield {"resourceSpans": [_jaeger_span(span, value.get("processes") or {}) for span in value["spans"]]}
    elif "name" in value and isinstance(value.get("context"), dict) and "resource" in value:
        yield {"resourceSpans": [_python_span(value)]}
    elif "body" in value and "severity_number" in value:
        yield {"resourceLogs": [_python_log(value)]}
    elif "SpanContext" in value:
        yield {"resourceSpans": [_go_span(value)]}
    elif other := next((name for name, keys in _OTHER_FORMATS.items() if keys <= value.keys()), None):
        raise UsageError(f"not OTLP/JSON, but {other}")
    elif key := next((key for key in ("trace", "result", "data") if isinstance(value.get(key), dict | list)), None):
        yield from _requests(value[key])  # the answers of Tempo's and Jaeger's APIs
    elif value:
        raise UsageError("not OTLP/JSON, nor a trace from Tempo, Jaeger or an SDK's console exporter")


def _id(text: str | None, digits: int) -> str:
    """Backends leave out leading zeros, and write zeros for no id. An id in base64 stays as it is."""
    found = _HEX_ID.fullmatch(text or "0")
    if found is None:
        return text or ""
    return found[1].zfill(digits) if int(found[1], 16) else ""


def _mended(value: Any) -> Any:
    """The same with whole ids, and without what Grafana's download does to values and events."""
    if isinstance(value, list):
        return [_mended(each) for each in value]
    if not isinstance(value, dict):
        return value
    match value:
        case {"stringValue": dict() | list() as structure}:
            return _any_value(structure)
        case {"name": "", "attributes": [{"key": "message", "value": {"stringValue": str(name)}}, *others]}:
            value = {**value, "name": name, "attributes": others}
        case {"spanId": _, "attributes": list(attributes)} if _is_at_limit(each.get("key", "") for each in attributes):
            value = {**value, "droppedAttributesCount": value.get("droppedAttributesCount") or 1}
    return {k: _id(v, _ID_DIGITS[k]) if k in _ID_DIGITS else _mended(v) for k, v in value.items()}


def _is_at_limit(keys: Iterable[str]) -> bool:
    """Downloads do not tell that the SDK dropped attributes, and with them perhaps the newest turn."""
    return sum(1 for key in keys if not _ADDED_BY_BACKENDS.fullmatch(key)) == _ATTRIBUTE_LIMIT


def _any_value(value: Any) -> Json:
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _attributes(value.items())}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_any_value, value))}}
    fields = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return {} if value is None else {fields[type(value)]: value}


def _attributes(pairs: Iterable[tuple[str, Any]]) -> list[Json]:
    return [{"key": key, "value": _any_value(value)} for key, value in pairs]


def _nanoseconds(time: str | None) -> int:
    moment = datetime.fromisoformat(time) if time else _EPOCH
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000, 0)


def _alone(
    span: Json,
    ids: tuple[str, str, str | None],
    *,
    failed: bool,
    attributes: Json,
    events: Iterable[tuple[str, int, Json]],
    resource: Json,
    scope: str | None,
) -> Json:
    """A ResourceSpans with this one span."""
    span |= {key: _id(text, digits) for (key, digits), text in zip(_ID_DIGITS.items(), ids, strict=True)}
    span["attributes"], span["status"] = _attributes(attributes.items()), {"code": STATUS_ERROR if failed else 0}
    span.setdefault("droppedAttributesCount", int(_is_at_limit(attributes)))
    span["events"] = [
        {"name": name, "timeUnixNano": time, "attributes": _attributes(fields.items())} for name, time, fields in events
    ]
    scope_spans = {"scope": {"name": scope}, "spans": [span]}
    return {"resource": {"attributes": _attributes(resource.items())}, "scopeSpans": [scope_spans]}


def _jaeger_span(span: Json, processes: Json) -> Json:
    def tags(listed: list[Json] | None) -> Json:
        return {tag["key"]: tag.get("value") for tag in listed or ()}

    process = span.get("process") or processes.get(span.get("processID", ""), {})
    attributes, start_ns = tags(span.get("tags")), int(span["startTime"]) * 1000
    parents = [each["spanID"] for each in span.get("references") or () if each.get("refType") == "CHILD_OF"]
    logs = [(int(log["timestamp"]) * 1000, tags(log.get("fields"))) for log in span.get("logs") or ()]
    end_ns = start_ns + int(span["duration"]) * 1000
    return _alone(
        {"name": span["operationName"], "startTimeUnixNano": start_ns, "endTimeUnixNano": end_ns},
        (span["traceID"], span["spanID"], parents[0] if parents else span.get("parentSpanID")),
        failed=attributes.get("error") in (True, "true") or attributes.get("otel.status_code") == "ERROR",
        attributes=attributes,
        events=[(str(fields.pop("event", "")), time, fields) for time, fields in logs],
        resource={"service.name": process.get("serviceName", ""), **tags(process.get("tags"))},
        scope=attributes.get("otel.scope.name") or attributes.get("otel.library.name"),
    )


def _python_span(span: Json) -> Json:
    times = {"startTimeUnixNano": _nanoseconds(span["start_time"]), "endTimeUnixNano": _nanoseconds(span["end_time"])}
    events = span.get("events") or ()
    return _alone(
        {"name": span["name"], **times},
        (span["context"]["trace_id"], span["context"]["span_id"], span.get("parent_id")),
        failed=span["status"]["status_code"] == "ERROR",
        attributes=span.get("attributes") or {},
        events=[(event["name"], _nanoseconds(event["timestamp"]), event["attributes"] or {}) for event in events],
        resource=span["resource"].get("attributes", span["resource"]),
        scope=(span.get("instrumentation_scope") or {}).get("name"),
    )


def _python_log(log: Json) -> Json:
    record = {
        "traceId": _id(log.get("trace_id"), 32),
        "spanId": _id(log.get("span_id"), 16),
        "timeUnixNano": _nanoseconds(log.get("timestamp") or log.get("observed_timestamp")),
        "eventName": log.get("event_name"),
        "body": _any_value(log["body"]),
        "attributes": _attributes((log.get("attributes") or {}).items()),
    }
    resource = {"attributes": _attributes((log.get("resource") or {}).get("attributes", {}).items())}
    return {"resource": resource, "scopeLogs": [{"logRecords": [record]}]}


def _go_span(span: Json) -> Json:
    def pairs(listed: list[Json] | Json | None) -> Json:
        """Older versions write each attribute as a `Key` and a typed `Value`."""
        found: Json = {}
        for each in [listed] if isinstance(listed, dict) else listed or ():
            found |= {each["Key"]: each["Value"]["Value"]} if each.keys() == {"Key", "Value"} else each
        return found

    times = {"startTimeUnixNano": _nanoseconds(span["StartTime"]), "endTimeUnixNano": _nanoseconds(span["EndTime"])}
    return _alone(
        {"name": span["Name"], "droppedAttributesCount": span.get("DroppedAttributes"), **times},
        (span["SpanContext"]["TraceID"], span["SpanContext"]["SpanID"], span["Parent"]["SpanID"]),
        failed=span["Status"]["Code"] == "Error",
        attributes=pairs(span["Attributes"]),
        events=[(each["Name"], _nanoseconds(each["Time"]), pairs(each["Attributes"])) for each in span["Events"] or ()],
        resource=pairs(span["Resource"]),
        scope=(span.get("InstrumentationScope") or span["InstrumentationLibrary"])["Name"],
    )
