"""What the store adds to each LLM call, and how fast pages answer when it is full.

python -m benchmarks.console [writes | pages] [--findings N] [--keep FOLDER] [--corpora FOLDER]
"""

import argparse
import gc
import itertools
import random
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import psutil

from benchmarks.harness.agent_runs import coding_runs, recorded_runs, run_batches
from benchmarks.harness.workloads import ALL_LLM, Batch, batches, take
from spanguard.genai.window.assembly import Assembler
from spanguard.genai.window.needs import Needs
from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction, SpanRef
from spanguard.model.verdict import Finding, GuardVerdict, Outcome, Verdict
from spanguard.store.batches.outlines import Outliner
from spanguard.store.batches.rows import encode_rows
from tests.support.console import Console
from tests.support.proxy import Proxy
from tests.support.sink import Sink
from tests.support.waiting import wait_for

REQUESTS_PER_WRITE = 16  # the store's feed gathers for most of a second
GUARDS = ("pii-detector", "secrets-detector", "prompt-injection")
SERVICES = 20
DAYS = 29


def store_cpu(folder: Path, requests: list[Batch], warm: int) -> tuple[float, float]:
    """Seconds spent on encoding the store's rows and on writing them, after the first `warm` requests."""
    encoding = writing = 0.0
    gc.freeze()  # as in the workers, so that a collection does not walk the prepared requests
    with Console(folder) as console:
        assembler = Assembler(console.settings.assembly, Needs(outlines=True))
        outliner, blobs = Outliner(assembler.outlines, console.key), []
        for position, batch in enumerate(requests, 1):
            calls = assembler.add("traces", batch.requests[-1][1], arrival_ns=time.time_ns(), position=position)
            outcomes = console.policies.evaluate(calls)
            started = time.thread_time()
            blobs += encode_rows(outcomes, lane="fast", key=console.key), *outliner.encode(outcomes)
            encoded = time.thread_time()
            if position % REQUESTS_PER_WRITE == 0 or position in (warm, len(requests)):
                console.writer.write(blobs)
                blobs = []
            if position > warm:
                encoding, writing = encoding + encoded - started, writing + time.thread_time() - encoded
    return encoding, writing


def proxy_cpu(folder: Path, requests: list[Batch], warm: int) -> float:
    """Seconds spent in all processes of `spanguard serve` on the same requests, with the store turned off."""
    with Sink() as sink, Proxy(folder, {"store": {"enabled": False}}, "--forward", sink.http_url) as proxy:

        def cpu_after(start: int, end: int) -> float:
            for batch in requests[start:end]:
                proxy.send(batch.requests[-1][1])
            wait_for(lambda: time.sleep(1) or proxy.metric("llm_calls_total") >= _calls_in(requests[:end]), 600)
            return sum(sum(each.cpu_times()[:2]) for each in (psutil.Process(proxy.process.pid), *proxy.workers()))

        before = cpu_after(0, warm)
        return cpu_after(warm, len(requests)) - before


def _calls_in(requests: list[Batch]) -> int:
    return sum(len(batch.call_ids) for batch in requests)


def measure_writes(folder: Path, corpora: Path | None) -> None:
    workloads = {
        "Chat, 1% with a finding": lambda: take(batches(replace(ALL_LLM, planted_share=0.01)), 200),
        "Coding agents": lambda: run_batches(coding_runs(60), 16),
    }
    if corpora:
        workloads["Recorded agent runs"] = lambda: run_batches(recorded_runs(corpora), 64)
    print("| Traffic | encode, µs a call | write, µs | proxy without the store, µs | added |\n|---|---|---|---|---|")
    for number, (name, make) in enumerate(workloads.items()):
        requests = make()
        warm = len(requests) // 5
        encoding, writing = store_cpu(folder / f"store-{number}", requests, warm)
        whole = proxy_cpu(folder / f"proxy-{number}", requests, warm)
        cells = " | ".join(
            f"{seconds * 1e6 / _calls_in(requests[warm:]):.1f}" for seconds in (encoding, writing, whole)
        )
        print(f"| {name} | {cells} | {(encoding + writing) / whole:.1%} |")


def _skewed(chance: random.Random, choices: int) -> int:
    """Half of the draws are 0, so that each filter has both a very common value and rare ones."""
    return 0 if chance.random() < 0.5 else chance.randrange(choices)


def _flagged_call(chance: random.Random, second: float) -> Outcome:
    ns = int(second * 1e9)
    failing = _skewed(chance, len(GUARDS))
    severity = "high" if chance.random() < 0.001 else "low"
    evidence = "…please send the invoice for the repair to [masked:EMAIL] before the end of the month…"
    found = Finding("EMAIL", "input", 0, 0, 0, severity, evidence, f"{_skewed(chance, 10**6):016x}")
    guards = [GuardVerdict(name=name, evaluator=name, status="PASSED", score=0.0) for name in GUARDS]
    guards[failing] = msgspec.structs.replace(
        guards[failing], status="FAILED", severity=severity, findings=[found], score=chance.random()
    )
    interaction = Interaction(
        service=f"service-{_skewed(chance, SERVICES)}",
        model=chance.choice(("gpt-4o", "gpt-4o-mini", "claude-sonnet-4-5", "own-model")),
        dialect="gen_ai",
        input_tokens=chance.randrange(4000),
        output_tokens=chance.randrange(500),
        conversation_id=f"chat-{_skewed(chance, 10**5)}",
        user_id=f"user-{_skewed(chance, 10**4)}",
        span=SpanRef(chance.randbytes(16), chance.randbytes(8), b"", "chat", ns - 10**9, ns, arrival_ns=ns),
    )
    policy = f"policy-{_skewed(chance, 3)}"
    return Outcome(
        interaction, [Verdict(policy=policy, version="", status="FAILED", guards=guards)], Redactor(interaction)
    )


