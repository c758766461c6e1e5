"""Sends OTLP over gRPC.

grpcio cannot send a message that is already compressed, and its own gzip costs more than all the rest
of forwarding. A unary call is only one HTTP/2 request, so it is made directly.
"""

import base64
import http.client
import struct
import threading
from collections.abc import Mapping, Sequence
from urllib.parse import unquote, urlsplit

from google.protobuf.message import DecodeError
from google.rpc import code_pb2, error_details_pb2, status_pb2
from h2.exceptions import H2Error

from spanguard import __version__
from spanguard.config.address import Address
from spanguard.config.transport import ExporterSettings
from spanguard.model.telemetry import Signal
from spanguard.otlp.compression import decompress, gzip_joined, unpack
from spanguard.otlp.errors import Blame, PermanentError, RefusalError, RetryableError, http_failure
from spanguard.otlp.http2 import Connection, Reply
from spanguard.otlp.schema import GRPC_SERVICES
from spanguard.otlp.sender import Receipt
from spanguard.otlp.tls import client_context

_RETRYABLE = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
_BLAME: dict[str, Blame] = {"INVALID_ARGUMENT": "data", "RESOURCE_EXHAUSTED": "size", "UNIMPLEMENTED": "signal"}
_CODE_NAMES = {str(number): name for name, number in code_pb2.Code.items()}
_PREFIX = struct.Struct(">?I")  # whether a message is compressed, and its length


class GrpcSender:
    def __init__(self, settings: ExporterSettings) -> None:
        url = urlsplit(settings.endpoint or "")
        self._address = Address.of_url(settings.endpoint or "")
        self._tls = client_context(settings.tls) if url.scheme == "https" else None
        if self._tls:
            self._tls.set_alpn_protocols(["h2"])
        self._timeout = settings.timeout
        self._gzip = settings.compression == "gzip"
        self._target = [(":method", "POST"), (":scheme", url.scheme), (":authority", url.netloc.rpartition("@")[2])]
        self._headers = {
            "content-type": "application/grpc",
            "te": "trailers",
            "grpc-timeout": f"{min(round(settings.timeout * 1000), 99_999_999)}m",
            "grpc-encoding": "gzip" if self._gzip else "identity",
            "user-agent": f"spanguard/{__version__}",
        }
        self._of_thread = threading.local()

    def send(self, signal: Signal, packed_requests: Sequence[bytes], headers: Mapping[str, str]) -> Receipt:
        message = gzip_joined(packed_requests) if self._gzip else b"".join(map(unpack, packed_requests))
        fields = [*self._target, (":path", f"/{GRPC_SERVICES[signal]}/Export"), *{**self._headers, **headers}.items()]
        connection: Connection | None = vars(self._of_thread).pop("connection", None)
        try:
            if connection and not connection.is_reusable():
                connection.close()
                connection = None
            connection = connection or Connection(self._address, self._tls, self._timeout)
            reply = connection.request(fields, _PREFIX.pack(self._gzip, len(message)) + message)
        except (OSError, H2Error, http.client.HTTPException) as error:
            if connection:
                connection.close()
            raise RetryableError(
                f"{type(error).__name__}: {error}", timed_out=isinstance(error, TimeoutError)
            ) from None
        self._of_thread.connection = connection
        return _receipt(reply)


def _receipt(reply: Reply) -> Receipt:
    if "grpc-status" not in reply.headers:  # a proxy or a web server answered
        status = reply.headers.get(":status", "")
        raise http_failure(
            int(status) if status.isdecimal() else 0, reply.headers.get("retry-after"), "not a gRPC answer"
        )
    code = _CODE_NAMES.get(reply.headers["grpc-status"], "UNKNOWN")
    if code == "OK":
        message = reply.body[_PREFIX.size :]
        try:
            return Receipt.parse(decompress(message, "gzip", 4 << 20) if reply.body.startswith(b"\x01") else message)
        except RefusalError:
            return Receipt()
    detail, delay = unquote(reply.headers.get("grpc-message", "")), _retry_delay(reply.headers)
    if code in _RETRYABLE or (code == "RESOURCE_EXHAUSTED" and delay is not None):
        raise RetryableError(f"{code}: {detail}", delay, timed_out=code == "DEADLINE_EXCEEDED")
    raise PermanentError(code, detail, _BLAME.get(code, "other"))


def _retry_delay(trailers: Mapping[str, str]) -> float | None:
    try:
        binary = {name: base64.b64decode(value + "==") for name, value in trailers.items() if name.endswith("-bin")}
        details = status_pb2.Status.FromString(binary.get("grpc-status-details-bin", b"")).details
        found = (detail.value for detail in details if detail.Is(error_details_pb2.RetryInfo.DESCRIPTOR))
        retry = next(found, binary.get("google.rpc.retryinfo-bin"))
        if retry is None:
            return None
        return float(error_details_pb2.RetryInfo.FromString(retry).retry_delay.ToMilliseconds() / 1000)
    except (DecodeError, ValueError):
        return None
