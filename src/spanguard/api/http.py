"""What all routes do with a request: admit it, read it within limits, and answer in JSON."""

import asyncio
import ipaddress
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from pydantic import BaseModel

from spanguard.common.errors import UsageError
from spanguard.config.api import ApiSettings
from spanguard.config.settings import Settings
from spanguard.config.validation import validated
from spanguard.masking.redactor import masked_text
from spanguard.otlp.compression import decompress
from spanguard.otlp.intake import has_token

Handler = Callable[[web.Request], Awaitable[web.Response]]
Table = dict[str, dict[str, Handler]]  # by path and method
Body = TypeVar("Body", bound=BaseModel)

_LONGEST_MESSAGE = 500


class ApiError(Exception):
    """A refusal, with its HTTP status."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers

    def response(self) -> web.Response:
        return json_response({"error": masked_text(str(self))[:_LONGEST_MESSAGE]}, self.status, self.headers)


class BusyError(ApiError):
    """There is no room for another check."""

    def __init__(self) -> None:
        super().__init__(503, "too many checks at once (api.max_concurrent)", {"Retry-After": "1"})


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    try:
        body = msgspec.json.encode(value)
    except UnicodeEncodeError:  # half an emoji, sent back as it came
        body = json.dumps(msgspec.to_builtins(value)).encode()
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


class Gate:
    """Admits callers. The routes spend judge money and show prompts, so all but local programs need a token."""

    def __init__(self, settings: Settings) -> None:
        tokens = [settings.api.token, *settings.receivers.tokens]
        self._tokens = [token.get_secret_value().encode() for token in tokens if token]
        self._is_local = settings.receivers.http is None or settings.receivers.http.is_loopback

    def admit(self, request: web.Request) -> None:
        if self._tokens:
            # LiteLLM sends its `api_key` in a header of its own.
            as_bearer = {"authorization": f"Bearer {request.headers.get('x-api-key', '')}"}
            if not (has_token(request.headers, self._tokens) or has_token(as_bearer, self._tokens)):
                message = "send the header 'Authorization: Bearer TOKEN' with a valid token"
                raise ApiError(401, message, {"WWW-Authenticate": "Bearer"})
        elif not self._is_local:
            raise ApiError(403, "this route needs a token on an address that is not loopback; set api.token")
        elif "Origin" in request.headers or request.headers.get("Sec-Fetch-Site", "none") != "none":
            raise ApiError(403, "web pages may not use this route unless api.token is set")
        elif "Host" in request.headers and not _is_local_name(host_name(request)):
            # A page whose name was pointed at this machine counts, for its browser, as the same site.
            raise ApiError(403, "ask for localhost or 127.0.0.1, or set api.token")


def host_name(request: web.Request) -> str:
    """The name by which the caller reached this server, without the port."""
    try:
        return urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return ""


def _is_local_name(host: str) -> bool:
    try:
        return host == "localhost" or host.endswith(".localhost") or bool(ipaddress.ip_address(host))
    except ValueError:
        return False


async def read_body(request: web.Request, settings: ApiSettings) -> bytes:
    limit = settings.max_request_size
    body = bytearray()
    try:
        if (request.content_length or 0) <= limit:
            async with asyncio.timeout(settings.timeout):
                while len(body) <= limit and (chunk := await request.content.readany()):
                    body += chunk
        encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
        plain = decompress(bytes(body), encoding, limit) if encoding != "identity" and 0 < len(body) <= limit else body
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise ApiError(408, "the body did not arrive whole in time") from None
    if max(request.content_length or 0, len(plain)) > limit:
        raise ApiError(413, f"the request is larger than {limit.human_readable()} (api.max_request_size)")
    return bytes(plain)


def parse_body(body: bytes, model: type[Body]) -> Body:
    try:
        return validated(model, _parsed(body))
    except (ValueError, RecursionError):
        raise ApiError(400, "the body is not valid JSON") from None
    except UsageError as error:
        raise ApiError(400, f"the body is not as expected: {error}") from None


def _parsed(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except ValueError:
        # The slower parser takes half an emoji, which clients that cut text do send.
        return json.loads(body)
