"""Who may use the console, and what a browser may do with its pages."""

import hashlib
import hmac
import secrets
import time
from urllib.parse import urlsplit

from aiohttp import web

from spanguard.api.backend import Backend
from spanguard.api.http import host_name
from spanguard.config.address import Address

ENDED_SESSIONS = web.AppKey("ended_sessions", set[str])
_OPEN_PATHS = ("/healthz", "/readyz", "/metrics")
_SESSION_SECONDS = 30 * 86400
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/static/") else "no-store"


def refusal(request: web.Request, backend: Backend) -> tuple[int, str] | None:
    """The status and the reason, if the request may not go on."""
    if request.path in _OPEN_PATHS:
        return None
    token = backend.console_token
    if token is None and not _is_own_host(request, backend):
        return 403, "Open the console as localhost or 127.0.0.1, or set console.url to the address that you use."
    if request.method not in ("GET", "HEAD") and not _is_same_origin(request, backend):
        return 403, "Another site may not change anything in the console."
    if token is None or request.path in ("/login", "/logout") or request.path.startswith("/static/"):
        return None
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and same_secret(bearer.strip(), token):
        return None
    if _is_signed_in(request, backend, token):
        return None
    return 401, "Send the console's token as 'Authorization: Bearer TOKEN'."


def same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


def start_session(response: web.StreamResponse, backend: Backend, token: str) -> None:
    """Lax, so that a link in an alert opens signed in. Writes are checked by their origin."""
    secure = backend.settings.console.url.startswith("https:")
    cookie = _signed(f"{int(time.time()) + _SESSION_SECONDS}.{secrets.token_hex(8)}", token)
    response.set_cookie(
        _cookie_name(backend), cookie, max_age=_SESSION_SECONDS, httponly=True, samesite="Lax", secure=secure
    )


def end_session(request: web.Request, response: web.StreamResponse, backend: Backend) -> None:
    """This process refuses a copy of the cookie too, until it restarts."""
    if backend.console_token and _is_signed_in(request, backend, backend.console_token):
        request.app[ENDED_SESSIONS].add(request.cookies[_cookie_name(backend)])
    response.del_cookie(_cookie_name(backend))


def _signed(session: str, token: str) -> str:
    return f"{session}.{hmac.new(token.encode(), session.encode(errors='replace'), hashlib.sha256).hexdigest()}"


def _is_signed_in(request: web.Request, backend: Backend, token: str) -> bool:
    """A cookie is the time at which it expires, a random id, and their signature."""
    cookie = request.cookies.get(_cookie_name(backend), "")
    if cookie in request.app[ENDED_SESSIONS] or not same_secret(cookie, _signed(cookie.rpartition(".")[0], token)):
        return False
    return time.time() < int(cookie.partition(".")[0])


def _cookie_name(backend: Backend) -> str:
    """Browsers share cookies among the ports of a host, where several proxies may run."""
    address = backend.addresses.get("console")
    return f"spanguard-{address.port if address else 0}"


def _is_own_host(request: web.Request, backend: Backend) -> bool:
    """A page of another site can point its own name at 127.0.0.1, but its requests still carry that name."""
    host = host_name(request)
    return Address(host, 0).is_loopback or host == urlsplit(backend.settings.console.url).hostname


def _is_same_origin(request: web.Request, backend: Backend) -> bool:
    """Browsers send at least one of these headers with a write. Other clients are no confused deputies."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is None or origin in (
        f"http://{request.host}",
        f"https://{request.host}",
        backend.settings.console.url,
    )
