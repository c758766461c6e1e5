"""Calls a decorated function between the checks of its arguments and of its result."""

import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from spanguard.guards.decision import CheckResult
from spanguard.inline.arguments import ModelArguments, ToolArguments
from spanguard.inline.function_call import FunctionCall
from spanguard.inline.guarded_call import Rules
from spanguard.inline.incremental import IncrementalStream
from spanguard.inline.refusals import Refusal
from spanguard.inline.streams import AsyncRelay, Replay, close, close_async, collect_async, is_stream

log = logging.getLogger("spanguard")


@dataclass
class GuardedFunction:
    """A function with a policy around it."""

    function: Callable[..., Any]
    rules: Rules
    reader: ModelArguments | ToolArguments
    is_incremental: bool
    refusal: Refusal | None  # for answers in the provider's types
    _has_warned = False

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

        if inspect.isasyncgenfunction(self.function):
            return stream_async
        if inspect.isgeneratorfunction(self.function):
            return stream
        # Provider SDKs hide their async methods behind plain wrappers.
        kinds = self.function, inspect.unwrap(self.function), type(self.function).__call__
        return call_async if any(map(inspect.iscoroutinefunction, kinds)) else call

    def _begin(self, args: Any, kwargs: Any, *, is_stream: bool = False) -> FunctionCall:
        call = FunctionCall(self.rules, self.reader, args, kwargs)
        call.is_stream |= is_stream
        if call.call.missing and not self._has_warned:
            self._has_warned = True
            log.warning("policy '%s' can read none of the function's arguments; give an input_mapper", call.policy.name)
        return call

    def _call(self, call: FunctionCall) -> Any:
        with call:
            if (blocked := call.check_input()) is None:
                result = call.invoke(self.function)
                # A plain function may return something to await or to iterate asynchronously. It is evaluated then.
                if inspect.isawaitable(result):
                    return self._finish(call, result)
                if isinstance(result, AsyncIterable) and not is_stream(result):
                    return _chunks_of(partial(self._finish, call, result))
                if self.is_incremental and is_stream(result):
                    return Replay(self._relay(call, result), result)
                call.returned(result)
                blocked = call.check_output()
        return self._result(call, blocked)

    async def _call_async(self, call: FunctionCall) -> Any:
        with call:
            if (blocked := await call.acheck_input()) is None:
                return await self._finish(call, call.invoke(self.function))
        return await self._result_async(call, blocked)

    async def _finish(self, call: FunctionCall, pending: Any) -> Any:
        with call:
            result = await pending if inspect.isawaitable(pending) else pending
            if isinstance(result, AsyncIterable):
                if self.is_incremental:
                    return AsyncRelay(self._relay_async(call, result), result)
                call.streamed(await collect_async(result))
            elif self.is_incremental and is_stream(result):
                return Replay(self._relay(call, result), result)
            else:
                call.returned(result)
            blocked = await call.acheck_output()
        return await self._result_async(call, blocked)

    def _relay(self, call: FunctionCall, source: Iterator[Any]) -> Iterator[Any]:
        live = IncrementalStream(call)
        with call:
            try:
                for chunk in source:
                    yield from live.feed(chunk)
                    if live.is_blocked:
                        break
            finally:
                close(source)
                call.ended(live)
                blocked = call.check_output()  # also if the caller has left, since it got a part of the answer
        yield from self._result(call, blocked)

    async def _relay_async(self, call: FunctionCall, source: AsyncIterable[Any]) -> AsyncGenerator[Any, None]:
        live = IncrementalStream(call)
        with call:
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
        for chunk in await self._result_async(call, blocked):
            yield chunk

    def _result(self, call: FunctionCall, blocked: CheckResult | None) -> Any:
        return call.output if blocked is None else self._in_shape(call, self.rules.fallback(blocked))

    async def _result_async(self, call: FunctionCall, blocked: CheckResult | None) -> Any:
        if blocked is None:
            return call.output
        fallback = await self.rules.afallback(blocked)
        if call.is_stream and isinstance(fallback, AsyncIterable):
            fallback = iter(await collect_async(fallback))
        return self._in_shape(call, fallback)

    def _in_shape(self, call: FunctionCall, fallback: Any) -> Any:
        """The fallback in the form in which the caller expects the result."""
        if self.refusal:
            model = str(call.kwargs.get("model", ""))
            if self.refusal.response and not call.is_stream:
                return self.refusal.response(fallback, model)
            return Replay(self.refusal.chunks(fallback, model, call.live.passed if call.live else ()))
        return Replay(fallback if is_stream(fallback) else [fallback]) if call.is_stream else fallback


async def _chunks_of(finish: Callable[[], Awaitable[Any]]) -> AsyncIterator[Any]:
    async with aclosing(await finish()) as chunks:
        async for chunk in chunks:
            yield chunk
