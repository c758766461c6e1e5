import gzip
import random
import zlib

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from spanguard.otlp import wire
from spanguard.otlp.batches import by_trace, split, with_valid_text
from spanguard.otlp.compression import gzip_joined, pack, unpack
from spanguard.otlp.errors import RefusalError
from spanguard.otlp.schema import LENIENT, PUBLISHED
from spanguard.otlp.validation import checked_count
from tests.support import spans
from tests.support.strategies import trace_requests


def flattened(body):
    return [
        (resource.resource, scope.scope, span)
        for resource in PUBLISHED["traces"].FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


@given(trace_requests, st.integers(250, 1500))
def test_splitting_keeps_every_span_with_its_resource_and_respects_the_limit(body, limit):
    parts = list(split("traces", body, limit))
    assert [each for part, _ in parts for each in flattened(part)] == flattened(body)
    assert all(count == len(flattened(part)) and (len(part) <= limit or count == 1) for part, count in parts)


@given(trace_requests)
def test_grouping_by_trace_keeps_every_span_with_its_resource(body):
    expected = {}
    for each in flattened(body):
        expected.setdefault(each[2].trace_id, []).append(each)
    assert {trace_id: flattened(part) for trace_id, part in by_trace("traces", body)} == expected


@given(trace_requests, st.data())
def test_validation_agrees_with_a_full_parse_on_damaged_requests(body, data):
    damaged = bytearray(body)
    for _ in range(data.draw(st.integers(0, 2)) if body else 0):
        damaged[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    try:
        request = LENIENT.requests["traces"].FromString(bytes(damaged))
    except DecodeError:
        with pytest.raises(RefusalError):
            checked_count("traces", bytes(damaged), 100)
    else:
        expected = sum(len(scope.spans) for resource in request.resource_spans for scope in resource.scope_spans)
        assert checked_count("traces", bytes(damaged), 100) == expected


def test_large_requests_are_counted_exactly():
    body = spans.traces(*[spans.span("x" * 3000) for _ in range(250)]) * 2
    assert checked_count("traces", body, 500) == 500
    with pytest.raises(RefusalError, match="more than 499 items"):
        checked_count("traces", body, 499)


def nested(depth):
    value = "leaf"
    for _ in range(depth):
        value = {"k": value}
    return value


def test_the_stated_nesting_limit_holds():
    assert checked_count(
        "traces", spans.traces(spans.span(events=[{"attributes": spans.key_values({"k": nested(30)})}])), 9
    )
    value = b""
    for _ in range(40):
        value = wire.delimited(6, wire.delimited(1, wire.delimited(2, value)))
    deep = wire.delimited(1, wire.delimited(2, wire.delimited(2, wire.delimited(9, wire.delimited(2, value)))))
    with pytest.raises(RefusalError, match="nested"):
        checked_count("traces", deep, 9)


def test_mending_replaces_invalid_text_and_leaves_bytes_alone():
    body = spans.traces(spans.span("cafe", {"raw": b"\xff"}, trace_id=b"\xff" * 16))
    assert with_valid_text("traces", body) is body
    ((_, _, span),) = flattened(with_valid_text("traces", body.replace(b"cafe", b"caf\xc3")))
    assert (span.name, span.trace_id, spans.attributes(span)) == ("caf\ufffd", b"\xff" * 16, {"raw": b"\xff"})


@given(st.lists(st.tuples(st.sampled_from([0, 1, 900, 16_384, 70_000]), st.booleans()), max_size=5))
def test_packed_requests_join_into_a_single_gzip_member(shapes):
    noise = random.Random(1).randbytes(70_000)
    bodies = [b"\n" + (noise if is_noise else b"span " * 14_000)[:size] for size, is_noise in shapes]
    packed = [pack(body) for body in bodies]
    assert [unpack(each) for each in packed] == bodies
    joined = gzip_joined(packed)
    assert zlib.decompressobj(31).decompress(joined) == gzip.decompress(joined) == b"".join(bodies)