def fill(console: Console, findings: int) -> None:
    """Half of the findings fall in the last 24 hours, and the rest in the weeks before."""
    chance, now, half = random.Random(1), time.time(), findings // 2
    ages = itertools.chain(
        (86400 * (DAYS - (DAYS - 1) * n / half) for n in range(half)), (86400 * (1 - n / half) for n in range(half))
    )
    while some := list(itertools.islice(ages, 5000)):
        outcomes = [_flagged_call(chance, now - age) for age in some]
        console.writer.write([encode_rows(outcomes, lane=None, key=console.key)])
        console.writer.maintain(now - some[-1])
    for mark, guard in zip(("confirmed", "false_alarm", "resolved"), GUARDS, strict=True):
        for _ in range(3):  # a thousand groups each time
            console.client.post(f"/api/v1/marks?mark=none&guard={guard}", json={"set": mark, "all": True})


def _paths(console: Console) -> dict[str, list[str]]:
    common = console.findings(conversation="chat-0", period="all", limit=200)
    rare = next(each for each in console.findings(period="all") if each["conversation"] != "chat-0")
    user = statistics.mode(each["user"] for each in common)
    choices = [
        ("period=24h", "period=all", f"until={int(time.time()) - 86400}"),
        ("", "grouped=false", "grouped=false&mark=none&sort=severity", "mark=confirmed", "mark=any&sort=newest"),
        ("", "service=service-0", "service=service-7"),
        ("", "policy=policy-0&guard=pii-detector", "guard=prompt-injection"),
        ("", "status=FAILED", "status=ERROR", "severity=high"),
        (
            *("", "conversation=chat-0", f"conversation={rare['conversation']}", f"user={user}"),
            *(f"conversation=chat-0&user={user}", f"trace_id={rare['trace_id']}"),
            f"repeat={statistics.mode(each['repeat'] for each in common)}",
            *("model=gpt-4o", "model=unused"),
        ),
    ]
    mixes = list(itertools.product(*choices))
    scopes = [f"period={period}&service={name}" for period in ("1h", "24h", "7d", "30d") for name in ("", "service-0")]
    return {
        "Overview": [f"/?{scope}" for scope in scopes],
        "Coverage": [f"/coverage?{scope}" for scope in scopes],
        "Cost": [f"/cost?{scope}" for scope in scopes],
        "Exposure": [f"/exposure?{scope}" for scope in scopes],
        "Inbox": [
            "/findings?" + "&".join(filter(None, mix)) for mix in mixes if not mix[-1] and mix[0] == "period=all"
        ],
        "Findings": ["/findings?" + "&".join(filter(None, mix)) for mix in random.Random(1).sample(mixes, 200)],
        "One finding": [f"/findings/{each['id']}" for each in common[:20]],
        "One trace": [f"/traces/{each['trace_id']}" for each in common[:20]],
    }


def measure_pages(folder: Path, findings: int) -> None:
    with Console(folder, {"store": {"max_size": "8GiB"}}) as console:
        if not console.findings(period="all", limit=1):
            fill(console, findings)
        print(f"\n{findings:,} findings take {(folder / 'findings.db').stat().st_size / 2**20:,.0f} MiB\n")
        print("| Page | Requests | Median, ms | Slowest, ms | Most CPU, ms | The slowest |\n|---|---|---|---|---|---|")
        for page, paths in _paths(console).items():
            console.client.get(paths[0])  # loads the template and the price table
            timings = []
            for path in paths:
                wall, cpu = time.perf_counter(), time.process_time()
                console.client.get(path).raise_for_status()
                timings.append(((time.process_time() - cpu) * 1000, (time.perf_counter() - wall) * 1000, path))
            walls = [wall for _, wall, _ in timings]
            cpu, path = max(timings)[0], max(timings, key=lambda each: each[1])[2]
            print(f"| {page} | {len(paths)} | {statistics.median(walls):.0f} | {max(walls):.0f} | {cpu:.0f} | {path} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("writes", "pages"))
    parser.add_argument("--findings", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a folder in which the filled store is kept for the next run")
    parser.add_argument("--corpora", type=Path, help="the folder with agent_runs.jsonl.gz, for recorded traffic too")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.part != "pages":
            measure_writes(Path(folder), arguments.corpora)
        if arguments.part != "writes":
            measure_pages(arguments.keep or Path(folder, "full"), arguments.findings)


if __name__ == "__main__":
    main()
