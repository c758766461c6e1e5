"""Receivers, workers and a console as separate processes around a real broker."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from benchmarks.harness.processes import collector
from benchmarks.harness.sender import HTTP, send
from benchmarks.harness.sink import CountingSink
from benchmarks.harness.workloads import Workload, batches, take
from spanguard.otlp.json_codec import request_to_json
from spanguard.otlp.schema import PUBLISHED
from spanguard.queue.kafka.cluster import home_partition
from tests.support import spans
from tests.support.broker import PASSWORD, USER
from tests.support.proxy import ANY_PORTS, free_port, run
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.kafka, pytest.mark.timeout(400)]

CONTENT_IN_LOGS = Workload(spans=20, llm_every=5, text_size=400, dialect="GenAI log records", planted_share=0.5)


def topics(fleet):
    return fleet["queue"]["kafka"]["topics"]


def forwarding(fleet, sink, **options):
    return {**fleet, "exporters": {"apm": {"endpoint": sink.http_url, **options}}}


def assert_all_judged(sink, sent):
    """Every span arrived, and each call has one summary id, with the status that its text calls for."""
    tally = sink.collect(sent, verdicts_per_call=1, timeout=200)
    found = {call: verdict.status for call, verdicts in tally.verdicts.items() for verdict in verdicts.values()}
    assert {call for call, status in found.items() if status == "SKIPPED"} == set()
    assert {found[call] for batch in sent for call in batch.planted} == {"FAILED"}


def test_three_workers_lose_nothing_through_a_kill_and_a_broker_restart(broker, start_proxy):
    fleet = broker.fleet(partitions=6)
    with CountingSink() as sink, ThreadPoolExecutor(1) as background:
        config = {**forwarding(fleet, sink), "assembly": {"wait": "2m"}}
        receiver, console = start_proxy(config, "--role", "receiver"), start_proxy(config, "--role", "console")
        workers = [start_proxy(config, "--role", "worker") for _ in range(3)]
        sent = take(batches(CONTENT_IN_LOGS), 800)
        sending = background.submit(send, receiver.grpc_address, sent, rate=20, patience=200)
        wait_for(lambda: all(worker.metric("verdicts_total") for worker in workers))
        workers[0].kill()
        progress = sink.tally.verdict_count
        wait_for(lambda: sink.tally.verdict_count > progress + 100)
        assert not sending.done()
        broker.kill()
        refusal = receiver.post(spans.traces(spans.span()))
        broker.start()
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        sending.result()
        assert_all_judged(sink, sent)

        def calls_in_console():
            return console.client.get(f"{console.console_url}/api/v1/overview").json()["calls"]

        wait_for(lambda: calls_in_console() >= 3200)
        assert [worker.stop() for worker in workers[1:]] == [0, 0]
        assert calls_in_console() == 3200


@pytest.mark.parametrize(("keyed", "encoding"), [(True, "otlp_proto"), (False, "otlp_proto"), (False, "otlp_json")])
def test_workers_read_what_the_real_collector_writes(broker, start_proxy, keyed, encoding):
    fleet = broker.fleet(partitions=5)
    exporter = {
        "brokers": [broker.address],
        **{signal: {"topic": topic, "encoding": encoding} for signal, topic in topics(fleet).items()},
        "partition_traces_by_id": keyed,
        "partition_logs_by_trace_id": keyed,
    }
    pipelines = {signal: {"receivers": ["otlp"], "exporters": ["kafka"]} for signal in ("traces", "logs")}
    config = {"receivers": {"otlp": {"protocols": {"grpc": {}}}}, "exporters": {"kafka": exporter}}
    with CountingSink() as sink:
        start_proxy({**forwarding(fleet, sink), "workers": {"count": 2}}, "--role", "worker")
        with collector({**config, "service": {"pipelines": pipelines}}) as producer:
            sent = take(batches(CONTENT_IN_LOGS), 30)
            send(producer.addresses["grpc"], sent)
            assert_all_judged(sink, sent)
    # Nothing needs a second key only if our hash is the Collector's.
    rekeyed = broker.messages(f"{fleet['queue']['kafka']['prefix']}_keyed_traces")
    assert bool(rekeyed) != keyed


def test_a_backlog_joins_spans_and_logs_as_live_traffic_does(broker, start_proxy):
    """Each call's logs are in time, but far behind later spans, and a partition is read at its own pace."""
    fleet = broker.fleet(partitions=1)
    assert run_doctor(fleet, start_proxy).returncode == 0
    producer, sent = Producer({"bootstrap.servers": broker.address}), take(batches(CONTENT_IN_LOGS), 50)
    padding = spans.logs({"body": spans.any_value(os.urandom(300_000))})
    for minute, batch in enumerate(sent):
        at = int(time.time() - 3600 + 60 * minute) * 1000
        producer.produce(topics(fleet)["logs"], padding, timestamp=at)
        for signal, body in batch.requests:
            producer.produce(topics(fleet)[signal], body, b"0" * 32, timestamp=at + 2000 * (signal == "logs"))
    assert producer.flush(30) == 0
    with CountingSink() as sink:
        start_proxy(forwarding(fleet, sink), "--role", "worker")
        assert_all_judged(sink, sent)


