"""The user's app, as a Python callable or an HTTP endpoint."""

import asyncio
import inspect
import json
import re
import threading
from collections.abc import AsyncIterator, Callable, Collection, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from spanguard.common.errors import UsageError
from spanguard.common.user_code import import_callable, wait_for
from spanguard.config.judges import ServiceSettings
from spanguard.config.transport import Url
from spanguard.config.validation import validated
from spanguard.genai.shapes.json_text import as_text
from spanguard.guards.pool import Job, Pool
from spanguard.masking.masker import error_line, mask_text
from spanguard.offline.names import field_named, plain_name, words_of
from spanguard.offline.replies import TaskError, answered, parsed_reply, returned_fields

Values = Mapping[str, Any]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_SENT = ("input", "system", "context", "messages")  # never the reference or the label
_WHOLE_ROW = ("row", "example", "record", "sample")
_SLOT = re.compile(r"\{(\w+)\}")
_NO_LIMIT = 365 * 86400.0
_MOST_AT_ONCE = 256


@dataclass(frozen=True)
class Endpoint:
    """An app that takes a JSON POST. In the strings of `body`, `{input}` stands for the row's input."""

    url: str
    body: Any = None
    reply: str | None = None  # where the answer is, such as choices.0.text
    headers: Mapping[str, str] = field(default_factory=dict)


App = str | Endpoint | Callable[..., Any]


class _EndpointSettings(ServiceSettings):
    url: Url


