"""Each file in collector-config/collector/, run by the real Collector next to a real spanguard."""

import os
from collections import Counter
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from benchmarks.harness.processes import free_address
from benchmarks.harness.sender import Door, send
from benchmarks.harness.workloads import ALL_LLM, Batch, Workload, batches, take
from spanguard.otlp.schema import PUBLISHED
from tests.support.examples import EXAMPLES
from tests.support.sink import Sink
from tests.support.spans import any_value, attributes, gauges, llm_span, logs, span, traces
from tests.support.waiting import wait_for

pytestmark = pytest.mark.interop

LEAK = "Her address is maria.keller@harborbooks.net."
CONTENT_IN_LOGS = Workload(spans=40, llm_every=1, dialect="GenAI log records", text_size=512, planted_share=0.5)


def export(address, protocol, *requests):
    send(address, [Batch(list(requests))], Door(grpc=protocol == "grpc"), clients=1)


def address_of(proxy, protocol):
    return proxy.grpc_address if protocol == "grpc" else proxy.http_url.removeprefix("http://")


def forward_to(collector, protocol):
    name = "grpc" if protocol == "grpc" else "http/protobuf"
    return "--forward", f"http://{collector.addresses[protocol]}", "--forward-protocol", name


def to_apm(sink):
    return {"otlp_http/apm": {"endpoint": sink.http_url}}


def to_spanguard(grpc_address, http_url):
    return {"otlp_grpc/spanguard": {"endpoint": grpc_address}, "otlp_http/spanguard": {"endpoint": http_url}}


def over(protocol):
    def edit(config):
        for pipeline in config["service"]["pipelines"].values():
            if pipeline["exporters"] == ["otlp_grpc/spanguard"]:
                pipeline["exporters"] = [f"otlp_{protocol}/spanguard"]

    return edit


def statuses(sink):
    return {each.parent_span_id: attributes(each)["gen_ai.guardrail.status"] for each in sink.summaries()}


def expected_statuses(batch):
    return {call: "FAILED" if call in batch.planted else "PASSED" for call in batch.call_ids}


def assert_everything_arrives_with_verdicts(address, protocol, sink):
    """Sends all three signals, with one call's content on its span and others' in log records."""
    leaking = llm_span(answer=LEAK, status={})  # the Collector always writes a status
    [in_logs] = take(batches(CONTENT_IN_LOGS), 1)
    line = {"body": {"string_value": "started"}}
    requests = [("traces", traces(leaking)), ("logs", logs(line)), ("metrics", gauges("depth")), *in_logs.requests]
    export(address, protocol, *requests)

    def originals():
        return [each for each in sink.spans() if "gen_ai.guardrail.status" not in attributes(each)]

    def log_records():
        resources = [
            resource for body in sink.bodies("logs") for resource in PUBLISHED["logs"].FromString(body).resource_logs
        ]
        return sum(len(scope.log_records) for resource in resources for scope in resource.scope_logs)

    expected = expected_statuses(in_logs) | {leaking.span_id: "FAILED"}
    sink.wait_for_summaries(len(expected))
    wait_for(lambda: len(originals()) >= len(expected) and log_records() > in_logs.log_count and sink.bodies("metrics"))
    assert statuses(sink) == expected
    assert sorted(each.span_id for each in originals()) == sorted(expected)
    assert leaking in originals()
    assert log_records() == in_logs.log_count + 1


def test_every_example_is_run_here():
    tests = Path(__file__).read_text()
    assert [path.name for path in (EXAMPLES / "collector").iterdir() if f'"{path.name}"' not in tests] == []


def test_collector_after_spanguard(start_collector, start_proxy, sink, protocol):
    collector = start_collector("after-spanguard.yaml", to_apm(sink))
    proxy = start_proxy({}, *forward_to(collector, protocol))

    assert_everything_arrives_with_verdicts(address_of(proxy, protocol), protocol, sink)
    assert {each.headers["x-api-key"] for each in sink.requests} == {"value-of-APM_KEY"}