def run_doctor(config, start_proxy):
    """It creates the topics."""
    path = start_proxy().config_file.with_name("fleet.json")
    path.write_text(json.dumps(config, default=str))
    return run("doctor", "--config", path)


def test_the_real_collector_reads_what_a_receiver_writes(broker, start_proxy):
    fleet = broker.fleet()
    receiver, sent = start_proxy(fleet, "--role", "receiver"), take(batches(Workload(spans=50)), 3)
    send(receiver.http_url.removeprefix("http://"), sent, HTTP)
    messages = broker.messages(topics(fleet)["traces"])
    assert len(messages) == 15
    for message in messages:
        (resource,) = PUBLISHED["traces"].FromString(message.value()).resource_spans
        assert {span.trace_id.hex().encode() for span in resource.scope_spans[0].spans} == {message.key()}
        assert message.partition() == home_partition(message.key(), 3)
    with CountingSink() as sink:
        reader = {
            "brokers": [broker.address],
            "traces": {"topics": [topics(fleet)["traces"]]},
            "initial_offset": "earliest",
        }
        config = {
            "receivers": {"kafka": reader},
            "exporters": {"otlp_http": {"endpoint": sink.http_url}},
            "service": {"pipelines": {"traces": {"receivers": ["kafka"], "exporters": ["otlp_http"]}}},
        }
        with collector(config):
            assert sink.collect(sent, verdicts_per_call=0).span_copies == 150


def test_oversized_and_undecodable_records_block_nothing(broker, sink, start_proxy):
    fleet = broker.fleet(partitions=1)
    broker_admin = broker.admin()
    small = NewTopic(topics(fleet)["traces"], 1, config={"max.message.bytes": "200000"})
    broker_admin.create_topics([small])[small.topic].result()
    proxy = start_proxy(forwarding(fleet, sink, forward_headers=["x-org"]))
    producer = Producer({"bootstrap.servers": broker.address})
    producer.produce(small.topic, b"\n\xff not OTLP")
    assert producer.flush(30) == 0

    fitting = [spans.llm_span(values={"page": os.urandom(60_000)}, trace_id=b"t" * 16) for _ in range(10)]
    oversized = spans.span(values={"page": os.urandom(250_000)})
    reply = proxy.post(spans.traces(oversized, *fitting), headers={"x-org": "pear"})
    assert ExportTraceServiceResponse.FromString(reply.content).partial_success.rejected_spans == 1
    as_json = proxy.post(
        request_to_json("traces", spans.traces(oversized)), headers={"content-type": "application/json"}
    )
    assert as_json.json()["partialSuccess"]["rejectedSpans"] == "1"
    sink.wait_for(lambda _: len(sink.spans()) == 20)
    assert {each.headers["x-org"] for each in sink.requests} == {"pear"}
    assert proxy.metric("dropped_items_total", reason="too_large") == 2
    assert "raise its max.message.bytes" in proxy.log()
    set_aside = broker.messages(f"{fleet['queue']['kafka']['prefix']}_undecodable")
    assert [message.value() for message in set_aside] == [b"\n\xff not OTLP"]


def test_tls_and_sasl(broker, sink, start_proxy):
    def secure(password):
        sasl = {"username": USER, "password": password}
        return broker.fleet(brokers=[broker.secure_address], tls={"ca_file": broker.ca_file}, sasl=sasl)

    proxy = start_proxy(forwarding(secure(PASSWORD), sink))
    proxy.send(spans.traces(spans.llm_span()))
    assert len(sink.wait_for_summaries(1)) == 1
    refused = run_doctor(secure("wrong-secret"), start_proxy)
    assert (refused.returncode, "Authentication failed" in refused.stdout) == (1, True)
    assert "-secret" not in proxy.log() + refused.stdout + refused.stderr


def test_unequal_partition_counts_are_refused(broker, tmp_path):
    fleet, admin = broker.fleet(), broker.admin()
    for creation in admin.create_topics(
        [NewTopic(topics(fleet)["traces"], 2), NewTopic(topics(fleet)["logs"], 3)]
    ).values():
        creation.result()
    (tmp_path / "c.json").write_text(json.dumps(fleet))
    result = run("serve", *ANY_PORTS, "--config", tmp_path / "c.json", "--data-dir", tmp_path)
    assert (result.returncode, "equal partition counts" in result.stderr) == (2, True)


def test_a_receiver_starts_without_brokers_and_asks_for_retries(broker, start_proxy):
    receiver = start_proxy(broker.fleet(brokers=[f"127.0.0.1:{free_port()}"]), "--role", "receiver")
    assert receiver.post(spans.traces(spans.span())).status_code == 503
