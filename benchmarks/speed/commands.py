"""Start-up and `spanguard scan`."""

import json
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.harness.sender import Door
from benchmarks.harness.sink import CountingSink, IncompleteError
from benchmarks.harness.workloads import ALL_LLM, ONE_CALL, Batch, batches, take
from benchmarks.speed.measure import Effort, Route, proxy_to
from benchmarks.speed.tables import print_table
from tests.support.proxy import run

Timing = tuple[float, float]  # seconds elapsed, and of CPU


def report_commands(effort: Effort) -> None:
    print_table("Commands", ("Command", "Seconds", "CPU seconds", "CPU µs per further call"), _rows(effort))


def _rows(effort: Effort) -> Iterator[Sequence[object]]:
    def median(measure: Callable[..., Timing], *arguments: object) -> Timing:
        elapsed, cpu = zip(*(measure(*arguments) for _ in range(effort.rounds)), strict=True)
        return statistics.median(elapsed), statistics.median(cpu)

    yield "`spanguard --help`", *median(lambda: _run("--help")[0]), ""
    yield "`serve`, from launch to the first verdict", *median(_first_verdict), ""
    one = median(_scan, take(batches(ONE_CALL), 1), "pb")
    yield "`scan`, one call", *one, ""
    traffic = take(batches(ALL_LLM), effort.of(80))
    calls = len(traffic) * ALL_LLM.spans
    for name, suffix in (("protobuf", "pb"), ("JSON", "json")):
        elapsed, cpu = median(_scan, traffic, suffix)
        yield f"`scan`, {calls:,} calls as {name}", elapsed, cpu, (cpu - one[1]) / (calls - 1) * 1e6


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(*arguments: object) -> tuple[Timing, str]:
    start, cpu = time.monotonic(), _children_cpu()
    done = run(*arguments)
    if done.returncode > 1:  # 1 means that a policy failed
        raise IncompleteError(done.stderr)
    return (time.monotonic() - start, _children_cpu() - cpu), done.stdout


def _first_verdict() -> Timing:
    with CountingSink() as sink:
        start = time.monotonic()
        with proxy_to(sink.http_url) as server:
            Route(server, sink).deliver(take(batches(ONE_CALL), 1))
            return time.monotonic() - start, server.cpu_seconds()


def _scan(traffic: Sequence[Batch], suffix: str) -> Timing:
    door = Door(grpc=False, json=suffix == "json")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.traces.{suffix}") for index in range(len(traffic))]
        for path, batch in zip(paths, traffic, strict=True):
            path.write_bytes(door.encode(*batch.requests[0]))
        timing, output = _run("scan", "--format", "jsonl", *paths)
    judged = {bytes.fromhex(json.loads(line)["span_id"]) for line in output.splitlines()}
    if judged != {call for batch in traffic for call in batch.call_ids}:
        raise IncompleteError("scan did not report exactly the calls that it was given")
    return timing
