import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanguard.config.masking import MaskSettings
from spanguard.detectors.export_masking import RequestMasker
from spanguard.detectors.masker import Masker
from spanguard.otlp.files import read_requests
from spanguard.otlp.schema import LENIENT, PUBLISHED, SHALLOW
from spanguard.otlp.wire import delimited
from tests.support.spans import any_value, attributes, key_values, llm_span, logs, span, traces

EMAIL = "ana.ruiz@example.com"
CAPTURES = Path(__file__).parents[1] / "captures"


def mask(body, signal="traces", **settings):
    return RequestMasker(MaskSettings(**settings)).mask(signal, body)


def masked_attributes(values, **settings):
    request = PUBLISHED["traces"].FromString(mask(traces(span(values=values)), **settings))
    return attributes(request.resource_spans[0].scope_spans[0].spans[0])


def everywhere(signal, text):
    """A request with the text in every place that can hold one."""
    held = key_values({"a": text, text: 1, "nested": {"list": [1, {"deep": text}]}, "raw": text.encode()})
    point = {"data_points": [{"attributes": held, "exemplars": [{"filtered_attributes": held}]}]}
    one_span = {
        "name": text,
        "trace_state": f"user={text}",
        "attributes": held,
        "events": [{"name": text, "attributes": held}],
        "links": [{"attributes": held}],
        "status": {"message": text},
    }
    kinds = dict.fromkeys(("gauge", "sum", "histogram", "exponential_histogram"), point)
    kinds["summary"] = {"data_points": [{"attributes": held}]}
    name, field, items = {
        "traces": ("spans", "spans", [one_span]),
        "logs": (
            "logs",
            "log_records",
            [{"body": any_value(body), "attributes": held} for body in (text, {"a": text})],
        ),
        "metrics": (
            "metrics",
            "metrics",
            [{"description": text, "metadata": held, kind: kinds[kind]} for kind in kinds],
        ),
    }[signal]
    scope = {"scope": {"name": "app", "attributes": held}, field: items, "schema_url": "https://example.com/1"}
    resource = {"resource": {"attributes": held}, f"scope_{name}": [scope, scope]}
    return PUBLISHED[signal](**{f"resource_{name}": [resource, resource]})


@pytest.mark.parametrize("signal", ["traces", "logs", "metrics"])
def test_every_copy_is_masked_and_nothing_else_changes(signal):
    masked = mask(everywhere(signal, EMAIL).SerializeToString(), signal)
    assert PUBLISHED[signal].FromString(masked) == everywhere(signal, "[masked:EMAIL]")


def test_no_planted_value_of_any_capture_is_left():
    masker, planted = RequestMasker(MaskSettings()), re.compile(rb"@example\.com|4111.?1111")
    with_values = 0
    for path in sorted(CAPTURES.glob("*/*.*.*")):
        for signal, body in read_requests(path):
            masked = masker.mask(signal, body)
            assert not planted.search(masked), path
            # Nothing else in the captures is sensitive.
            assert set(re.findall(rb"\[masked:?(\w*)", masked)) <= {b"EMAIL", b"CREDIT_CARD"}, path
            assert (masked is not body) == bool(planted.search(body)), path
            with_values += masked is not body
    assert with_values > 50


def test_a_password_in_an_event_is_masked():
    event = {
        "name": "gen_ai.user.message",
        "attributes": key_values({"content": "postgres://svc:Tr4il-mix-88@db.test/app"}),
    }
    masked = mask(traces(span(events=[event])))
    assert b"postgres://svc:[masked:url_password]@db.test/app" in masked
    assert b"Tr4il" not in masked


def test_a_value_known_from_one_span_is_masked_in_the_others():
    body = traces(llm_span("my password is Tr4il-mix-88", "Noted:\nTr4il-mix-88"), span(values={"arg": "Tr4il-mix-88"}))
    assert b"Tr4il" not in mask(body)


def test_a_default_password_does_not_take_the_same_word_elsewhere():
    values = {"url": "postgres://app:postgres@db/x", "db.system": "postgres"}
    assert masked_attributes(values) == {"url": "postgres://app:[masked:url_password]@db/x", "db.system": "postgres"}


