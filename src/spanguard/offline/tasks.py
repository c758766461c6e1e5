"""The user's app, as a Python callable or an HTTP endpoint."""

import asyncio
import json
import re
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterable, Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter, isawaitable, signature
from pathlib import Path
from typing import Any, TypeVar

from spanguard.common.errors import UsageError
from spanguard.common.user_code import import_callable, message_of, wait_for
from spanguard.config.judges import ServiceSettings
from spanguard.config.transport import Url
from spanguard.config.validation import validated
from spanguard.genai.shapes.json_text import as_text
from spanguard.guards.pool import Job, Pool
from spanguard.masking.masker import error_line, mask_text
from spanguard.offline.cells import CellError
from spanguard.offline.names import field_named, plain_name, words_of
from spanguard.offline.replies import TaskError, answered, parsed_reply, returned_fields

Values = Mapping[str, Any]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_SENT = ("input", "system", "context", "messages")  # never the reference or the label
_INPUTS = ("input", "text", "messages")  # each gives a row an input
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


class Task(ABC):
    """The user's app, called within a time limit."""

    name: str
    identity: str  # tells which app it is, not which version of it
    planted: Sequence[str] = ()  # secrets, which count anywhere in its reply
    _slots: dict[str, Sequence[str]]  # what it is given, each with the plain names that can give it
    _needs: dict[str, Sequence[str]]  # the same for what it cannot be called without

    def __init__(self, concurrency: int, timeout: float) -> None:
        self._pool: Pool[dict[str, Any]] = Pool("task", concurrency, timeout, interrupt=True)

    def lacking(self, names: Iterable[object]) -> str | None:
        """A field that the app needs and that is not among these fields and columns."""
        present = set(map(plain_name, names))
        return next((name for name, spellings in self._needs.items() if present.isdisjoint(spellings)), None)

    def takes(self, field: str) -> bool:
        """Whether the app would be given this field or column."""
        return any(plain_name(field) in spellings for spellings in self._slots.values())

    def _slot_values(self, values: Values, row: Values) -> dict[str, Any]:
        named = {plain_name(name): value for name, value in {**row, **values}.items()}
        return {slot: next((named[it] for it in names if it in named), None) for slot, names in self._slots.items()}

    @abstractmethod
    def _answer(self, values: Values, row: Values) -> dict[str, Any]: ...

    def __call__(self, values: Values, row: Values) -> dict[str, Any]:
        """The fields that the app returns for a row, which is given by field and by column. Raises TaskError."""
        try:
            return self._pool.wait(self._pool.submit(partial(self._answer, values, row)))
        except TaskError:
            raise
        except CellError as error:
            raise TaskError(str(error)) from None
        except (Exception, SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
            raise TaskError(f"{type(error).__name__}: {message_of(error)}") from None

    def close(self) -> None:
        self._pool.close()


def task_for(app: App, concurrency: int, timeout: float) -> Task:
    if not 1 <= concurrency <= _MOST_AT_ONCE or not timeout > 0:
        raise UsageError(f"the concurrency is from 1 to {_MOST_AT_ONCE}, and the timeout above 0")
    if isinstance(app, str):
        app = Endpoint(app) if "://" in app else _imported(app)
    if isinstance(app, Endpoint):
        return _HttpTask(app, concurrency, timeout)
    return _FunctionTask(app, concurrency, timeout)


def _spellings(name: str) -> tuple[str, str]:
    """A function's `history` is without the newest message, so `messages` cannot stand in for it."""
    return plain_name(name), plain_name(name if "history" in words_of(name) else field_named(name))


def _imported(path: str) -> Callable[..., Any]:
    if not path.rpartition(":")[0]:
        raise UsageError(f"name the app as module:function, file.py:function or a URL, not as '{mask_text(path)}'")
    try:
        return import_callable(path, Path())
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load {path}: {error_line(error)}") from None


class _FunctionTask(Task):
    """A function whose parameters are filled by name.

    `row` gets the whole row, and a first parameter of another name the input.
    """

    def __init__(self, function: Callable[..., Any], concurrency: int, timeout: float) -> None:
        if not callable(function):
            raise UsageError(f"the app must be a function, not a {type(function).__name__}")
        super().__init__(concurrency, timeout)
        self._function = function
        self.name = getattr(function, "__qualname__", type(function).__name__)
        self.identity = f"{getattr(function, '__module__', '')}:{self.name}"
        try:
            parameters = list(signature(function).parameters.values())
        except ValueError:  # some built-in functions have no signature
            parameters = []
        self._takes_keywords = [each.kind for each in parameters] == [Parameter.VAR_KEYWORD]
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self._first, *others = named or [Parameter("input", Parameter.POSITIONAL_ONLY)]
        self._slots = {each.name: _spellings(each.name) for each in (self._first, *others)}
        self._needs = {it.name: self._slots[it.name] for it in others if it.default is it.empty and it.name != "row"}
        if not (self._takes_keywords or self._first.name in _WHOLE_ROW):
            self._needs.setdefault("input", (*self._slots[self._first.name], *_INPUTS))

    def takes(self, field: str) -> bool:
        return self._takes_keywords or "row" in self._slots or super().takes(field)

    def _answer(self, values: Values, row: Values) -> dict[str, Any]:
        returned = self._call(values, {**values, **row})
        while isawaitable(returned) or (isinstance(returned, AsyncIterable) and not isinstance(returned, Iterable)):
            returned = wait_for(_awaited(returned))
        return returned_fields("".join(returned) if isinstance(returned, Iterator) else returned, self.planted)

    def _call(self, values: Values, row: Values) -> Any:
        if self._takes_keywords:
            return self._function(**{str(name): value for name, value in row.items()})
        found = self._slot_values(values, row) | ({"row": row} if "row" in self._slots else {})
        arguments = {name: value for name, value in found.items() if value is not None}
        stand_in = row if self._first.name in _WHOLE_ROW else values.get("input", values.get("text"))
        if arguments.setdefault(self._first.name, stand_in) is None:
            raise TaskError("the row has no input")
        if self._first.kind is Parameter.KEYWORD_ONLY:
            return self._function(**arguments)
        first = arguments.pop(self._first.name)
        return self._function(first, **arguments)


async def _awaited(pending: Any) -> Any:
    return await pending if isawaitable(pending) else "".join([piece async for piece in pending])


class _HttpTask(Task):
    """An endpoint, which is posted each row."""

    def __init__(self, endpoint: Endpoint, concurrency: int, timeout: float) -> None:
        import httpx

        from spanguard.evaluators.http_client import Service

        super().__init__(concurrency, timeout + 1)  # the client's own timeout has a better message
        # A few bad rows in a row must not pause the good ones.
        limits = {"timeout": timeout, "max_concurrency": concurrency, "breaker_failures": 50}
        settings = validated(_EndpointSettings, {"url": endpoint.url, "headers": endpoint.headers, **limits})
        url = httpx.URL(settings.url)
        self._endpoint = endpoint
        self._service = Service("the app", url, settings)
        self.name = mask_text(str(url.copy_with(query=None, userinfo=b"")))
        self.identity = repr(endpoint)
        self._slots = self._needs = {name: _spellings(name) for name in _SLOT.findall(json.dumps(endpoint.body))}
        if endpoint.body is None:
            self._slots, self._needs = {name: (name,) for name in _SENT}, {"input": _INPUTS}
        elif not self._slots:
            raise UsageError("the body has no place for the row; put {input} in one of its strings")

    def _answer(self, values: Values, row: Values) -> dict[str, Any]:
        values = {"input": values["text"], **values} if "text" in values else values
        if self._endpoint.body is None:
            body = {name: values[name] for name in _SENT if values.get(name) not in (None, "", [])}
            if not body:
                raise TaskError("the row has no input")
        else:
            body = _filled(self._endpoint.body, self._slot_values(values, row))
        response, received = self._service.call(partial(self._service.send, body))
        text = received.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        returned = parsed_reply(text, response.headers.get("content-type", "").lower())
        if self._endpoint.reply is None:
            return returned_fields(returned, self.planted)
        try:
            for key in filter(None, self._endpoint.reply.split(".")):
                returned = returned[int(key) if isinstance(returned, list) else key]
        except (LookupError, TypeError, ValueError):
            raise TaskError(f"the reply has nothing at {self._endpoint.reply}") from None
        return answered({"output": returned})

    def close(self) -> None:
        super().close()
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
    pool: Pool[Any] = Pool("rows", concurrency, _NO_LIMIT)  # unlike an executor's, its threads do not delay Ctrl-C
    pending: deque[Job[_Result]] = deque()
    closed = threading.Event()

    def unless_closed(item: _Item) -> _Result | None:
        return None if closed.is_set() else work(item)

    try:
        for item in items:
            pending.append(pool.submit(partial(unless_closed, item)))
            while pending and (len(pending) > 16 * concurrency or pending[0].settled.is_set()):
                yield pool.wait(pending.popleft())
        yield from map(pool.wait, pending)
    finally:
        closed.set()
        pool.close()
