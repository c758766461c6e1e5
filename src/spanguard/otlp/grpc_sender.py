"""Sends OTLP over gRPC."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2

from spanguard import __version__
from spanguard.config.address import Address
from spanguard.config.transport import ExporterSettings
from spanguard.model.telemetry import Signal
from spanguard.otlp.compression import unpack
from spanguard.otlp.errors import Blame, PermanentError, RetryableError
from spanguard.otlp.schema import GRPC_SERVICES
from spanguard.otlp.sender import Receipt
from spanguard.otlp.tls import client_context

_RETRYABLE = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
_BLAME: dict[str, Blame] = {"INVALID_ARGUMENT": "data", "RESOURCE_EXHAUSTED": "size", "UNIMPLEMENTED": "signal"}
_OPTIONS = [
    ("grpc.primary_user_agent", f"spanguard/{__version__}"),
    ("grpc.max_reconnect_backoff_ms", 5000),  # the default leaves a recovered destination idle for two minutes
    ("grpc.enable_retries", 0),
]


def _channel(settings: ExporterSettings) -> grpc.Channel:
    url = urlsplit(settings.endpoint or "")
    target = str(Address(url.hostname or "", url.port or (443 if url.scheme == "https" else 80)))
    compression = grpc.Compression.Gzip if settings.compression == "gzip" else None
    if url.scheme == "http":
        return grpc.insecure_channel(target, _OPTIONS, compression)
    tls = settings.tls
    client_context(tls)  # gRPC would report an unusable file only as a failed connection
    pems = [file.read_bytes() if file else None for file in (tls.ca_file, tls.key_file, tls.cert_file)]
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(*pems), _OPTIONS, compression)


class GrpcSender:
    def __init__(self, settings: ExporterSettings) -> None:
        self._timeout = settings.timeout
        channel = _channel(settings)
        self._exports: dict[Signal, Any] = {
            signal: channel.unary_unary(f"/{service}/Export") for signal, service in GRPC_SERVICES.items()
        }

    def send(self, signal: Signal, packed_requests: Sequence[bytes], headers: Mapping[str, str]) -> Receipt:
        body = b"".join(map(unpack, packed_requests))
        try:
            return Receipt.parse(self._exports[signal](body, timeout=self._timeout, metadata=tuple(headers.items())))
        except grpc.RpcError as error:
            code, detail, delay = error.code().name, error.details() or "", _retry_delay(error)
            if code in _RETRYABLE or (code == "RESOURCE_EXHAUSTED" and delay is not None):
                raise RetryableError(f"{code}: {detail}", delay, timed_out=code == "DEADLINE_EXCEEDED") from None
            raise PermanentError(code, detail, _BLAME.get(code, "other")) from None


def _retry_delay(error: Any) -> float | None:
    trailers = dict(error.trailing_metadata() or ())
    try:
        details = status_pb2.Status.FromString(trailers.get("grpc-status-details-bin", b"")).details
        found = (detail.value for detail in details if detail.Is(error_details_pb2.RetryInfo.DESCRIPTOR))
        retry = next(found, trailers.get("google.rpc.retryinfo-bin"))
        if retry is None:
            return None
        return float(error_details_pb2.RetryInfo.FromString(retry).retry_delay.ToMilliseconds() / 1000)
    except DecodeError:
        return None
