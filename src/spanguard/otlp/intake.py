"""What both receivers do with a request before it is queued."""

import asyncio
import hmac
import json
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from spanguard import metrics
from spanguard.config.transport import ReceiverSettings
from spanguard.model.telemetry import Signal, Tenant
from spanguard.otlp.compression import decompress, pack
from spanguard.otlp.errors import RefusalError
from spanguard.otlp.json_codec import request_from_json
from spanguard.otlp.record import VIA_HEADER, Record
from spanguard.otlp.validation import checked_count

# SDKs drop a batch at once if the delay is longer than what is left of their 10 s timeout.
RETRY_DELAY_SECONDS = 1
BODY_TIMEOUT_SECONDS = 60
_REJECTED_KEYS = {"traces": "rejectedSpans", "logs": "rejectedLogRecords", "metrics": "rejectedDataPoints"}
_PROXY_ID = re.compile("[0-9a-z]{1,32}")
_MAX_HOPS = 16
_OFF_LOOP_FROM = 1 << 20
_OFF_LOOP_FROM_JSON = 64 << 10
_TAKE_TURNS_FROM_PART = 32  # of those sizes


class Client(Struct, frozen=True):
    tenant: Tenant
    via: str


def client_of(headers: Mapping[str, str], tenant_headers: Sequence[str]) -> Client:
    via = ",".join(_PROXY_ID.findall(headers[VIA_HEADER])[-_MAX_HOPS:]) if VIA_HEADER in headers else ""
    tenant = tuple([(name, headers[name].strip()) for name in tenant_headers if name in headers])
    if tenant and not all(value.isascii() and value.isprintable() for _, value in tenant):
        raise RefusalError("malformed", "a forwarded header's value must be printable ASCII")
    return Client(tenant, via)


def has_token(headers: Mapping[str, str], tokens: Sequence[bytes]) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    token = given.strip().encode(errors="replace")
    return scheme.lower() == "bearer" and any(hmac.compare_digest(token, known) for known in tokens)


class Intake:
    """Admits senders, checks their requests, and returns once `keep` has made them durable."""

    def __init__(
        self,
        settings: ReceiverSettings,
        *,
        identity: str,
        tenant_headers: Collection[str],
        may_hold_genai: Callable[[Signal, bytes], bool],
        keep: Callable[[Record], Awaitable[None]],
    ) -> None:
        self.settings = settings
        self._identity = identity
        self._tenant_headers = sorted(tenant_headers)
        self._tokens = [token.get_secret_value().encode() for token in settings.tokens]
        self._may_hold_genai = may_hold_genai
        self._keep = keep
        self._spare_bytes = max(2 * settings.max_request_size, 64 << 20)
        self._turn = asyncio.Lock()
        # One thread, so that only one large request is being parsed at a time.
        self._large_requests = ThreadPoolExecutor(1, "intake")

    def admit(self, headers: Mapping[str, str]) -> Client:
        if self._tokens and not has_token(headers, self._tokens):
            raise RefusalError("unauthenticated", "send the header 'Authorization: Bearer TOKEN' with a valid token")
        client = client_of(headers, self._tenant_headers)
        if self._identity in client.via:
            raise RefusalError("loop", "forwarding loop: this data has already passed through this spanguard")
        return client

    def check_size(self, size: int) -> None:
        if size > self.settings.max_request_size:
            limit = self.settings.max_request_size.human_readable()
            raise RefusalError("too_large", f"the request is larger than {limit} (receivers.max_request_size)")

    def reserve(self, size: int) -> None:
        """Counts bytes that a request holds in memory. Release them even if this raises."""
        self._spare_bytes -= size
        if self._spare_bytes < 0:
            raise RefusalError("busy", "too many large requests at once; try again")

    def release(self, size: int) -> None:
        self._spare_bytes += size

    async def accept(
        self, client: Client, signal: Signal, body: bytes, *, encoding: str = "", is_json: bool = False
    ) -> bytes:
        small_below = _OFF_LOOP_FROM_JSON if is_json else _OFF_LOOP_FROM
        if encoding and len(body) < small_below and len(plain := decompress(body, encoding, small_below)) < small_below:
            body, encoding = plain, ""
        if encoding or len(body) >= small_below:
            record = await asyncio.get_running_loop().run_in_executor(
                self._large_requests, self._record, client, signal, body, encoding, is_json
            )
        elif len(body) >= small_below // _TAKE_TURNS_FROM_PART:
            async with self._turn:  # one a loop iteration, so that an inline check never waits behind several
                await asyncio.sleep(0)
                record = self._record(client, signal, body, encoding, is_json)
        else:
            record = self._record(client, signal, body, encoding, is_json)
        if record.items:
            await self._keep(record)
        return _response(signal, record.too_large, is_json)

    def _record(self, client: Client, signal: Signal, body: bytes, encoding: str, is_json: bool) -> Record:
        if encoding:
            body = decompress(body, encoding, self.settings.max_request_size)
        self.check_size(len(body))
        if is_json and body:
            body = request_from_json(signal, body)
        items = checked_count(signal, body, self.settings.max_items)
        genai = self._may_hold_genai(signal, body)
        return Record(signal, pack(body), len(body), items, client.tenant, client.via, genai)

    @staticmethod
    def count_refusal(refusal: RefusalError) -> None:
        metrics.REFUSED.labels(refusal.reason).inc()


def _response(signal: Signal, too_large: int, is_json: bool) -> bytes:
    if not too_large:
        return b"{}" if is_json else b""
    message = "larger than the Kafka topic's max.message.bytes"
    if is_json:
        return json.dumps(
            {"partialSuccess": {_REJECTED_KEYS[signal]: str(too_large), "errorMessage": message}}
        ).encode()
    # The three signals' responses are the same on the wire.
    partial = ExportTracePartialSuccess(rejected_spans=too_large, error_message=message)
    return ExportTraceServiceResponse(partial_success=partial).SerializeToString()
