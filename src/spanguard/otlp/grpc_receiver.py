"""The OTLP/gRPC receiver. Requests stay bytes."""

from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from spanguard.config.address import Address
from spanguard.config.transport import ServerTls
from spanguard.model.telemetry import SIGNALS, Signal
from spanguard.otlp.errors import RefusalError, RefusalReason
from spanguard.otlp.intake import RETRY_DELAY_SECONDS, Intake
from spanguard.otlp.schema import GRPC_SERVICES

_CODES: dict[RefusalReason, grpc.StatusCode] = {
    "malformed": grpc.StatusCode.INVALID_ARGUMENT,
    "too_large": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "unauthenticated": grpc.StatusCode.UNAUTHENTICATED,
    "loop": grpc.StatusCode.FAILED_PRECONDITION,
    "queue_full": grpc.StatusCode.UNAVAILABLE,
    "busy": grpc.StatusCode.UNAVAILABLE,
}


def _retry_trailers(message: str) -> tuple[tuple[str, bytes], ...]:
    """Python's SDK reads the first of these and Go's the second."""
    retry = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_DELAY_SECONDS})
    status = status_pb2.Status(code=grpc.StatusCode.UNAVAILABLE.value[0], message=message)
    status.details.add().Pack(retry)
    return (
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
        ("grpc-status-details-bin", status.SerializeToString()),
    )


def _exporter(intake: Intake, signal: Signal) -> Callable[[bytes, Any], Awaitable[bytes]]:
    async def export(body: bytes, context: Any) -> bytes:
        try:
            intake.reserve(len(body))
            return await intake.accept(intake.admit(dict(context.invocation_metadata())), signal, body)
        except RefusalError as refusal:
            intake.count_refusal(refusal)
            trailers = _retry_trailers(str(refusal)) if refusal.retryable else ()
            await context.abort(_CODES[refusal.reason], str(refusal), trailers)
            raise
        finally:
            intake.release(len(body))

    return export


def _credentials(tls: ServerTls) -> grpc.ServerCredentials:
    client_roots = tls.client_ca_file.read_bytes() if tls.client_ca_file else None
    pair = tls.key_file.read_bytes(), tls.cert_file.read_bytes()
    return grpc.ssl_server_credentials([pair], client_roots, require_client_auth=client_roots is not None)


async def start_grpc_receiver(intake: Intake, address: Address) -> grpc.aio.Server:
    server = grpc.aio.server(
        options=[
            ("grpc.max_receive_message_length", int(intake.settings.max_request_size)),
            ("grpc.max_concurrent_streams", 128),
            ("grpc.so_reuseport", 0),  # or a second instance would silently share the port
            ("grpc.enable_channelz", 0),
        ]
    )
    for signal in SIGNALS:
        methods: dict[str, Any] = {"Export": grpc.unary_unary_rpc_method_handler(_exporter(intake, signal))}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(GRPC_SERVICES[signal], methods)])
    if intake.settings.tls:
        server.add_secure_port(str(address), _credentials(intake.settings.tls))
    else:
        server.add_insecure_port(str(address))
    await server.start()
    return server