def test_keys_say_what_their_values_are():
    values = {
        "http.request.header.authorization": ["Custom opensesame"],
        "http.request.header.cookie": "a=b",
        "db.password": "tulip",
        "user.phone": "4155550132",
        "user.ssn": 536221847,
        "payment": 4539801277456318,
    }
    assert masked_attributes(values) == {
        "http.request.header.authorization": ["[masked:bearer_token]"],
        "http.request.header.cookie": "[masked:cookie]",
        "db.password": "[masked:password]",
        "user.phone": "[masked:PHONE]",
        "user.ssn": "[masked:US_SSN]",
        "payment": "[masked:CREDIT_CARD]",
    }


def test_what_an_apm_needs_is_left_alone():
    values = {
        **dict.fromkeys(
            ("client.address", "network.peer.address", "net.sock.peer.addr", "http.client_ip"), "93.184.216.34"
        ),
        "service.version": "24.11.30.2",
        "gen_ai.usage.input_tokens": 12345678,
        "gen_ai.token.type": "input",
        "gen_ai.tool.call.id": "4155550132",
        "messaging.message.body.size": 12345678,
        "ratio": float("inf"),
        "blob": b"\0\x01" + EMAIL.encode(),
    }
    assert masked_attributes({**values, "note": "93.184.216.34"}) == {**values, "note": "[masked:IP_ADDRESS]"}


def test_keep_attributes_and_entities():
    values = {"user.email": EMAIL, "app.owner": EMAIL, "note": f"{EMAIL} 4539801277456318"}
    masked = masked_attributes(values, keep_attributes=["user.email", "app.*"], entities=["EMAIL"])
    assert masked == {**values, "note": "[masked:EMAIL] 4539801277456318"}


def test_untouched_spans_keep_their_bytes_and_unknown_fields_survive():
    # No serializer would write the fields in this order.
    odd = delimited(99, b"new") + span().SerializeToString() + delimited(1, b"t" * 16)
    dirty = span(EMAIL).SerializeToString() + delimited(99, b"new")
    body = delimited(1, delimited(2, delimited(2, odd) + delimited(2, dirty) + delimited(98, b"newer")))
    masked = mask(body)
    assert SHALLOW.requests["traces"].FromString(masked).resources[0].scopes[0].items[:] == [
        odd,
        dirty.replace(delimited(5, EMAIL.encode()), delimited(5, b"[masked:EMAIL]")),
    ]
    assert delimited(98, b"newer") in masked


@given(st.binary(max_size=30), st.binary(max_size=30))
def test_invalid_utf8_survives_around_a_value(before, after):
    def request(value):
        text = before + b"\xff " + value + b" caf\xc3" + after
        return LENIENT.requests["logs"](
            resource_logs=[{"scope_logs": [{"log_records": [{"body": {"string_value": text}}]}]}]
        )

    masked = mask(request(EMAIL.encode()).SerializeToString(), "logs")
    assert LENIENT.requests["logs"].FromString(masked) == request(b"[masked:EMAIL]")


def test_a_value_that_cannot_be_masked_is_replaced_whole(monkeypatch):
    replace = Masker.replace
    monkeypatch.setattr(Masker, "replace", lambda self, raw, hits: 1 / 0 if hits else replace(self, raw, hits))
    assert masked_attributes({"note": [f"to {EMAIL}"], "other": "kept"}) == {"note": "[masked]", "other": "kept"}
    assert EMAIL.encode() not in mask(logs({"body": any_value(EMAIL), "event_name": EMAIL}), "logs")


def test_an_attribute_that_cannot_be_parsed_is_replaced_whole():
    broken = delimited(1, b"note") + delimited(2, b"\x0a\x7f" + EMAIL.encode())
    masked = mask(delimited(1, delimited(2, delimited(2, delimited(9, broken)))))
    assert attributes(PUBLISHED["traces"].FromString(masked).resource_spans[0].scope_spans[0].spans[0]) == {
        "note": "[masked]"
    }


def test_a_masker_gives_the_same_result_each_time():
    masker, body = RequestMasker(MaskSettings()), traces(llm_span(json.dumps({"to": EMAIL})), span(values={"a": EMAIL}))
    first = masker.mask("traces", body)
    assert first == masker.mask("traces", body) == masker.mask("traces", first) != body