def test_collector_before_spanguard(start_collector, start_proxy, sink, protocol):
    proxy = start_proxy({}, "--forward", sink.http_url)
    exporters = to_spanguard(proxy.grpc_address, proxy.http_url)
    collector = start_collector("before-spanguard.yaml", exporters, over(protocol))

    assert_everything_arrives_with_verdicts(collector.addresses[protocol], protocol, sink)


@pytest.mark.parametrize(
    "settings",
    [{"encoding": "json"}, *({"compression": name} for name in ("none", "zstd", "zlib", "deflate"))],
    ids=lambda settings: next(iter(settings.values())),
)
def test_the_collectors_other_http_formats(start_collector, start_proxy, sink, settings):
    proxy = start_proxy({}, "--forward", sink.http_url)
    exporters = to_spanguard(proxy.grpc_address, proxy.http_url)
    exporters["otlp_http/spanguard"] |= settings
    collector = start_collector("before-spanguard.yaml", exporters, over("http"))

    assert_everything_arrives_with_verdicts(collector.addresses["http"], "http", sink)


def test_batches_are_split_to_fit_the_collectors_grpc_limit(start_collector, start_proxy, sink):
    collector = start_collector("after-spanguard.yaml", to_apm(sink))
    proxy = start_proxy({}, *forward_to(collector, "grpc"))
    traffic = take(batches(ALL_LLM), 30)
    joined = b"".join(body for batch in traffic for _, body in batch.requests)
    assert len(joined) > 8 << 20

    proxy.send(joined)

    sent = {span_id for batch in traffic for span_id in batch.span_ids}
    sink.wait_for(lambda _: sent <= {each.span_id for each in sink.spans()})


def test_mirror_adds_verdicts_and_no_second_copy(start_collector, start_proxy, sink, protocol):
    proxy = start_proxy({"exporters": {"apm": {"endpoint": sink.http_url, "send": "results"}}})
    exporters = to_apm(sink) | to_spanguard(proxy.grpc_address, proxy.http_url)
    collector = start_collector("mirror.yaml", exporters, over(protocol))

    assert_everything_arrives_with_verdicts(collector.addresses[protocol], protocol, sink)


def test_mirror_keeps_delivering_while_spanguard_is_down(start_collector, sink):
    nowhere = free_address()
    exporters = to_apm(sink) | to_spanguard(nowhere, f"http://{nowhere}")
    exporters["otlp_grpc/spanguard"]["sending_queue"] = {"queue_size": 1, "num_consumers": 1}
    collector = start_collector("mirror.yaml", exporters)
    traffic = take(batches(Workload(spans=512)), 8)

    send(collector.addresses["grpc"], traffic)

    sink.wait_for(lambda _: len(sink.spans()) == 8 * 512)
    wait_for(lambda: "queue is full" in collector.log.read_text())


def test_tail_sampling_keeps_flagged_traces_whole(start_collector, start_proxy, sink, protocol):
    def decide_sooner(config):
        config["processors"]["tail_sampling"]["decision_wait"] = "8s"

    def request(answer, **fields):
        root = span("POST /ask", **fields)
        return [root, llm_span(answer=answer, trace_id=root.trace_id, parent_span_id=root.span_id)]

    def kept(trace):
        return sorted(each.name for each in sink.spans() if each.trace_id == trace[0].trace_id)

    collector = start_collector("tail-sampling.yaml", to_apm(sink), decide_sooner)
    proxy = start_proxy({}, *forward_to(collector, protocol))
    clean = [request("At nine.") for _ in range(100)]
    flagged = [request(LEAK) for _ in range(20)]
    broken = request("At nine.", status=Status(code=Status.STATUS_CODE_ERROR))

    # The clean traces go first, so they are decided by the time that the others arrive.
    proxy.send(traces(*(each for trace in [*clean, broken, *flagged] for each in trace)))

    whole = ["POST /ask", "chat small", "default.guardrail", "pii-detector.guard"]
    sink.wait_for(lambda _: all(kept(trace) == whole for trace in flagged) and kept(broken))
    assert sum(bool(kept(trace)) for trace in clean) < 40


