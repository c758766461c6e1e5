"""Sends spans through random kills and outages, and counts what was lost: `python -m benchmarks.faults`."""

import argparse
import contextlib
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.harness.sender import GRPC, HTTP, send
from benchmarks.harness.sink import CountingSink, Tally
from benchmarks.harness.workloads import Batch, Workload, batches, take
from tests.support.proxy import Proxy, free_port

IN_SPANS = Workload(spans=500, llm_every=20, text_size=1024)
IN_LOGS = Workload(spans=500, llm_every=20, text_size=1024, dialect="GenAI log records")
SECONDS_PER_FAULT = 2.5
PATIENCE = 300.0


class Faults:
    def __init__(self, proxy: Proxy, sink: CountingSink, rng: random.Random) -> None:
        self._proxy, self._sink, self._rng = proxy, sink, rng

    def kill_front(self) -> None:
        self._proxy.kill()
        self._proxy.start()

    def kill_worker(self) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            self._rng.choice(self._proxy.workers()).kill()

    def outage(self) -> None:
        self._sink.refusing = True
        time.sleep(self._rng.uniform(0.3, 2.5))
        self._sink.refusing = False

    def kill_front_in_outage(self) -> None:
        self._sink.refusing = True
        time.sleep(self._rng.uniform(0.3, 1))
        self.kill_front()
        self._sink.refusing = False

    def terminate(self) -> None:
        self._proxy.stop()
        self._proxy.start()


KINDS = [Faults.kill_front, Faults.kill_worker, Faults.outage, Faults.kill_front_in_outage, Faults.terminate]


def run(spans: int, fault_count: int, seed: int, folder: Path) -> tuple[list[Batch], Tally, Counter[str]]:
    rng, count = random.Random(seed), -(-spans // 1000)
    streams = {GRPC: take(batches(IN_SPANS, seed), count), HTTP: take(batches(IN_LOGS, seed), count)}
    addresses = {door: f"127.0.0.1:{free_port()}" for door in streams}
    plan = (KINDS * fault_count)[:fault_count]
    rng.shuffle(plan)
    sent = [batch for stream in streams.values() for batch in stream]
    calls = sum(len(batch.call_ids) for batch in sent)
    with CountingSink() as sink, ThreadPoolExecutor() as senders:
        flags = "--grpc", addresses[GRPC], "--http", addresses[HTTP], "--forward", sink.http_url, "--mask"
        with Proxy(folder, {}, *flags) as proxy:
            faults = Faults(proxy, sink, rng)
            # Each fault gets its share of the traffic, so that every one strikes under load.
            for index, fault in enumerate(plan):
                shares = {door: stream[index::fault_count] for door, stream in streams.items()}
                sending = [
                    senders.submit(
                        send, addresses[door], share, door, rate=len(share) / SECONDS_PER_FAULT, patience=PATIENCE
                    )
                    for door, share in shares.items()
                ]
                time.sleep(rng.uniform(0.1, 0.8) * SECONDS_PER_FAULT)
                fault(faults)
                for each in sending:
                    each.result()
            deadline = time.monotonic() + PATIENCE
            while time.monotonic() < deadline and (
                len(sink.tally.spans) < count * 1000 or len(sink.tally.verdicts) < calls
            ):
                time.sleep(0.2)
            proxy.stop()
    return sent, sink.tally, Counter(fault.__name__.replace("_", " ") for fault in plan)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sent, tally, faults = run(arguments.spans, arguments.faults, arguments.seed, Path(folder))
    spans, calls = sum(len(batch.span_ids) for batch in sent), [call for batch in sent for call in batch.call_ids]
    statuses = {call: {verdict.status for verdict in tally.verdicts.get(call, {}).values()} for call in calls}
    must_be_zero = {
        "Acknowledged spans lost": tally.lost_spans(sent),
        "LLM calls without a verdict": sum(not found for found in statuses.values()),
        "LLM calls with more than one summary id": sum(len(tally.verdicts.get(call, ())) > 1 for call in calls),
        "LLM calls skipped or in error": sum(bool(found & {"SKIPPED", "ERROR"}) for found in statuses.values()),
        "Planted values not flagged": sum(statuses[call] != {"FAILED"} for batch in sent for call in batch.planted),
    }
    rows = {
        "Spans acknowledged": f"{spans:,}",
        "LLM calls among them": f"{len(calls):,}",
        "Faults": f"{faults.total()} ({', '.join(f'{name} {count}' for name, count in sorted(faults.items()))})",
        **must_be_zero,
        "Spans delivered twice": f"{(tally.span_copies - len(tally.spans)) / spans:.2%}",
    }
    print("| Fault run | |", "|---|--:|", *(f"| {name} | {value} |" for name, value in rows.items()), sep="\n")
    return 1 if any(must_be_zero.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
