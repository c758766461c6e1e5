"""Reads the chunks of a streamed answer: providers' events, LangChain's chunks and an app's own."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, Literal, NamedTuple

from spanguard.common.text import well_formed
from spanguard.genai.shapes.extra_fields import OF_BODIES, OF_PARTS, is_opaque
from spanguard.genai.shapes.json_text import as_text
from spanguard.model.interaction import Message, ToolCall

# An aside is text in an event that usually repeats what the deltas spelled. A field is any other whole value.
Kind = Literal["text", "reasoning", "name", "arguments", "aside", "field"]


class Channel(NamedTuple):
    """One of the texts that a stream spells, such as a choice's answer or a tool call's arguments."""

    kind: Kind
    key: tuple[Any, ...] = ()


Piece = tuple[Channel, str]

TEXT = Channel("text")
# Fields that say what a chunk is. Each value is whole, and no part of the answer.
LABELS = frozenset({"id", "type", "object", "role", "model", "event", "index", "created", "created_at", "framing"})

LANGCHAIN_CALLS = "tool_call_chunks"
NO_EVENT = ""  # an aside's key starts with the type of its event, which the chunks of a chat lack
# Says that a chunk's `message` repeats the answer so far. That often ends inside a value, so it is not read.
REPEATS_ANSWER: Piece = Channel("aside", (NO_EVENT, "message")), ""

_ANTHROPIC_EVENTS = frozenset(
    f"{part}_{step}" for part in ("message", "content_block") for step in ("start", "delta", "stop")
)
_AUDIO_EVENTS = ("response.audio.delta", "response.output_audio.delta")
# Where providers' events hold what the model wrote, as opposed to ids, signatures and the request's settings.
_TEXT_KEYS = frozenset(
    {"text", "content", "delta", "token", "message", "value"}
    | {"transcript", "refusal", "thinking", "arguments", "partial_json"}
)
_LABELS_OF_CONTENT = OF_PARTS | {"tools", "metadata", "snapshot", "format", "channel"}
_LABELS_OF_EVENT = (
    _LABELS_OF_CONTENT
    | OF_BODIES - {"thinking"}
    | {"instructions", "prompt", "user", "safety_identifier", "obfuscation", "item_id", "event_id"}
)
# The labels inside a field. The model chose the keys of its own JSON, so that has none.
_LABELS_IN: dict[str, Set[str]] = {
    **dict.fromkeys(("response", "chunk", "choices", "text"), _LABELS_OF_EVENT),
    **dict.fromkeys(("parsed", "parsed_output", "arguments", "args", "input"), frozenset()),
}
_LABELS_OF_GEMINI = frozenset(
    {"model_version", "response_id", "create_time", "usage_metadata", "sdk_http_response"}
    | {"modelVersion", "responseId", "createTime", "usageMetadata"}
)
# Images, sound and sealed reasoning, in which any short word turns up by chance.
_BINARY_KEYS = frozenset({"data", "base64", "url", "result", "partial_image_b64"})
_BASE64 = re.compile(r"(?:data:[\w/.+-]+;base64,)?[\w+/=-]{100,}", re.ASCII)
# Where Gemini, Ollama, Bedrock and apps put a tool call.
_CALL_KEYS = frozenset({"tool_calls", "tool_call", "toolCall", "function_call", "functionCall", "tool_use", "toolUse"})
_ARGUMENT_KEYS = ("arguments", "args", "input")


def messages_of(texts: Mapping[Channel, str]) -> list[Message]:
    """The answer that a stream's channels spell."""
    by_kind: dict[Kind, dict[tuple[Any, ...], str]] = {"text": {}, "reasoning": {}, "name": {}, "arguments": {}}
    for (kind, key), text in texts.items():
        by_kind.setdefault(kind, {})[key] = well_formed(text)
    # An app may pass on only the closing events, or have events of its own.
    asides, fields = by_kind.pop("aside", {}).values(), by_kind.pop("field", {}).values()
    said = "\n".join(text for each in by_kind.values() for text in each.values()) if asides else ""
    answers = [*by_kind["text"].values(), *dict.fromkeys(text for text in asides if text not in said)]
    messages = [Message("assistant", text) for text in answers]
    messages += [
        Message("assistant", reasoning=text) for text in (*by_kind["reasoning"].values(), *dict.fromkeys(fields))
    ]
    names, arguments = by_kind["name"], by_kind["arguments"]
    calls = [ToolCall(names.get(key, ""), arguments.get(key, "")) for key in names | arguments]
    return [*messages, Message("assistant", tool_calls=calls)] if calls else messages


