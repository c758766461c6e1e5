"""Sends OTLP over HTTP as protobuf."""

import contextlib
import http.client
import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

import msgspec
from google.protobuf.message import DecodeError
from google.rpc import status_pb2
from yarl import URL

from spanguard import __version__
from spanguard.common.retry_after import retry_after_seconds
from spanguard.config.transport import ExporterSettings
from spanguard.model.telemetry import SIGNALS, Signal
from spanguard.otlp.compression import gzip_joined, unpack
from spanguard.otlp.connections import ConnectionPool, Wire, basic_login
from spanguard.otlp.sender import MAX_REPLY_BYTES, OK, WEB_PAGE, Answer


def _url(settings: ExporterSettings, signal: Signal) -> str:
    if signal in settings.signal_endpoints:
        return settings.signal_endpoints[signal]
    base = urlsplit(settings.endpoint or "")
    prefix = re.sub(r"(/v1/(traces|logs|metrics))?/*$", "", base.path)
    return base._replace(path=f"{prefix}/v1/{signal}").geturl()


class _HttpConnection:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self._client = http.client.HTTPConnection("unused")  # each request names its host
        self._client.sock = wire
        self._is_clean = True

    def is_reusable(self) -> bool:
        return self._is_clean and not self.wire.has_input()

    def post(self, target: str, headers: Mapping[str, str], body: bytes) -> Answer:
        self._is_clean = False
        # A server can answer and hang up before it has read the whole body.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self._client.request("POST", target, body, headers)
        with self._client.getresponse() as response:
            reply = response.read(MAX_REPLY_BYTES)
            if response.length and len(reply) < MAX_REPLY_BYTES:
                raise ConnectionError("the answer was cut short")
            # After an interim answer, the final one would be taken for that of the next request.
            self._is_clean = len(reply) < MAX_REPLY_BYTES and not response.will_close and response.status >= 200
            return _answer(response, reply)


class _Endpoint:
    """Where one signal goes."""

    def __init__(self, settings: ExporterSettings, written: str) -> None:
        url = URL(written)
        self.pool = ConnectionPool(str(url), settings.tls, settings.timeout, _HttpConnection)
        relay_headers = self.pool.relay_headers
        self.target = url.raw_path_qs if relay_headers is None else f"{url.origin()}{url.raw_path_qs}"
        self.headers = {"host": url.host_port_subcomponent or "", **(relay_headers or {})}
        if url.user or url.password:
            self.headers["authorization"] = basic_login(urlsplit(written))


class HttpSender:
    def __init__(self, settings: ExporterSettings) -> None:
        self._endpoints = {signal: _Endpoint(settings, _url(settings, signal)) for signal in SIGNALS}
        self._gzip = settings.compression == "gzip"
        self._headers = {"content-type": "application/x-protobuf", "user-agent": f"spanguard/{__version__}"}
        if self._gzip:
            self._headers["content-encoding"] = "gzip"

    def send(self, signal: Signal, packed_requests: Sequence[bytes], headers: Mapping[str, str]) -> Answer:
        body = gzip_joined(packed_requests) if self._gzip else b"".join(map(unpack, packed_requests))
        endpoint = self._endpoints[signal]
        fields = {**self._headers, **headers, **endpoint.headers}
        return endpoint.pool.attempt(lambda connection: connection.post(endpoint.target, fields, body))


def _answer(response: http.client.HTTPResponse, reply: bytes) -> Answer:
    content_type = response.headers.get("content-type", "")
    if not 200 <= response.status < 300:
        delay = retry_after_seconds(response.headers.get("retry-after"))
        return Answer(f"HTTP {response.status}", _error_text(content_type, reply), delay)
    if "html" in content_type and reply.lstrip().startswith(b"<"):
        return Answer(WEB_PAGE, "this is not an OTLP endpoint")
    return _json_answer(reply) if "json" in content_type else Answer.taken(reply)


def _json_answer(reply: bytes) -> Answer:
    try:
        partial = msgspec.json.decode(reply)["partialSuccess"]
        rejected = sum(int(value) for key, value in partial.items() if key.startswith("rejected"))
        return Answer(OK, str(partial.get("errorMessage", "")), rejected=rejected)
    except (msgspec.DecodeError, LookupError, TypeError, ValueError, AttributeError):
        return Answer(OK)


def _error_text(content_type: str, reply: bytes) -> str:
    if "protobuf" in content_type:
        with contextlib.suppress(DecodeError):
            return str(status_pb2.Status.FromString(reply).message)
    return "" if "html" in content_type else reply.decode(errors="replace")