@pytest.fixture
def balance(start_collector, start_proxy, protocol):
    """`balance(exporter, requests)` sends through the load balancer, and returns the sinks of its two replicas."""

    def send_through(exporter, requests):
        def choose(config):
            for signal in ("traces", "logs"):
                config["service"]["pipelines"][signal]["exporters"] = [exporter]

        addresses = [start_proxy({}, "--forward", each.http_url).grpc_address for each in (first, second)]
        replicas = {"resolver": {"static": {"hostnames": addresses}}}
        exporters = {
            "load_balancing/by_trace": replicas,
            "load_balancing/by_process": replicas,
            "otlp_grpc/spanguard": {"endpoint": addresses[0]},
        }
        collector = start_collector("load-balancing.yaml", exporters, choose)
        export(collector.addresses[protocol], protocol, *requests)
        return first, second

    with Sink() as first, Sink() as second:
        yield send_through


def test_load_balancing_by_trace_keeps_traces_whole(balance):
    roots = [span("POST /ask") for _ in range(40)]
    calls = [llm_span(answer=LEAK, trace_id=root.trace_id, parent_span_id=root.span_id) for root in roots]
    requests = ("traces", traces(*calls, service="bot")), ("traces", traces(*roots)), ("metrics", gauges("depth"))

    first, second = balance("load_balancing/by_trace", requests)

    wait_for(lambda: len(first.spans()) + len(second.spans()) == 40 * 4 and first.bodies("metrics"))
    for replica in (first, second):
        assert set(Counter(each.trace_id for each in replica.spans()).values()) == {4}


def test_load_balancing_by_process_keeps_log_records_with_their_span(balance):
    calls, requests = [llm_span(None, None) for _ in range(40)], []
    for number, call in enumerate(calls):
        ids = {"trace_id": call.trace_id, "span_id": call.span_id}
        choice = any_value({"index": 0, "message": {"role": "assistant", "content": LEAK}})
        record = {"event_name": "gen_ai.choice", "body": choice, **ids}
        requests += [("logs", logs(record, service=f"app-{number}")), ("traces", traces(call, service=f"app-{number}"))]

    first, second = balance("load_balancing/by_process", requests)

    wait_for(lambda: len(first.summaries()) + len(second.summaries()) == len(calls))
    assert statuses(first) | statuses(second) == {call.span_id: "FAILED" for call in calls}
    assert statuses(first) and statuses(second)


def test_kafka_example_keys_spans_and_logs_by_trace_id(start_collector, protocol):
    """The broker is librdkafka's built-in mock, which speaks the real protocol on loopback."""
    cluster = Producer({"test.mock.num.brokers": 1})
    brokers = [f"{each.host}:{each.port}" for each in cluster.list_topics(timeout=30).brokers.values()]
    topics = [cluster.list_topics(name, timeout=30).topics[name] for name in ("otlp_spans", "otlp_logs")]
    collector = start_collector("kafka.yaml", {"kafka": {"brokers": brokers, "protocol_version": "2.3.0"}})
    trace_id = os.urandom(16)
    requests = (
        ("traces", traces(Span(trace_id=trace_id, span_id=os.urandom(8)))),
        ("logs", logs({"trace_id": trace_id})),
    )

    export(collector.addresses[protocol], protocol, *requests)

    consumer = Consumer({"bootstrap.servers": brokers[0], "group.id": "test"})
    consumer.assign([TopicPartition(each.topic, number, 0) for each in topics for number in each.partitions])
    records = consumer.consume(2, timeout=30)
    consumer.close()
    assert sorted(record.topic() for record in records) == ["otlp_logs", "otlp_spans"]
    assert {record.key() for record in records} == {trace_id.hex().encode()}
    assert len({record.partition() for record in records}) == 1
