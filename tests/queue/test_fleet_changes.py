"""A fleet that changes while calls wait for their content."""

import functools
import itertools
import os
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AclBinding

from benchmarks.harness.processes import ROOT
from tests.support import spans
from tests.support.broker import PASSWORD, USER, Broker
from tests.support.sink import Reply, Sink
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.kafka, pytest.mark.timeout(400)]

MAIL = "maria.keller@harborbooks.net"
FAST = {"guards": [{"evaluator": "pii-detector", "targets": ["output"]}]}
SLOW = {
    "guards": [{"evaluator": "tests.queue.test_fleet_changes:has_no_address", "name": "own", "targets": ["output"]}]
}


def has_no_address(text: str) -> bool:
    return "@" not in text


def answer_to(call):
    choice = spans.any_value({"index": 0, "message": {"role": "assistant", "content": f"Write to {MAIL}."}})
    return {"event_name": "gen_ai.choice", "body": choice, "trace_id": call.trace_id, "span_id": call.span_id}


def send_calls(receiver, sent, stop):
    """In each round, one call's answer comes a round before its span, and another's twenty rounds after."""
    unanswered, answered = [], []
    while not stop.wait(0.1):
        early, late = spans.llm_span("Who?", None), spans.llm_span("Who?", None)
        receiver.send(spans.traces(late, *answered))
        sent += [late, *answered]
        unanswered, due = [*unanswered[-20:], late], unanswered[:-20]
        receiver.send(spans.logs(*map(answer_to, [early, *due])), "logs")
        answered = [early]
    receiver.send(spans.logs(*map(answer_to, unanswered)), "logs")


def statuses(sink, policy):
    """Of every copy of each call's summary."""
    found = defaultdict(set)
    for summary in sink.summaries():
        if summary.name == f"{policy}.guardrail":
            found[summary.parent_span_id].add((summary.span_id, spans.attributes(summary)["gen_ai.guardrail.status"]))
    return {call: [status for _, status in copies] for call, copies in found.items()}


def test_verdicts_stay_the_same_through_rebalances_an_outage_and_a_reload(broker, sink, start_proxy):
    config = {
        **broker.fleet(partitions=4),
        "exporters": {"apm": {"endpoint": sink.http_url, "mask": True}},
        "policies": {"fast": FAST, "slow": SLOW},
    }
    start = functools.partial(start_proxy, config, "--role", env={"PYTHONPATH": str(ROOT)})
    receiver, staying = start("receiver"), start("worker")
    sent, stop = [], threading.Event()

    def wait_for_more(count):
        goal = len(sent) + count
        wait_for(lambda: len(sent) > goal or sending.done())

    with ThreadPoolExecutor(1) as background:
        sending = background.submit(send_calls, receiver, sent, stop)
        try:
            wait_for(lambda: len(statuses(sink, "slow")) > 40)
            passing = start("worker")
            wait_for(lambda: passing.metric("verdicts_total", policy="slow") > 20)
            sink.reply = lambda _: Reply(503)
            wait_for_more(30)
            passing.stop()
            staying.write_config({**config, "policies": {"fast": FAST, "slow": SLOW, "added": SLOW}})
            staying.wait_for_log("reloaded policies")
            first_after_reload = len(sent) + 2
            wait_for_more(30)
        finally:
            sink.reply = lambda _: None
            stop.set()
        sending.result()

    failed = {call.span_id: ["FAILED"] for call in sent}
    sink.wait_for(lambda _: failed.keys() <= statuses(sink, "fast").keys() & statuses(sink, "slow").keys())
    assert statuses(sink, "fast") == statuses(sink, "slow") == failed
    later = set(itertools.islice(failed, first_after_reload, None))
    sink.wait_for(lambda _: later <= statuses(sink, "added").keys())
    sink.wait_for(lambda _: failed.keys() <= {each.span_id for each in sink.spans()} and sink.bodies("logs"))
    assert not any(MAIL.encode() in each.body for each in sink.attempts)


