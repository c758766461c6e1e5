"""Inline checks: their cost against Presidio with detect-secrets, and their latency under saturating ingest.

Run `python -m benchmarks.inline [cost] [latency]`. The first needs `make peers`.
"""

import http.client
import json
import multiprocessing
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event

from benchmarks.harness.processes import ROOT, built, spanguard
from benchmarks.harness.sender import send
from benchmarks.harness.sink import CountingSink, IncompleteError
from benchmarks.harness.texts import KINDS, text
from benchmarks.harness.workloads import ALL_LLM, MIXED, Workload, batches, take
from benchmarks.speed.tables import at_most, print_table
from spanguard import check

TEXT_SIZE = 4096
PLANTED_EVERY = 20
CHECKS = 1000
PAUSE = 0.005

# It reads files. Its check of whether a key is live would use the network, so that is off.
DETECT_SECRETS = """
import json, pathlib, sys, tempfile, time
from detect_secrets.core.scan import scan_file
from detect_secrets.settings import default_settings

seconds = {}
with default_settings() as settings, tempfile.TemporaryDirectory() as folder:
    settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
    file = pathlib.Path(folder, "text.txt")
    for kind, texts in json.load(sys.stdin).items():
        spent = []
        for text in [texts[0], *texts]:
            file.write_text(text)
            start = time.process_time()
            list(scan_file(str(file)))
            spent.append(time.process_time() - start)
        seconds[kind] = sum(spent[1:])
json.dump(seconds, sys.stdout)
"""


def _texts(kind: str, count: int, seed: str) -> list[str]:
    rng = random.Random(f"{kind}/{seed}")
    return [
        text(kind, rng, TEXT_SIZE) + ("" if index % PLANTED_EVERY else f"\nMail r{rng.getrandbits(20)}@harborbooks.net")
        for index in range(count)
    ]


def _microseconds_per_check(texts: Sequence[str]) -> float:
    start = time.process_time()
    allowed = [check(input=each).allowed for each in texts]
    spent = time.process_time() - start
    if any(allowed[::PLANTED_EVERY]):
        raise IncompleteError("a check missed a planted address")
    return spent / len(texts) * 1e6


def cost_rows() -> Iterator[Sequence[object]]:
    python = built("peers/bin/python", "peers")
    texts = {kind: _texts(kind, CHECKS, "measured") for kind in KINDS}
    given = json.dumps({kind: each[:PLANTED_EVERY] for kind, each in texts.items()}).encode()
    presidio = json.loads(subprocess.check_output([python, ROOT / "peers/presidio_scan.py"], input=given))
    detect_secrets = json.loads(subprocess.check_output([python, "-c", DETECT_SECRETS], input=given))
    for kind in KINDS:
        _microseconds_per_check(_texts(kind, 200, "warm-up"))
        ours = _microseconds_per_check(texts[kind])
        theirs = [
            seconds / PLANTED_EVERY * 1e6 for seconds in (presidio[kind]["pattern_seconds"], detect_secrets[kind])
        ]
        yield kind, ours, *theirs, f"1/{sum(theirs) / ours:.0f}", at_most(ours / sum(theirs), 1 / 20)


def _latencies(address: str, seed: str) -> list[float]:
    """In milliseconds, one check at a time."""
    found = []
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        for index, each in enumerate(_texts("prose", CHECKS, seed)):
            body = json.dumps({"input": each}).encode()
            time.sleep(PAUSE)
            start = time.perf_counter()
            connection.request("POST", "/v1/policies/default/check", body, {"content-type": "application/json"})
            reply = connection.getresponse().read()
            found.append((time.perf_counter() - start) * 1000)
            if json.loads(reply)["action"] == "allow" and not index % PLANTED_EVERY:
                raise IncompleteError("a check missed a planted address")
    return found


def _flood(address: str, workload: Workload, flowing: Event, stop: Event, spans: Synchronized) -> None:
    prepared = take(batches(workload), 200)
    while not stop.is_set():
        send(address, prepared, patience=60)
        spans.value += len(prepared) * workload.spans
        flowing.set()


def _take_exports(urls: multiprocessing.Queue, stop: Event) -> None:
    with CountingSink() as sink:
        urls.put(sink.http_url)
        stop.wait()


def latency_rows() -> Iterator[Sequence[object]]:
    # The sink and the load have processes of their own, so that they do not delay the timed client.
    spawn = multiprocessing.get_context("spawn")
    for name, workload in (("mixed", MIXED), ("all LLM", ALL_LLM)):
        urls, flowing, stop, done, spans = spawn.Queue(), spawn.Event(), spawn.Event(), spawn.Event(), spawn.Value("q")
        spawn.Process(target=_take_exports, args=(urls, done), daemon=True).start()
        with spanguard({"exporters": {"sink": {"endpoint": urls.get(timeout=120)}}}) as server:
            idle = statistics.median(_latencies(server.addresses["http"], "idle"))
            arguments = server.addresses["grpc"], workload, flowing, stop, spans
            flood = spawn.Process(target=_flood, args=arguments, daemon=True)
            flood.start()
            if not flowing.wait(300):
                raise IncompleteError("the load did not start")
            before, start = spans.value, time.monotonic()
            loaded = _latencies(server.addresses["http"], "loaded")
            if not flood.is_alive():
                raise IncompleteError("the load ended early")
            stop.set()
            flood.join()
            rate = (spans.value - before) / (time.monotonic() - start)
        done.set()
        p99 = statistics.quantiles(loaded, n=100)[-1]
        yield name, rate, idle, statistics.median(loaded), p99, f"{p99 / idle:.1f}x", at_most(p99 / idle, 10)


def main(parts: Sequence[str]) -> None:
    if "cost" in parts:
        header = ("Text", "spanguard", "Presidio's patterns", "detect-secrets", "Share", "At most 1/20")
        print_table("In-process check of 4 KB, µs of CPU", header, cost_rows())
    if "latency" in parts:
        header = ("Ingest", "Spans a second", "Idle median", "Median", "p99", "Ratio", "At most 10x")
        print_table("HTTP check of 4 KB under saturating gRPC ingest, ms", header, latency_rows())


if __name__ == "__main__":
    main(sys.argv[1:] or ["cost", "latency"])
