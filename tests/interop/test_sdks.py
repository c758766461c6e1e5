"""Apps in other languages, changed only by their OTLP endpoint."""

import subprocess

import pytest

from benchmarks.harness.processes import built
from tests.support.proxy import environment
from tests.support.spans import attributes

pytestmark = pytest.mark.interop

ANSWER = 'Ask "Zoë":\nzoe.keller@harborbooks.net'


def assert_the_apps_call_is_flagged(command, variables, sink):
    done = subprocess.run([*command, ANSWER], env=environment(variables), capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")

    sink.wait_for(lambda _: len(sink.spans()) >= 4)
    spans = {each.name: each for each in sink.spans()}
    call, summary, guard = spans["chat demo-large"], spans["default.guardrail"], spans["pii-detector.guard"]
    assert call.span_id.hex() == done.stdout.strip()
    assert (summary.parent_span_id, guard.parent_span_id) == (call.span_id, summary.span_id)
    assert {each.trace_id for each in spans.values()} == {call.trace_id}
    assert attributes(guard)["gen_ai.guardrail.status"] == "FAILED"


def endpoint(proxy, protocol):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{proxy.grpc_address}" if protocol == "grpc" else proxy.http_url}


@pytest.mark.parametrize("exporter", ["grpc", "http/protobuf"])
def test_go_sdk(start_proxy, sink, exporter):
    proxy = start_proxy({}, "--forward", sink.http_url)

    assert_the_apps_call_is_flagged([built("go-app", "interop"), exporter], endpoint(proxy, exporter), sink)


@pytest.mark.parametrize("exporter", [None, "grpc", "http/json"])
def test_javascript_sdk(start_proxy, sink, exporter):
    proxy = start_proxy({}, "--forward", sink.http_url)
    variables = endpoint(proxy, exporter) | ({"OTEL_EXPORTER_OTLP_PROTOCOL": exporter} if exporter else {})

    assert_the_apps_call_is_flagged(["node", built("js/app.js", "interop")], variables, sink)