def test_a_worker_that_is_stopped_while_it_cannot_mask_leaves_the_data_to_the_next(broker, sink, start_proxy, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os, sys\nif 'mask' in sys.orig_argv:\n    os._exit(1)")
    config = {**broker.fleet(partitions=1), "exporters": {"apm": {"endpoint": sink.http_url, "mask": True}}}
    broken = start_proxy(config, env={"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])})
    broken.send(spans.traces(span := spans.span()))
    broken.wait_for_log("nothing is sent unmasked")
    assert broken.stop() == 0
    start_proxy(config)
    assert sink.wait_for(Sink.spans, 20) == [span]


def send_as(tenant, receiver, size=10):
    receiver.send(spans.traces(span := spans.span(values={"noise": os.urandom(size)})), headers={"x-org": tenant})
    return span.span_id


def fill_a_worker(tenant, receiver):
    """Sends more than its memory and a `max_size` of 1MiB take."""
    return [send_as(tenant, receiver, 600_000) for _ in range(100)]


@pytest.mark.parametrize("headers_afterwards", [["x-org"], []])
def test_a_failing_tenant_that_has_filled_a_workers_disk_holds_up_no_other(
    broker, sink, start_proxy, headers_afterwards
):
    def arrivals(name):
        bodies = [each.body for each in list(sink.requests) if each.headers["x-name"] == name]
        return [span_id for span_id in (*failing, healthy) for body in bodies if span_id in body]

    config = broker.fleet(partitions=1)
    config["queue"]["max_size"] = "1MiB"
    config["exporters"] = {
        name: {
            "endpoint": sink.http_url,
            "forward_headers": ["x-org"],
            "headers": {"x-name": name},
            "signals": ["traces"],
        }
        for name in ("strict", "lenient")
    }
    sink.reply = lambda each: (
        Reply(401) if (each.headers["x-name"], each.headers["x-org"]) == ("strict", "pear") else None
    )
    receiver, worker = start_proxy(config, "--role", "receiver"), start_proxy(config, "--role", "worker")
    failing, healthy = fill_a_worker("pear", receiver), send_as("fine", receiver)
    wait_for(lambda: arrivals("strict") == [healthy])
    assert worker.stop() == 0
    sink.reply = lambda _: None
    for exporter in config["exporters"].values():
        exporter["forward_headers"] = headers_afterwards
    worker.write_config(config)
    worker.start()
    wait_for(lambda: set(arrivals("strict")) == set(arrivals("lenient")) == {*failing, healthy})
    assert len(arrivals("lenient")) == 101


def test_a_fleet_that_may_not_create_its_overflow_topics_forwards_without_them(sink, start_proxy, tmp_path_factory):
    with_acls = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with Broker(tmp_path_factory.mktemp("kafka"), with_acls) as broker:
        config, admin = broker.fleet(partitions=1), broker.admin()
        kafka = config["queue"]["kafka"]
        assert start_proxy(config, "--role", "receiver").stop() == 0  # creates the other topics
        rights = [
            AclBinding(kind, kafka["prefix"], "PREFIXED", f"User:{USER}", "*", operation, "ALLOW")
            for kind, operation in [("TOPIC", "READ"), ("TOPIC", "WRITE"), ("GROUP", "READ")]
        ]
        for grant in admin.create_acls(rights).values():
            grant.result()
        kafka["brokers"], kafka["tls"] = [broker.secure_address], {"ca_file": str(broker.ca_file)}
        kafka["sasl"] = {"username": USER, "password": PASSWORD, "mechanism": "PLAIN"}
        config["queue"]["max_size"] = "1MiB"
        config["exporters"] = {"apm": {"endpoint": sink.http_url, "forward_headers": ["x-org"], "signals": ["traces"]}}
        receiver, worker = start_proxy(config, "--role", "receiver"), start_proxy(config, "--role", "worker")
        sink.reply = lambda _: Reply(401)
        sent = fill_a_worker("pear", receiver)
        worker.wait_for_log(f"stays in line: the topic {kafka['prefix']}_overflow_traces is missing")
        sink.reply = lambda _: None
        wait_for(lambda: {each.span_id for each in sink.spans()} == set(sent))
        assert " waits: " not in worker.log()
        assert worker.stop() == 0