def pieces_of(chunk: Any, number: int = 0) -> list[Piece]:
    """What one chunk, as a JSON value, adds to each channel. Its `number` keeps whole values apart."""
    if not isinstance(chunk, dict):
        return list(_own_pieces(chunk, (), number))
    event = chunk.get("type") if isinstance(chunk.get("type"), str) else NO_EVENT
    found: Iterator[tuple[Kind, tuple[Any, ...], Any]]
    if isinstance(choices := chunk.get("choices"), list) and all(map(_is_choice, choices)):
        if len(choices) == 1 and _repeats_answer(choices[0]):
            return [*pieces_of(chunk | {"choices": [choices[0] | {"message": None}]}, number), REPEATS_ANSWER]
        found, event = _choice_pieces(choices), NO_EVENT
    elif event in _ANTHROPIC_EVENTS:
        found = _anthropic_pieces(chunk)
    elif event == "AIMessageChunk":
        return _langchain_pieces(chunk, number)
    elif event in _AUDIO_EVENTS:
        return []
    elif event and event.partition(".")[0] == "response":
        found = _response_pieces(chunk, event)
    elif event and "snapshot" in chunk:  # the providers' stream helpers add these to the plain events
        found = iter(())
    elif "candidates" in chunk:
        return list(_own_pieces({name: chunk[name] for name in chunk if name not in _LABELS_OF_GEMINI}, (), number))
    else:
        return list(_own_pieces(chunk, (), number))
    pieces = [(Channel(kind, key), text) for kind, key, text in found if text and isinstance(text, str)]
    _add_the_rest(pieces, chunk, (event, str(chunk.get("output_index")), str(chunk.get("index"))), number)
    return pieces if pieces or not isinstance(chunk.get("snapshot"), str) else list(_leaves(chunk, "text", ()))


def _add_the_rest(pieces: list[Piece], chunk: Mapping[str, Any], key: tuple[Any, ...], number: int) -> None:
    """The texts that a shape's reader did not take, such as a citation or what a provider adds to another's shape."""
    taken = [text for _, text in pieces]
    for path, text in _written(chunk, key, _LABELS_OF_EVENT):
        if text in taken:
            continue
        if path[-1] in _TEXT_KEYS:
            pieces.append((Channel("aside", path), text))
        elif not (is_opaque(str(path[-1]), text) or (path[-1] in _BINARY_KEYS and _BASE64.fullmatch(text))):
            pieces.append((Channel("field", (number, *path)), text))


def _written(value: Any, key: tuple[Any, ...], labels: Set[str]) -> Iterator[tuple[tuple[Any, ...], str]]:
    for name, each in value.items() if isinstance(value, dict) else enumerate(value):
        if each and name not in labels:
            if isinstance(each, str):
                yield (*key, name), each
            elif isinstance(each, dict | list):
                inner = _LABELS_IN.get(name, _LABELS_OF_CONTENT) if labels and isinstance(name, str) else labels
                yield from _written(each, (*key, name), inner)


def _is_choice(value: Any) -> bool:
    return isinstance(value, dict) and (isinstance(value.get("delta"), dict) or "finish_reason" in value)


def _repeats_answer(choice: Mapping[str, Any]) -> bool:
    """As Perplexity's chunks do. The last has the whole answer, which is read."""
    message, delta = choice.get("message"), choice.get("delta")
    if not (isinstance(message, dict) and isinstance(delta, dict)) or choice.get("finish_reason"):
        return False
    so_far, new = message.get("content"), delta.get("content")
    return isinstance(so_far, str) and isinstance(new, str) and bool(new) and so_far.endswith(new)


def _choice_pieces(choices: Sequence[Mapping[str, Any]]) -> Iterator[Any]:
    for choice in choices:
        key, delta = (choice.get("index"),), choice.get("delta") or choice.get("message") or {}
        yield "text", key, choice.get("text")
        yield "text", key, delta.get("content")
        yield "text", key, delta.get("refusal")
        yield "reasoning", key, delta.get("reasoning_content") or delta.get("reasoning")
        for call in delta.get("tool_calls") or [{"function": delta.get("function_call")}]:
            if function := call.get("function") or call.get("custom"):
                yield "name", (*key, call.get("index")), function.get("name")
                yield "arguments", (*key, call.get("index")), function.get("arguments") or function.get("input")


