"""CPU from request bytes to Interaction, with no guards: python -m benchmarks.extraction"""

import time
from dataclasses import replace

from benchmarks.harness.dialects import DIALECTS
from benchmarks.harness.workloads import ALL_LLM, MIXED, ONE_CALL, ORDINARY, Workload, batches, take
from spanguard.config.assembly import AssemblySettings
from spanguard.genai.markers import may_hold_genai
from spanguard.genai.window.assembly import Assembler
from spanguard.genai.window.needs import Needs

ROUNDS = 7
SPANS_PER_ROUND = 2500
NS_BETWEEN_REQUESTS = 10_000_000


def microseconds_per_span(workload: Workload, *, assemble: bool = True) -> float:
    """The best round. The window stays filled from one round to the next, and no payload repeats."""
    assembler = Assembler(AssemblySettings(), Needs())
    stream, best, position = batches(workload), float("inf"), 0
    count = max(1, SPANS_PER_ROUND // workload.spans)
    for _ in range(ROUNDS):
        requests = [request for batch in take(stream, count) for request in batch.requests]
        started = time.process_time()
        for signal, body in requests:
            position += 1
            if may_hold_genai(signal, body) and assemble:
                assembler.add(signal, body, arrival_ns=position * NS_BETWEEN_REQUESTS, position=position)
        best = min(best, time.process_time() - started)
    return best / (count * workload.spans) * 1e6


def main() -> None:
    rows = {
        "ordinary spans, prefilter only": microseconds_per_span(ORDINARY, assemble=False),
        "one LLM call in 500 spans": microseconds_per_span(replace(MIXED, llm_every=500)),
        "one LLM call in 10 spans": microseconds_per_span(MIXED),
        "one LLM call a request": microseconds_per_span(ONE_CALL),
    }
    for name in DIALECTS:
        rows[f"all LLM calls, {name}"] = microseconds_per_span(replace(ALL_LLM, dialect=name))
    for name, cost in rows.items():
        print(f"{name:<40}{cost:8.2f} µs a span")


if __name__ == "__main__":
    main()
