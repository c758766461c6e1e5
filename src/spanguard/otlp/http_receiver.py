"""The OTLP/HTTP receiver, with the extra paths that real senders use."""

import asyncio
import functools
import re
from collections.abc import Awaitable, Callable

from aiohttp import web
from google.rpc import status_pb2

from spanguard.model.telemetry import SIGNALS, Signal
from spanguard.otlp.errors import RefusalError, RefusalReason
from spanguard.otlp.intake import BODY_TIMEOUT_SECONDS, RETRY_DELAY_SECONDS, Intake

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_STATUSES: dict[RefusalReason, int] = {
    "malformed": 400,
    "unauthenticated": 401,
    "too_large": 413,
    "content_type": 415,
    "queue_full": 503,
    "busy": 503,
    "loop": 508,
}


async def _export(intake: Intake, signal: Signal, request: web.Request) -> web.Response:
    if request.method != "POST":
        raise web.HTTPMethodNotAllowed(request.method, ["POST"])
    is_json = request.content_type == _JSON
    try:
        body = await _accept(intake, signal, request, is_json)
    except RefusalError as refusal:
        intake.count_refusal(refusal)
        return _refusal_response(refusal, is_json)
    return web.Response(body=body, content_type=_JSON if is_json else _PROTOBUF)


async def _accept(intake: Intake, signal: Signal, request: web.Request, is_json: bool) -> bytes:
    client = intake.admit(request.headers)
    if not is_json and request.content_type not in (_PROTOBUF, "application/protobuf"):
        raise RefusalError("content_type", f"Content-Type must be {_PROTOBUF} or {_JSON}")
    intake.check_size(request.content_length or 0)
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    chunks, size = [], 0
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            while chunk := await request.content.readany():
                chunks.append(chunk)
                size += len(chunk)
                intake.reserve(len(chunk))
                intake.check_size(size)
        body = b"".join(chunks)
        chunks.clear()
        encoding = "" if encoding in ("identity", "none") else encoding
        return await intake.accept(client, signal, body, encoding=encoding, is_json=is_json)
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise RefusalError("busy", "the body did not arrive whole; try again") from None
    finally:
        intake.release(size)


def _refusal_response(refusal: RefusalError, is_json: bool) -> web.Response:
    status = _STATUSES[refusal.reason]
    headers = {"Retry-After": str(RETRY_DELAY_SECONDS)} if refusal.retryable else {}
    if refusal.reason == "unauthenticated":
        headers["WWW-Authenticate"] = "Bearer"
    if is_json:
        return web.json_response({"message": str(refusal)}, status=status, headers=headers)
    body = status_pb2.Status(message=str(refusal)).SerializeToString()
    return web.Response(body=body, status=status, headers=headers, content_type=_PROTOBUF)


async def _offer_image_upload(request: web.Request) -> web.Response:
    """OpenLLMetry drops a prompt's text unless it can upload the prompt's images. They are not kept."""
    return web.json_response({"url": str(request.url.with_query(None) / "discarded")})


async def _discard_image(request: web.Request) -> web.Response:
    await request.release()
    return web.json_response({})


@web.middleware
async def _collapse_slashes(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    """Senders that join a base URL ending in a slash to a path ask for `//v1/traces`."""
    if "//" not in request.rel_url.raw_path:
        return await handler(request)
    path = re.sub("/{2,}", "/", request.rel_url.raw_path)
    collapsed = request.clone(rel_url=request.rel_url.with_path(path, encoded=True, keep_query=True))
    return await request.app._handle(collapsed)  # a redirect would not do: exporters do not follow them


def create_http_receiver(intake: Intake) -> web.Application:
    app = web.Application(middlewares=[_collapse_slashes], handler_args={"auto_decompress": False})
    for signal in SIGNALS:
        handler = functools.partial(_export, intake, signal)
        app.router.add_route("*", f"/v1/{signal}", handler)
        # Vendors' SDKs add a prefix, as in Langfuse's /api/public/otel/v1/traces.
        app.router.add_route("*", f"/{{prefix:.*}}v1/{signal}{{slash:/?}}", handler)
    images = "/v2/traces/{trace}/spans/{span}/images"
    app.router.add_post(images, _offer_image_upload)
    app.router.add_post(f"{images}/discarded", _discard_image)
    return app