def _anthropic_pieces(event: Mapping[str, Any]) -> Iterator[Any]:
    if event["type"] != "content_block_stop":  # which repeats the block
        part = event.get("delta") or event.get("content_block") or {}
        part = part if isinstance(part, dict) else {"text": part}
        key, given = (event.get("index"),), part.get("input")
        yield "text", (), part.get("text")
        yield "reasoning", (), part.get("thinking")
        yield "name", key, part.get("name")
        yield "arguments", key, part.get("partial_json") or (given and json.dumps(given, default=str))


def _response_pieces(event: Mapping[str, Any], name: str) -> Iterator[Any]:
    key = (event.get("output_index"),)
    if name == "response.output_item.added":
        yield "name", key, (event.get("item") or {}).get("name")
    elif name.endswith(".delta"):
        yield (
            "arguments" if "_call" in name else "reasoning" if "reasoning" in name else "text",
            key,
            event.get("delta"),
        )


def _langchain_pieces(chunk: Mapping[str, Any], number: int) -> list[Piece]:
    """Its `tool_calls`, and the blocks of its content that are tool calls, only repeat `tool_call_chunks`."""
    content, extra = chunk.get("content"), chunk.get("additional_kwargs") or {}
    found: list[tuple[Channel, Any]] = [
        (Channel("reasoning"), extra.get("reasoning_content")),
        (TEXT, extra.get("refusal")),
    ]
    for block in content if isinstance(content, list) else [content]:
        block = block if isinstance(block, dict) else {"text": block}
        summaries = [each.get("text") for each in block.get("summary") or () if isinstance(each, dict)]
        found += [(Channel("reasoning"), text) for text in (block.get("thinking"), block.get("reasoning"), *summaries)]
        found += [(TEXT, block.get("text")), (TEXT, block.get("refusal"))]
    for call in chunk.get(LANGCHAIN_CALLS) or ():
        key = (LANGCHAIN_CALLS, call.get("index", call.get("id")))
        found += [(Channel("name", key), call.get("name")), (Channel("arguments", key), call.get("args"))]
    pieces = [(channel, text) for channel, text in found if text and isinstance(text, str)]
    if not chunk.get(LANGCHAIN_CALLS):
        _add_the_rest(pieces, {"content": content, "extra": extra}, (NO_EVENT,), number)
    return pieces


def _own_pieces(value: Any, key: tuple[Any, ...], number: int, block: Any = None) -> Iterator[Piece]:
    """The same as `_leaves`, but for the tool calls among them. `block` is the index that a call's pieces share."""
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _own_pieces(each, (*key, index), number, block)
    elif not isinstance(value, dict):
        yield from _leaves(value, "text", key)
    elif key and value.get("type") == "AIMessageChunk":  # as LangGraph yields it, beside its metadata
        yield from _langchain_pieces(value, number)
    else:
        block = value.get("index", value.get("contentBlockIndex", block))
        given = next((name for name in _ARGUMENT_KEYS if name in value), "")
        if (given or isinstance(value.get("name"), str)) and not _CALL_KEYS.isdisjoint(key[-3:]):
            tool, arguments = value.get("name"), value.get(given)
            is_whole = isinstance(arguments, dict | list) or (tool and block is None)
            call = (number, *key) if is_whole else (str(block),)
            pieces = (Channel("name", call), tool), (Channel("arguments", call), arguments)
            yield from ((channel, as_text(each)) for channel, each in pieces if each)
            value = {name: each for name, each in value.items() if name not in ("name", given)}
        for name, each in value.items():
            if not str(name).isidentifier():
                yield Channel("field", (number, *key, name, "key")), str(name)
            yield from _own_pieces(each, (*key, name), number, block)


def _leaves(value: Any, kind: Kind, key: tuple[Any, ...]) -> Iterator[Piece]:
    """For chunks of an unknown shape, every field is a channel of its own."""
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, kind, (*key, name))
    elif isinstance(value, str):
        if value or not key:
            yield Channel(kind, key), value
    elif value is not None:
        yield Channel(kind, (*key, "index")), f"{value}\n"
