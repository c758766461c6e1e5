"""The load generator: OTLP clients that send prepared batches, flat out or at a set rate."""

import http.client
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass

import grpc
from isal import igzip

from benchmarks.harness.workloads import Batch
from spanguard.model.telemetry import Signal
from spanguard.otlp.json_codec import request_to_json
from spanguard.otlp.schema import GRPC_SERVICES

TIMEOUT = 60.0
RETRY_PAUSE = 0.05

Export = Callable[[Signal, bytes], None]


class RefusedError(Exception):
    """A request was not acknowledged."""


@dataclass(frozen=True)
class Door:
    """A way into a receiver."""

    grpc: bool = True
    json: bool = False
    gzip: bool = False

    def encode(self, signal: Signal, body: bytes) -> bytes:
        body = request_to_json(signal, body) if self.json else body
        return igzip.compress(body) if self.gzip and not self.grpc else body


GRPC = Door()
HTTP = Door(grpc=False)


@dataclass(frozen=True)
class Sent:
    batch: Batch
    due: float  # on the monotonic clock; at a set rate, a late start counts against the receiver


@contextmanager
def _grpc_client(address: str, door: Door) -> Iterator[Export]:
    compression = grpc.Compression.Gzip if door.gzip else None
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_reconnect_backoff_ms", 200)]
    with grpc.insecure_channel(address, options, compression) as channel:
        methods = {signal: channel.unary_unary(f"/{service}/Export") for signal, service in GRPC_SERVICES.items()}

        def export(signal: Signal, body: bytes) -> None:
            try:
                methods[signal](body, timeout=TIMEOUT)
            except grpc.RpcError as error:
                raise RefusedError(f"{error.code().name}: {error.details()}") from error

        yield export


@contextmanager
def _http_client(address: str, door: Door) -> Iterator[Export]:
    headers = {"content-type": "application/json" if door.json else "application/x-protobuf"}
    if door.gzip:
        headers["content-encoding"] = "gzip"
    with closing(http.client.HTTPConnection(address, timeout=TIMEOUT)) as connection:

        def export(signal: Signal, body: bytes) -> None:
            try:
                connection.request("POST", f"/v1/{signal}", body, headers)
                response = connection.getresponse()
                answer = response.read()
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                raise RefusedError(repr(error)) from error
            if response.status != http.HTTPStatus.OK:
                raise RefusedError(f"HTTP {response.status}: {answer[:200]!r}")

        yield export


def _export_patiently(export: Export, signal: Signal, body: bytes, patience: float) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            return export(signal, body)
        except RefusedError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(RETRY_PAUSE)


def send(
    address: str,
    batches: Iterable[Batch],
    door: Door = GRPC,
    *,
    clients: int = 4,
    rate: float | None = None,
    patience: float = 0.0,
) -> list[Sent]:
    """Returns once every batch is acknowledged. Each client has its own connection.

    `rate` is in batches a second. A refused request is sent again for `patience` seconds, and then raises.
    """
    encoded = [(batch, [(signal, door.encode(signal, body)) for signal, body in batch.requests]) for batch in batches]
    waiting = enumerate(encoded)
    sent: list[Sent] = []
    start = time.monotonic()

    def client() -> None:
        with (_grpc_client if door.grpc else _http_client)(address, door) as export:
            for index, (batch, requests) in waiting:
                due = start + index / rate if rate else time.monotonic()
                time.sleep(max(0.0, due - time.monotonic()))
                for signal, body in requests:
                    _export_patiently(export, signal, body, patience)
                sent.append(Sent(batch, due))

    with ThreadPoolExecutor(clients) as pool:
        for running in [pool.submit(client) for _ in range(clients)]:
            running.result()
    return sent
