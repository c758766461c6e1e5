"""The cost of each way in and out, each dialect and each kind of text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchmarks.harness.dialects import DIALECTS
from benchmarks.harness.sender import GRPC, HTTP, Door
from benchmarks.harness.sink import CountingSink
from benchmarks.harness.texts import KINDS
from benchmarks.harness.workloads import ALL_LLM, MIXED
from benchmarks.speed.measure import Effort, Route, proxy_to
from benchmarks.speed.tables import print_table

Row = Sequence[object]

DOORS = {
    "gRPC in": GRPC,
    "gRPC in, gzipped": Door(gzip=True),
    "HTTP protobuf in": HTTP,
    "HTTP protobuf in, gzipped": Door(grpc=False, gzip=True),
    "HTTP JSON in": Door(grpc=False, json=True),
}
# Bytes of text in a call, calls in a request, and requests in a round.
TEXT_SIZES = {"0.5 KB": (512, 64, 20), "4 KB": (4096, 64, 15), "64 KB": (65536, 16, 3)}


def report_doors(effort: Effort) -> None:
    print_table("Transports", ("Door", "10% LLM spans, CPU µs per span", "All LLM spans"), _door_rows(effort))


def _door_rows(effort: Effort) -> Iterator[Row]:
    def costs(route: Route, door: Door = GRPC) -> list[float]:
        loads = ((MIXED, 10 if door.json else 25), (ALL_LLM, 15))
        return [route.cost(*load, effort, door).micros_per_span for load in loads]

    with CountingSink() as sink:
        with proxy_to(sink.http_url) as server:
            for name, door in DOORS.items():
                yield name, *costs(Route(server, sink), door)
        with proxy_to(sink.grpc_url, "--forward-protocol", "grpc") as server:
            yield "gRPC in and out", *costs(Route(server, sink))
    with CountingSink(keep_bodies=True) as sink, proxy_to(sink.http_url, "--mask") as server:
        yield "gRPC in, `--mask`", *costs(Route(server, sink))


def report_dialects(effort: Effort) -> None:
    with CountingSink() as sink, proxy_to(sink.http_url) as server:
        route = Route(server, sink)
        rows = ((name, route.cost(replace(ALL_LLM, dialect=name), 15, effort).micros_per_span) for name in DIALECTS)
        print_table("Dialects", ("Dialect", "CPU µs per call"), rows)


def report_texts(effort: Effort) -> None:
    header = ("Text, CPU µs per call", *TEXT_SIZES, "4 KB, `--mask`")
    print_table("Kinds of text", header, _text_rows(effort))


def _text_rows(effort: Effort) -> Iterator[Row]:
    def cost(route: Route, kind: str, size: str) -> float:
        text_size, spans, requests = TEXT_SIZES[size]
        workload = replace(ALL_LLM, spans=spans, text_kind=kind, text_size=text_size)
        return route.cost(workload, requests, effort).micros_per_span

    with (
        CountingSink() as sink,
        CountingSink(keep_bodies=True) as masked_sink,
        proxy_to(sink.http_url) as plain,
        proxy_to(masked_sink.http_url, "--mask") as masking,
    ):
        for kind in KINDS:
            sizes = [cost(Route(plain, sink), kind, size) for size in TEXT_SIZES]
            yield kind, *sizes, cost(Route(masking, masked_sink), kind, "4 KB")
