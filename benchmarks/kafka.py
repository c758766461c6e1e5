"""The cost of each role on a real broker, and the gain from a second worker: `make kafka-bench`."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness.processes import spanguard
from benchmarks.harness.sender import send
from benchmarks.harness.sink import CountingSink
from benchmarks.harness.workloads import ALL_LLM, MIXED, ORDINARY, Workload, batches, take
from tests.support.broker import Broker
from tests.support.waiting import wait_for

ROLES = ("receiver", "worker", "console")
WORKLOADS = {"Ordinary spans": (ORDINARY, 300), "10% LLM spans": (MIXED, 200), "All LLM spans": (ALL_LLM, 300)}
SHORT_CALLS = Workload(spans=64, llm_every=1, text_size=256)


def busy_guard(text: str) -> bool:
    """Stands for a guard that is bound by CPU."""
    return sum(number * number for number in range(40_000)) > len(text)


def cost_by_role(broker: Broker, sink: CountingSink) -> None:
    print("| CPU, µs per span |", " | ".join(role.capitalize() for role in ROLES), "|\n|---|--:|--:|--:|")
    config = {**broker.fleet(partitions=12), "exporters": {"apm": {"endpoint": sink.http_url}}}
    with ExitStack() as stack:
        servers = [stack.enter_context(spanguard(config, "--role", role)) for role in ROLES]
        for name, (workload, count) in WORKLOADS.items():
            stream = batches(workload)
            for sent in (take(stream, 20), take(stream, count)):  # the first warms up
                before = [server.cpu_seconds() for server in servers]
                send(servers[0].addresses["grpc"], sent)
                sink.collect(sent, verdicts_per_call=1)
                time.sleep(0.5)
            costs = [(s.cpu_seconds() - b) / count / workload.spans * 1e6 for s, b in zip(servers, before, strict=True)]
            print(f"| {name} |", " | ".join(f"{cost:.1f}" for cost in costs), "|")


def calls_per_second(broker: Broker, sink: CountingSink, workers: int) -> float:
    policies = {"busy": {"guards": [{"evaluator": "benchmarks.kafka:busy_guard", "name": "busy"}]}}
    config = {**broker.fleet(partitions=12), "exporters": {"apm": {"endpoint": sink.http_url}}, "policies": policies}
    with ExitStack() as stack:
        roles = ["receiver", *["worker"] * workers]
        receiver, *_ = [stack.enter_context(spanguard(config, "--role", role)) for role in roles]
        wait_for(lambda: _members(broker, f"{config['queue']['kafka']['prefix']}.guard-slow") == workers)
        stream = batches(SHORT_CALLS, workers)
        for sent in (take(stream, 10), take(stream, 100)):
            started = time.monotonic()
            send(receiver.addresses["grpc"], sent)
            sink.collect(sent, verdicts_per_call=1)
        return len(sent) * SHORT_CALLS.spans / (time.monotonic() - started)


def _members(broker: Broker, group: str) -> int:
    admin = broker.admin()
    described = admin.describe_consumer_groups([group])[group].result()
    return sum(bool(member.assignment.topic_partitions) for member in described.members)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker, CountingSink() as sink:
        cost_by_role(broker, sink)
        one, two = (calls_per_second(broker, sink, workers) for workers in (1, 2))
        print(f"\nA CPU-bound guard: {one:.0f} calls a second on one worker, {two:.0f} on two ({two / one:.2f}x).")


if __name__ == "__main__":
    main()
