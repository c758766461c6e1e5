import json

import pytest
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st

from spanguard.otlp.errors import RefusalError
from spanguard.otlp.json_codec import request_from_json, request_to_json
from spanguard.otlp.schema import PUBLISHED
from tests.support import spans
from tests.support.strategies import trace_requests

TRACE_ID, SPAN_ID = "7A1C09E4B2D84F6690AB33C5E1F20D77", "0c4e9a71d2b35f68"


def document(**span):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


def only_span(data):
    return PUBLISHED["traces"].FromString(request_from_json("traces", data)).resource_spans[0].scope_spans[0].spans[0]


def test_ids_are_hex_in_either_case_and_unknown_fields_are_ignored():
    span = only_span(document(traceId=TRACE_ID, spanId=SPAN_ID, parentSpanId="", novel={"a": [1]}, status=None))
    assert (span.trace_id, span.span_id, span.parent_span_id) == (bytes.fromhex(TRACE_ID), bytes.fromhex(SPAN_ID), b"")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"intValue": "311"}, 311),
        ({"intValue": 311}, 311),
        ({"intValue": "-9223372036854775808"}, -(2**63)),
        ({"stringValue": "311"}, "311"),
        ({"doubleValue": 2}, 2.0),
        ({"doubleValue": "-Infinity"}, float("-inf")),
        ({"boolValue": False}, False),
        ({"bytesValue": "+/8="}, b"\xfb\xff"),
        ({"bytesValue": "-_8"}, b"\xfb\xff"),
        ({"arrayValue": {}}, []),
        ({}, None),
    ],
)
def test_values_keep_their_type(value, expected):
    found = spans.attributes(only_span(document(attributes=[{"key": "k", "value": value}])))["k"]
    assert (found, type(found)) == (expected, type(expected))


def test_times_keep_every_digit():
    span = only_span(document(startTimeUnixNano="1798902312048123457", endTimeUnixNano=1798902312048123459))
    assert (span.start_time_unix_nano, span.end_time_unix_nano) == (1798902312048123457, 1798902312048123459)


def test_broken_text_costs_only_its_own_characters():
    assert only_span(document(name="thanks \ud83d you")).name == "thanks \ufffd you"
    assert only_span(document(name="café").replace(rb"\u00e9", b"\xc3")).name == "caf\ufffd"


@pytest.mark.parametrize("snake_case", [False, True])
def test_protobufs_own_json_is_understood(snake_case):
    request = PUBLISHED["traces"].FromString(spans.traces(spans.llm_span(kind=3, status={"code": 2})))
    printed = json_format.MessageToJson(request, preserving_proto_field_name=snake_case).encode()
    assert PUBLISHED["traces"].FromString(request_from_json("traces", printed)) == request


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"resourceSpans": [', "not an OTLP/JSON"),
        (b"[]", "Expected `object`"),
        (document(traceId="private-text"), "hex id"),
        (document(name=7), "spans[0].name"),
        (document(kind="private-text"), "enum"),
        (document(startTimeUnixNano="-1"), "out of range"),
        (b'{"a":' * 1_000_000, "nested"),
        (b'{"resourceSpans":[' + b"{}," * 3_000_001 + b"{}]}", "JSON objects"),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_cause_and_quotes_nothing(data, cause):
    with pytest.raises(RefusalError) as refusal:
        request_from_json("traces", data)
    assert cause in str(refusal.value)
    assert "private" not in str(refusal.value)


@given(trace_requests)
def test_any_request_survives_a_round_trip(body):
    line = request_to_json("traces", body)
    assert b"\n" not in line
    assert PUBLISHED["traces"].FromString(request_from_json("traces", line)) == PUBLISHED["traces"].FromString(body)


@pytest.mark.parametrize(
    ("signal", "body"),
    [
        ("logs", spans.logs({"trace_id": b"t" * 16, "body": spans.any_value({"a": [1]})})),
        ("metrics", spans.gauges("a")),
    ],
)
def test_logs_and_metrics_survive_a_round_trip(signal, body):
    assert request_from_json(signal, request_to_json(signal, body)) == body


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["key", "value", "intValue"]), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from(["traceId", "name", "kind", "attributes", "flags", "status"]), json_values))
def test_any_json_is_converted_or_refused(span):
    try:
        body = request_from_json("traces", document(**span))
    except RefusalError as refusal:
        assert refusal.reason == "malformed"
    else:
        assert len(PUBLISHED["traces"].FromString(body).resource_spans[0].scope_spans[0].spans) == 1


@pytest.mark.parametrize(
    ("written", "instead"),
    [
        (b"menu", b"menu"),
        (b"menu", b"men\xc3"),
        (b"menu", rb"\ud83d \ud83d\ude00 \\ud83d \": NaN"),
        (b"1.5", b"NaN"),
        (b"scopeSpans", b"instrumentationLibrarySpans"),
        (b"resourceSpans", b"resource_spans"),
    ],
)
def test_a_large_request_is_read_in_pieces_with_the_same_result(written, instead):
    def converted(page):
        some = [spans.span("menu", values={"share": 1.5, "page": page}) for _ in range(3)]
        some.append(spans.span(values={"pages": [page] * 3}))
        data = request_to_json("traces", spans.traces(*some)).replace(written, instead)
        (resource,) = PUBLISHED["traces"].FromString(request_from_json("traces", data)).resource_spans
        found = [(span.name, span.attributes) for span in resource.scope_spans[0].spans]
        return str((resource.resource, found)).replace(page, "PAGE")

    assert converted("z" * 600_000) == converted("zzz")
    assert converted("zzz").count("PAGE") == 6


def test_a_byte_order_mark_hides_no_snake_case_from_a_large_request():
    body = spans.traces(*[spans.span(values={"page": "z" * 600_000}) for _ in range(2)])
    request = PUBLISHED["traces"].FromString(body)
    printed = json_format.MessageToJson(request, preserving_proto_field_name=True).encode("utf-8-sig")
    assert bool(PUBLISHED["traces"].FromString(request_from_json("traces", printed)) == request)


@pytest.mark.parametrize("size", [1, 2_000_000])
def test_bare_infinities_are_read_and_text_that_looks_like_them_is_kept(size):
    point = {"explicitBounds": [-1e-9, 5, float("inf")], "sum": float("-inf")}
    metric = {"name": ": NaN", "description": "x" * size, "histogram": {"dataPoints": [point]}}
    body = request_from_json(
        "metrics", json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}).encode()
    )
    (found,) = PUBLISHED["metrics"].FromString(body).resource_metrics[0].scope_metrics[0].metrics
    (read,) = found.histogram.data_points
    assert (found.name, read.explicit_bounds, read.sum) == (": NaN", point["explicitBounds"], point["sum"])
