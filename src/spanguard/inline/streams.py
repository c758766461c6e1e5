"""The streams that a guarded function's caller gets."""

import inspect
import io
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from itertools import islice
from typing import Any

MAX_CHUNKS = 1_000_000


class _Done:
    """The result of `close`, which the callers of a provider's asynchronous stream await."""

    def __await__(self) -> Iterator[None]:
        return iter(())


class Replay(Iterator[Any], AsyncIterator[Any], AbstractContextManager[Any], AbstractAsyncContextManager[Any]):
    """The chunks of a stream, usable in the ways in which the providers' streams are."""

    def __init__(self, chunks: Iterable[Any], source: Any = None) -> None:
        self._chunks = iter(chunks)
        self._source = source

    def __next__(self) -> Any:
        return next(self._chunks)

    async def __anext__(self) -> Any:
        for chunk in self._chunks:
            return chunk
        raise StopAsyncIteration

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def aclose(self) -> None:
        self.close()

    def close(self) -> _Done:
        close(self._chunks)
        close(self._source)
        self._chunks = iter(())
        return _Done()


class AsyncRelay(AsyncIterator[Any], AbstractAsyncContextManager[Any]):
    """An iterator over checked chunks that are still to come from an asynchronous `source`."""

    def __init__(self, chunks: AsyncGenerator[Any, None], source: Any) -> None:
        self._chunks = chunks
        self._source = source

    async def __anext__(self) -> Any:
        return await anext(self._chunks)

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._chunks.aclose()
        await close_async(self._source)

    close = aclose  # as the providers' streams call it


def close(stream: Any) -> None:
    if hasattr(stream, "close"):
        stream.close()


async def close_async(stream: Any) -> None:
    closer = getattr(stream, "aclose", None) or getattr(stream, "close", None)
    if closer and inspect.isawaitable(closing := closer()):
        await closing


def is_stream(value: Any) -> bool:
    return isinstance(value, Iterator) and not isinstance(value, io.IOBase)


def collect(stream: Iterable[Any]) -> list[Any]:
    chunks = list(islice(stream, MAX_CHUNKS + 1))
    refuse_too_many(len(chunks))
    return chunks


async def collect_async(stream: AsyncIterable[Any]) -> list[Any]:
    chunks = []
    async for chunk in stream:
        chunks.append(chunk)
        refuse_too_many(len(chunks))
    return chunks


def refuse_too_many(chunks: int) -> None:
    if chunks > MAX_CHUNKS:
        raise ValueError(f"a guarded stream may have at most {MAX_CHUNKS:,} chunks")