class Task:
    """The app, called within a time limit. `identity` tells which app it is, not which version of it."""

    def __init__(self, app: App, concurrency: int, timeout: float) -> None:
        if not 1 <= concurrency <= _MOST_AT_ONCE or not timeout > 0:
            raise UsageError(f"the concurrency is from 1 to {_MOST_AT_ONCE}, and the timeout above 0")
        if isinstance(app, str):
            app = Endpoint(app) if "://" in app else _imported(app)
        limit = timeout + 1 if isinstance(app, Endpoint) else timeout  # its own timeout has a better message
        self._pool: Pool[tuple[Any, str]] = Pool("task", concurrency, limit, interrupt=True)
        self._app = _Posted(app, concurrency, timeout) if isinstance(app, Endpoint) else _Called(app)
        self.name, self.identity = self._app.name, self._app.identity

    def lacking(self, names: Collection[object]) -> str | None:
        """A field that the app takes and that is not among these fields and columns."""
        present = {plain_name(name) for name in names}
        return next((name for name in self._app.needs if present.isdisjoint(_spellings(name))), None)

    def takes(self, field: str) -> bool:
        """Whether the app would be given this field."""
        return self._app.takes(plain_name(field))

    def takes_input(self, columns: Collection[object]) -> bool:
        return self._app.takes_input({plain_name(column) for column in columns})

    def __call__(self, values: Values, row: Values) -> dict[str, Any]:
        """The fields that the app returned. Raises TaskError."""
        try:
            returned, problem = self._pool.wait(self._pool.submit(partial(self._attempt, values, row)))
        except TimeoutError as error:
            raise TaskError(str(error)) from None
        if problem:
            raise TaskError(problem)
        return dict(returned)

    def _attempt(self, values: Values, row: Values) -> tuple[Any, str]:
        try:
            return self._app(values, row), ""
        except (Exception, SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
            return None, f"{type(error).__name__}: {error}"

    def close(self) -> None:
        self._pool.close()
        self._app.close()


def _spellings(name: str) -> tuple[str, str]:
    """A function's `history` is without the newest message, so `messages` cannot stand in for it."""
    return plain_name(name), plain_name(name if "history" in words_of(name) else field_named(name))


def _value(spellings: tuple[str, str], values: Values, row: Values) -> Any:
    named = {plain_name(name): value for name, value in {**row, **values}.items()}
    return next((named[name] for name in spellings if name in named), None)


def _imported(path: str) -> Callable[..., Any]:
    if not path.rpartition(":")[0]:
        raise UsageError(f"name the app as module:function, file.py:function or a URL, not as '{mask_text(path)}'")
    try:
        return import_callable(path, Path())
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {path}: {error_line(error)}") from None


class _Called:
    """Parameters are filled by name. `row` gets the whole row, and a first parameter of another name the input."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise UsageError(f"the app must be a function, not a {type(function).__name__}")
        self._function = function
        self.name = getattr(function, "__qualname__", type(function).__name__)
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some built-in functions have no signature
            parameters = []
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self._takes_keywords = [each.kind for each in parameters] == [inspect.Parameter.VAR_KEYWORD]
        self._first = _spellings(named[0].name if named else "input")
        self._is_first_named = bool(named) and named[0].kind is named[0].KEYWORD_ONLY and named[0].name
        self._others = {each.name: _spellings(each.name) for each in named[1:]}
        self.needs = [each.name for each in named[1:] if each.default is each.empty and each.name != "row"]
        self.identity = f"{getattr(function, '__module__', '')}:{self.name}"

    def __call__(self, values: Values, row: Values) -> dict[str, Any]:
        row = {**values, **row}
        if self._takes_keywords:
            return self._finished(self._function(**{str(name): value for name, value in row.items()}))
        named = {name: row if name == "row" else _value(it, values, row) for name, it in self._others.items()}
        named = {name: value for name, value in named.items() if value is not None}
        first = _value(self._first, values, row)
        if self._first[0] == "row" or (first is None and self._first[0] in _WHOLE_ROW):
            first = row
        if first is None and (first := values.get("input", values.get("text"))) is None:
            raise TaskError("the row has no input")
        if isinstance(self._is_first_named, str):
            return self._finished(self._function(**named, **{self._is_first_named: first}))
        return self._finished(self._function(first, **named))

    @staticmethod
    def _finished(returned: Any) -> dict[str, Any]:
        if inspect.isawaitable(returned) or inspect.isasyncgen(returned):
            returned = wait_for(_awaited(returned))
        return returned_fields("".join(returned) if isinstance(returned, Generator) else returned)

    def takes(self, field: str) -> bool:
        named = (self._first, *self._others.values())
        return self._takes_keywords or any(field in each or each[0] == "row" for each in named)

    def takes_input(self, columns: set[str]) -> bool:
        return not self._takes_keywords and self._first[0] not in _WHOLE_ROW and columns.isdisjoint(self._first)

    def close(self) -> None:
        """A function holds nothing of ours."""


async def _awaited(pending: Any) -> Any:
    return "".join([piece async for piece in pending]) if isinstance(pending, AsyncIterator) else await pending


class _Posted:
    def __init__(self, endpoint: Endpoint, concurrency: int, timeout: float) -> None:
        import httpx

        from spanguard.evaluators.http_client import Service

        # A few bad rows in a row must not pause the good ones.
        limits = {"timeout": timeout, "max_concurrency": concurrency, "breaker_failures": 50}
        settings = validated(_EndpointSettings, {"url": endpoint.url, "headers": endpoint.headers, **limits})
        url = httpx.URL(settings.url)
        self._endpoint = endpoint
        self._service = Service("the app", url, settings)
        self.name = mask_text(str(url.copy_with(query=None, userinfo=b"")))
        self.identity = repr(endpoint)
        self._slots = {name: _spellings(name) for name in _SLOT.findall(json.dumps(endpoint.body))}
        self.needs = list(self._slots)
        if endpoint.body is not None and not self._slots:
            raise UsageError("the body has no place for the row; put {input} in one of its strings")

    def __call__(self, values: Values, row: Values) -> dict[str, Any]:
        values = {"input": values["text"], **values} if "text" in values else values
        if self._endpoint.body is None:
            body = {name: values[name] for name in _SENT if values.get(name) not in (None, "", [])}
            if not body:
                raise TaskError("the row has no input")
        else:
            body = _filled(self._endpoint.body, {name: _value(it, values, row) for name, it in self._slots.items()})
        response, received = self._service.call(partial(self._service.send, body))
        text = received.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        returned = parsed_reply(text, response.headers.get("content-type", "").lower())
        if self._endpoint.reply is None:
            return returned_fields(returned)
        try:
            for key in filter(None, self._endpoint.reply.split(".")):
                returned = returned[int(key) if isinstance(returned, list) else key]
        except (LookupError, TypeError, ValueError):
            raise TaskError(f"the reply has nothing at {self._endpoint.reply}") from None
        return answered({"output": returned})

    def takes(self, field: str) -> bool:
        return any(field in each for each in self._slots.values()) if self._slots else field in _SENT

    def takes_input(self, columns: set[str]) -> bool:
        return self._endpoint.body is None

    def close(self) -> None:
        self._service.close()


def _filled(template: Any, values: Values) -> Any:
    if isinstance(template, dict):
        return {key: _filled(each, values) for key, each in template.items()}
    if isinstance(template, list):
        return [_filled(each, values) for each in template]
    if not isinstance(template, str):
        return template
    if whole := _SLOT.fullmatch(template):
        return values[whole[1]]
    return _SLOT.sub(lambda slot: "" if values[slot[1]] is None else as_text(values[slot[1]]), template)


def in_order(
    work: Callable[[_Item], _Result], items: Iterable[_Item], concurrency: int
) -> Generator[_Result, None, None]:
    """Works on several items at once, reads only a little ahead, and starts nothing once it is closed."""
    pool: Pool[tuple[Any, BaseException | None]] = Pool("rows", concurrency, _NO_LIMIT)
    pending: list[Job[tuple[Any, BaseException | None]]] = []
    closed = threading.Event()

    def attempt(item: _Item) -> tuple[Any, BaseException | None]:
        try:
            return None if closed.is_set() else work(item), None
        except BaseException as error:
            return None, error

    def oldest() -> Any:
        result, error = pool.wait(pending.pop(0))
        if error:
            raise error
        return result

    try:
        for item in items:
            pending.append(pool.submit(partial(attempt, item)))
            while pending and (len(pending) > 16 * concurrency or pending[0].settled.is_set()):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        closed.set()
        pool.close()
