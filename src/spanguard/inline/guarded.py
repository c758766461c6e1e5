"""Calls a decorated function between the checks of its arguments and of its result."""

import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any

from spanguard.common.user_code import wait_for
from spanguard.guards.decision import CheckResult
from spanguard.inline.arguments import ModelArguments, ToolArguments
from spanguard.inline.function_call import FunctionCall
from spanguard.inline.guarded_call import Rules
from spanguard.inline.refusals import RefusalShape
from spanguard.inline.streams import AsyncRelay, Replay, close, close_async, collect_async, is_stream

log = logging.getLogger("spanguard")


class GuardedFunction:
    """A function with a policy around it. `refusal` is given for answers in the provider's types."""

    def __init__(
        self,
        function: Callable[..., Any],
        rules: Rules,
        reader: ModelArguments | ToolArguments,
        is_incremental: bool,
        refusal: RefusalShape | None,
    ) -> None:
        self._function = function
        self._signature = inspect.signature(function)
        self._rules = rules
        self._reader = reader
        self._is_incremental = is_incremental
        self._refusal = refusal
        self._has_warned = False

    def wrapper(self) -> Callable[..., Any]:
        """Of the function's own kind, which is what frameworks go by."""

        def call(*args: Any, **kwargs: Any) -> Any:
            return self._call(self._begin(args, kwargs))

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await self._call_async(self._begin(args, kwargs))

        def stream(*args: Any, **kwargs: Any) -> Iterator[Any]:
            yield from self._call(self._begin(args, kwargs, is_stream=True))

        async def stream_async(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            async with aclosing(await self._call_async(self._begin(args, kwargs, is_stream=True))) as chunks:
                async for chunk in chunks:
                    yield chunk

        if inspect.isasyncgenfunction(self._function):
            return stream_async
        if inspect.isgeneratorfunction(self._function):
            return stream
        # Provider SDKs hide their async methods behind plain wrappers.
        kinds = self._function, inspect.unwrap(self._function), type(self._function).__call__
        return call_async if any(map(inspect.iscoroutinefunction, kinds)) else call

    def _begin(self, args: Any, kwargs: Any, *, is_stream: bool = False) -> FunctionCall:
        call = FunctionCall(self._rules, self._reader, self._signature, args, kwargs)
        call.is_stream |= is_stream
        if call.call.missing and not self._has_warned:
            self._has_warned = True
            log.warning("policy '%s' can read none of the function's arguments; give an input_mapper", call.policy.name)
        return call

    def _call(self, call: FunctionCall) -> Any:
        with _reported_on_error(call):
            if (blocked := call.check_input()) is None:
                result = self._function(*call.args, **call.kwargs)
                # A plain function may return something to await or to iterate asynchronously. It is evaluated then.
                if inspect.isawaitable(result):
                    return self._finish(call, result)
                if isinstance(result, AsyncIterable) and not is_stream(result):
                    return _chunks_of(partial(self._finish, call, result))
                if self._is_incremental and is_stream(result):
                    return Replay(self._relay(call, result), result)
                call.returned(result)
                blocked = call.check_output()
        return call.output if blocked is None else self._instead(call, blocked)

    async def _call_async(self, call: FunctionCall) -> Any:
        with _reported_on_error(call):
            if (blocked := await call.acheck_input()) is None:
                return await self._finish(call, self._function(*call.args, **call.kwargs))
        return await self._instead_async(call, blocked)

    async def _finish(self, call: FunctionCall, pending: Any) -> Any:
        with _reported_on_error(call):
            result = await pending if inspect.isawaitable(pending) else pending
            if isinstance(result, AsyncIterable):
                if self._is_incremental:
                    return AsyncRelay(self._relay_async(call, result), result)
                call.streamed(await collect_async(result))
            elif self._is_incremental and is_stream(result):
                return Replay(self._relay(call, result), result)
            else:
                call.returned(result)
            blocked = await call.acheck_output()
        return call.output if blocked is None else await self._instead_async(call, blocked)

    def _relay(self, call: FunctionCall, source: Iterator[Any]) -> Iterator[Any]:
        live = call.go_live()
        with _reported_on_error(call):
            try:
                for chunk in source:
                    yield from live.feed(chunk)
                    if live.is_blocked:
                        break
            finally:
                close(source)
                call.ended(live)
                blocked = call.check_output()  # also if the caller has left, since it got a part of the answer
        yield from call.output if blocked is None else self._instead(call, blocked)

    async def _relay_async(self, call: FunctionCall, source: AsyncIterable[Any]) -> AsyncGenerator[Any, None]:
        live = call.go_live()
        with _reported_on_error(call):
            try:
                async for chunk in source:
                    for released in live.feed(chunk):
                        yield released
                    if live.is_blocked:
                        break
            finally:
                await close_async(source)
                call.ended(live)
                blocked = await call.acheck_output()
        for chunk in call.output if blocked is None else await self._instead_async(call, blocked):
            yield chunk

    def _instead(self, call: FunctionCall, blocked: CheckResult) -> Any:
        fallback = self._fallback(call, blocked)
        return _in_shape(call, wait_for(fallback) if inspect.isawaitable(fallback) else fallback)

    async def _instead_async(self, call: FunctionCall, blocked: CheckResult) -> Any:
        fallback = self._fallback(call, blocked)
        return _in_shape(call, await fallback if inspect.isawaitable(fallback) else fallback)

    def _fallback(self, call: FunctionCall, blocked: CheckResult) -> Any:
        if self._refusal is None:
            return self._rules.fallback(blocked)
        text, model = blocked.response or "", str(call.kwargs.get("model", ""))
        if call.is_stream:
            return Replay(self._refusal.chunks(text, model, call.live.passed if call.live else ()))
        return self._refusal.response(text, model)


@contextmanager
def _reported_on_error(call: FunctionCall) -> Iterator[None]:
    """A call has one summary, however it ends."""
    try:
        yield
    except BaseException:
        call.report()
        raise


async def _chunks_of(finish: Callable[[], Awaitable[Any]]) -> AsyncIterator[Any]:
    async with aclosing(await finish()) as chunks:
        async for chunk in chunks:
            yield chunk


def _in_shape(call: FunctionCall, fallback: Any) -> Any:
    if not call.is_stream:
        return fallback
    return Replay(fallback if is_stream(fallback) else [fallback])
