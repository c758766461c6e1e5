"""A stream is read to its end and judged whole before its first chunk is passed on."""

import io
from collections import defaultdict
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Self

from spanguard.guards.given import as_text
from spanguard.inline.mapping import Mapper, mapped_value, plain
from spanguard.model.interaction import Message, ToolCall

MAX_CHUNKS = 1_000_000

_ANTHROPIC_EVENTS = tuple(
    f"{part}_{step}" for part in ("message", "content_block") for step in ("start", "delta", "stop")
)


class Replay:
    """The chunks of a stream, usable in the ways in which the providers' streams are."""

    def __init__(self, chunks: Iterable[Any]) -> None:
        self._chunks = iter(chunks)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._chunks)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        for chunk in self._chunks:
            return chunk
        raise StopAsyncIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._chunks = iter(())


def is_stream(value: Any) -> bool:
    return isinstance(value, Iterator) and not isinstance(value, io.IOBase)


def collect(stream: Iterable[Any]) -> list[Any]:
    return _within_limit(list(islice(stream, MAX_CHUNKS + 1)))


async def collect_async(stream: AsyncIterable[Any]) -> list[Any]:
    chunks = []
    async for chunk in stream:
        chunks.append(chunk)
        _within_limit(chunks)
    return chunks


def _within_limit(chunks: list[Any]) -> list[Any]:
    if len(chunks) > MAX_CHUNKS:
        raise ValueError(f"a guarded stream may have at most {MAX_CHUNKS:,} chunks")
    return chunks


def streamed_messages(chunks: list[Any], mapper: Mapper | None) -> list[Message]:
    """What the chunks spell together. A value is often split over several."""
    if chunks and all(isinstance(chunk, bytes) for chunk in chunks):
        chunks = [b"".join(chunks)]
    pieces: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    for chunk in chunks:
        mapped = mapped_value(chunk, mapper)
        for place, text in _pieces(plain(chunk) if mapped is None else mapped):
            pieces[place].append(text)
    joined = {place: as_text("".join(texts)) for place, texts in pieces.items()}
    messages = [Message("assistant", text) for place, text in joined.items() if place[0] == "text"]
    messages += [Message("assistant", reasoning=text) for place, text in joined.items() if place[0] == "reasoning"]
    names = {place[1:]: text for place, text in joined.items() if place[0] == "name"}
    arguments = {place[1:]: text for place, text in joined.items() if place[0] == "arguments"}
    calls = [ToolCall(names.get(key, ""), arguments.get(key, "")) for key in names | arguments]
    return [*messages, Message("assistant", tool_calls=calls)] if calls else messages


_Pieces = Iterator[tuple[tuple[Any, ...], str]]


def _pieces(chunk: Any) -> _Pieces:
    kind = chunk.get("type") if isinstance(chunk, dict) else None
    found: Iterator[Any]
    if isinstance(chunk, dict) and isinstance(choices := chunk.get("choices"), list) and all(map(_is_choice, choices)):
        found = (piece for choice in choices for piece in _choice_pieces(choice))
    elif kind in _ANTHROPIC_EVENTS:
        found = _anthropic_pieces(chunk)
    elif isinstance(kind, str) and kind.startswith("response."):
        found = _response_pieces(chunk, kind)
    else:
        return _leaves(chunk, ("text",))
    return ((place, text) for place, text in found if isinstance(text, str) and text)


def _is_choice(value: Any) -> bool:
    return isinstance(value, dict) and (isinstance(value.get("delta"), dict) or "finish_reason" in value)


def _choice_pieces(choice: Mapping[str, Any]) -> Iterator[Any]:
    index, delta = choice.get("index"), choice.get("delta") or choice.get("message") or {}
    for text in (choice.get("text"), delta.get("content"), delta.get("refusal")):
        yield ("text", index), text
    yield ("reasoning", index), delta.get("reasoning_content") or delta.get("reasoning")
    for call in delta.get("tool_calls") or [{"function": delta.get("function_call")}]:
        for key in ("name", "arguments"):
            yield (key, index, call.get("index")), (call.get("function") or {}).get(key)


def _anthropic_pieces(event: Mapping[str, Any]) -> Iterator[Any]:
    if event["type"] != "content_block_stop":  # which repeats the block
        part = event.get("delta") or event.get("content_block") or {}
        part = part if isinstance(part, dict) else {"text": part}
        yield ("text",), part.get("text")
        yield ("reasoning",), part.get("thinking")
        yield ("name", event.get("index")), part.get("name")
        yield ("arguments", event.get("index")), part.get("partial_json")


def _response_pieces(event: Mapping[str, Any], kind: str) -> Iterator[Any]:
    index = event.get("output_index")
    if kind == "response.output_item.added":
        yield ("name", index), (event.get("item") or {}).get("name")
    elif kind.endswith(".delta") and kind != "response.audio.delta":
        part = "arguments" if "_call" in kind else "reasoning" if "reasoning" in kind else "text"
        yield (part, index), event.get("delta")


def _leaves(value: Any, place: tuple[Any, ...]) -> _Pieces:
    """For chunks of an unknown shape, every field is a text of its own."""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, (*place, key))
    elif isinstance(value, str):
        yield place, value
    elif value is not None:
        yield place, f"{value}\n"
