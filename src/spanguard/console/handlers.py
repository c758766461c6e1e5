"""The request handlers, made from views. Queries and templates run on threads, never on the loop that forwards."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from spanguard.api.backend import Backend
from spanguard.api.dispatch import Dispatcher
from spanguard.api.http import json_response
from spanguard.common.errors import NotFoundError, StoreError, UsageError
from spanguard.common.json_type import Json
from spanguard.console import security, trial_views
from spanguard.console.exports import CONTENT_TYPES, Chunk
from spanguard.console.page_request import PageRequest
from spanguard.genai.pricing import Prices
from spanguard.store.store import Store

Result = TypeVar("Result")
View = Callable[[PageRequest], Json]


class Handlers:
    """Makes a handler of a view, for a page, JSON, a form or a download."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._threads = ThreadPoolExecutor(2, "console")
        self._dispatcher = Dispatcher(backend)
        self._priced_by = backend.settings.prices
        self._prices = Prices(self._priced_by)

    async def close(self, _: web.Application) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    @web.middleware
    async def gate(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Turns away what may not pass, and gives every error as a page or as JSON."""
        if refused := security.refusal(request, self._backend):
            if refused[0] == 401 and _wants_page(request):
                is_page = request.method == "GET" and not request.path.startswith("/api/")
                return _redirect("/login?" + urlencode({"next": request.raw_path if is_page else _came_from(request)}))
            return await self._error(request, *refused)
        try:
            return await handler(request)
        except StoreError as error:
            return await self._error(request, 503, f"{error}. Telemetry is still forwarded and checked.")
        except UsageError as error:
            return await self._error(request, 404 if isinstance(error, NotFoundError) else 400, str(error))
        except web.HTTPNotFound:
            return await self._error(request, 404, "There is nothing at this address.")
        except web.HTTPRequestEntityTooLarge:
            return await self._error(request, 413, "The request is larger than 1 MiB.")

    def page(self, template: str, view: View) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            def show(asked: PageRequest) -> web.Response:
                frame: Json = {"problems": self._problems(), "signed_in": self._backend.console_token is not None}
                frame |= {"path": request.path, "here": request.raw_path, "given": asked.given}
                return _html(template, data=view(asked), **frame)

            return await self._run(request, show)

        return handle

    def json(self, view: View) -> Handler:
        return partial(self._run, work=lambda asked: json_response(view(asked)))

    def trial(self, shown_by: Callable[[View], Handler]) -> Handler:
        """Runs a policy as an inline check would be run, so that it holds none of the pages' threads."""

        async def handle(request: web.Request) -> web.StreamResponse:
            outcome = await self._dispatcher.evaluate(*await self._run(request, trial_views.to_try))
            return await shown_by(partial(trial_views.verdict, outcome))(request)

        return handle

    def form(self, view: View, next_page: Callable[[Json], str]) -> Handler:
        """A form's handler. It leads to the page in the field `back`, or else to `next_page`."""

        def submit(asked: PageRequest) -> web.Response:
            return _redirect(_own_path(asked.text("back") or "", otherwise=next_page(view(asked))))

        return partial(self._run, work=submit)

    def download(self, chunk: Callable[[PageRequest, int | None], Chunk], name: str) -> Handler:
        """Sends a file of any size piece by piece, so that it holds neither memory nor the store."""

        async def piece(request: web.Request, before: int | None) -> Chunk:
            return await self._run(request, lambda asked: chunk(asked, before))

        async def handle(request: web.Request) -> web.StreamResponse:
            content, before = await piece(request, None)
            suffix = request.match_info["format"]
            response = web.StreamResponse(headers={"Content-Disposition": f'attachment; filename="{name}.{suffix}"'})
            response.content_type, response.charset = CONTENT_TYPES[suffix], "utf-8"
            await response.prepare(request)
            try:
                await response.write(content)
                while before is not None:
                    content, before = await piece(request, before)
                    await response.write(content)
            except ConnectionError:  # the reader cancelled the download
                pass
            return response

        return handle

    async def login(self, request: web.Request) -> web.Response:
        given = await _parameters(request)
        token, back = self._backend.console_token, _own_path(str(given.get("next", "")), otherwise="/")
        response = _redirect(back)
        if token is None:
            return response
        typed = (await _body(request)).get("token")  # a URL ends up in logs and in the browser's history
        if typed is not None and security.same_secret(str(typed).strip(), token):
            security.start_session(response, self._backend, token)
            return response
        return await self._off_loop(partial(_html, "login", 200 if typed is None else 401, back=back))

    async def logout(self, request: web.Request) -> web.Response:
        response = _redirect("/login")
        security.end_session(request, response, self._backend)
        return response

    def _problems(self) -> list[str]:
        """What every page warns of."""
        problems = [each.message for each in self._backend.health().problems]
        if problem := Store.write_problem(self._backend.settings.data_dir):
            problems = [each for each in problems if problem not in each]
            problems.append(f"New results are not being stored, so pages and alerts are out of date. {problem}")
        return problems

    async def _run(self, request: web.Request, work: Callable[[PageRequest], Result]) -> Result:
        settings = self._backend.settings
        if settings.prices is not self._priced_by:
            self._priced_by, self._prices = settings.prices, Prices(settings.prices)
        given, origin = await _parameters(request), f"{request.scheme}://{request.host}"

        def with_store() -> Result:
            @cache
            def open_store() -> Store:
                return closers.enter_context(Store.opened(settings.data_dir, snapshot=request.method == "GET"))

            with ExitStack() as closers:
                return work(PageRequest(self._backend, self._prices, origin, given, open_store, time.time()))

        return await self._off_loop(with_store)

    async def _off_loop(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def _error(self, request: web.Request, status: int, message: str) -> web.Response:
        if not _wants_page(request):
            return json_response({"error": message}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        return await self._off_loop(partial(_html, "error", status, path=request.path, message=message))


def _wants_page(request: web.Request) -> bool:
    """A browser that follows a link to an export does too."""
    return not request.path.startswith("/api/") or "text/html" in request.headers.get("Accept", "")


def _came_from(request: web.Request) -> str:
    """The page on which a form or an export was asked for."""
    try:
        page = urlsplit(request.headers.get("Referer", ""))
    except ValueError:
        return "/"
    return _own_path(page._replace(scheme="", netloc="").geturl(), otherwise="/")


def _own_path(path: str, *, otherwise: str) -> str:
    """The path, unless it could lead to another site."""
    return path if path.startswith("/") and not path.startswith(("//", "/\\")) and path.isprintable() else otherwise


async def _parameters(request: web.Request) -> Json:
    return {**request.query, **await _body(request), **request.match_info}


async def _body(request: web.Request) -> Json:
    if request.method != "POST":
        return {}
    content = await request.read() if request.content_type != "multipart/form-data" else b""
    try:
        if content.lstrip()[:1] == b"{":  # `curl -d` labels JSON as a form, so the content decides
            return msgspec.json.decode(content, type=Json)
        form = await request.post()
    except (ValueError, LookupError, RecursionError):
        raise UsageError("The body is neither a JSON object nor a form in UTF-8.") from None
    return {**form, "ids": form.getall("ids")} if "ids" in form else dict(form)


def _html(template: str, status: int = 200, **context: Any) -> web.Response:
    from spanguard.console.rendering import render  # Jinja loads with the first page

    return web.Response(text=render(template, status=status, **context), status=status, content_type="text/html")


def _redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
