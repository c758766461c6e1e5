"""Sends OTLP over HTTP as protobuf."""

import re
import ssl
from collections.abc import Mapping, Sequence

import httpx
import msgspec
from google.protobuf.message import DecodeError
from google.rpc import status_pb2

from spanguard import __version__
from spanguard.config.transport import ExporterSettings
from spanguard.model.telemetry import SIGNALS, Signal
from spanguard.otlp.compression import gzip_joined, unpack
from spanguard.otlp.errors import PermanentError, RetryableError, http_failure
from spanguard.otlp.sender import Receipt
from spanguard.otlp.tls import client_context

_MAX_REPLY_BYTES = 4 << 20


def _url(settings: ExporterSettings, signal: Signal) -> httpx.URL:
    if signal in settings.signal_endpoints:
        return httpx.URL(settings.signal_endpoints[signal])
    base = httpx.URL(settings.endpoint or "")
    prefix = re.sub(r"(/v1/(traces|logs|metrics))?/*$", "", base.path)
    return base.copy_with(path=f"{prefix}/v1/{signal}")


class HttpSender:
    def __init__(self, settings: ExporterSettings) -> None:
        self._urls = {signal: _url(settings, signal) for signal in SIGNALS}
        self._gzip = settings.compression == "gzip"
        headers = {"content-type": "application/x-protobuf", "user-agent": f"spanguard/{__version__}"}
        uses_tls = any(url.scheme == "https" for url in self._urls.values())
        self._client = httpx.Client(
            headers=headers | {"content-encoding": "gzip"} if self._gzip else headers,
            timeout=settings.timeout,
            # Loading the system's roots takes time and memory that plain HTTP does not need.
            verify=client_context(settings.tls) if uses_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def send(self, signal: Signal, packed_requests: Sequence[bytes], headers: Mapping[str, str]) -> Receipt:
        body = [gzip_joined(packed_requests) if self._gzip else b"".join(map(unpack, packed_requests))]
        # A Request made here has no cookies, which could pass from one tenant's reply to another's request.
        request = httpx.Request(
            "POST",
            self._urls[signal],
            content=body,
            headers={**self._client.headers, **headers, "content-length": str(len(body[0]))},
            extensions={"timeout": self._client.timeout.as_dict()},
        )
        try:
            response = self._client.send(request, stream=True)
            reply = _read(response)
        except httpx.LocalProtocolError:
            raise PermanentError("not sent", "a header is not valid in HTTP", "other") from None
        except httpx.HTTPError as error:
            too_slow = isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout)
            raise RetryableError(f"{type(error).__name__}: {error}", timed_out=too_slow) from None
        finally:
            body.clear()  # httpx leaves the request in a reference cycle
        return _receipt(response, reply)


def _read(response: httpx.Response) -> bytes:
    reply = bytearray()
    try:
        for chunk in response.iter_bytes():
            reply += chunk
            if len(reply) > _MAX_REPLY_BYTES:
                break
    finally:
        response.close()
    return bytes(reply)


def _receipt(response: httpx.Response, reply: bytes) -> Receipt:
    content_type = response.headers.get("content-type", "")
    if not response.is_success:
        raise http_failure(response.status_code, response.headers.get("retry-after"), _error_text(content_type, reply))
    if "html" in content_type and reply.lstrip().startswith(b"<"):
        raise http_failure(response.status_code, None, "the answer is a web page, so this is not an OTLP endpoint")
    return _json_receipt(reply) if "json" in content_type else Receipt.parse(reply)


def _json_receipt(reply: bytes) -> Receipt:
    try:
        partial = msgspec.json.decode(reply)["partialSuccess"]
        rejected = sum(int(value) for key, value in partial.items() if key.startswith("rejected"))
        return Receipt(rejected, str(partial.get("errorMessage", "")))
    except (msgspec.DecodeError, LookupError, TypeError, ValueError, AttributeError):
        return Receipt()


def _error_text(content_type: str, reply: bytes) -> str:
    if "protobuf" in content_type:
        try:
            return str(status_pb2.Status.FromString(reply).message)
        except DecodeError:
            pass
    return "" if "html" in content_type else reply.decode(errors="replace")
