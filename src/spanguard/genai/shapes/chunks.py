"""Reads the chunks of a streamed answer: providers' events, LangChain's chunks and an app's own."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from spanguard.genai.shapes.channels import Channel, Kind, Piece
from spanguard.genai.shapes.extra_fields import OF_BODIES, OF_PARTS, SMALLEST_NUMBER, is_opaque
from spanguard.genai.shapes.json_text import as_text

TEXT = Channel("text")
# Fields that say what a chunk is. Each value is whole, and no part of the answer.
LABELS = frozenset({"id", "type", "object", "role", "model", "event", "index", "created", "created_at", "framing"})

LANGCHAIN_CALLS = "tool_call_chunks"
NO_EVENT = ""  # an aside's key starts with the type of its event, which the chunks of a chat lack
CLOSING = (".done", ".completed", ".incomplete", "_stop")  # how the types of events that close a text end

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
    **dict.fromkeys(("parsed", "parsed_arguments", "parsed_output", "arguments", "args", "input"), frozenset()),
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


def pieces_of(chunk: Any, number: int = 0) -> list[Piece]:
    """The texts of one chunk, as a JSON value, each with its channel. Its `number` keeps whole values apart."""
    if not isinstance(chunk, dict):
        return list(_own_pieces(chunk, (), number))
    event = chunk.get("type") if isinstance(chunk.get("type"), str) else NO_EVENT
    found: Iterator[tuple[Kind, tuple[Any, ...], Any]]
    if isinstance(choices := chunk.get("choices"), list) and all(map(_is_choice, choices)):
        if len(choices) == 1 and _repeats_answer(choices[0]):
            return pieces_of(chunk | {"choices": [choices[0] | {"message": None}]}, number) + answers_so_far(choices)
        found, event = _choice_pieces(choices), NO_EVENT
    elif event in _ANTHROPIC_EVENTS:
        found = _anthropic_pieces(chunk)
    elif event == "AIMessageChunk":
        return _langchain_pieces(chunk, number)
    elif event in _AUDIO_EVENTS:
        return []
    elif event and event.partition(".")[0] == "response":
        found = _response_pieces(chunk, event)
    elif event and "snapshot" in chunk:
        found = iter(())
    elif "candidates" in chunk:
        return list(_own_pieces({name: chunk[name] for name in chunk if name not in _LABELS_OF_GEMINI}, (), number))
    else:
        return list(_own_pieces(chunk, (), number))
    if (pieces := with_the_rest(found, chunk, event, number)) or "snapshot" not in chunk:
        return pieces
    if isinstance(chunk["snapshot"], str):
        return list(_leaves(chunk, "text", ()))
    state = _written({"snapshot": chunk["snapshot"]}, (number,), frozenset())
    return [(Channel("field", path), text) for path, text in state]


def answers_so_far(choices: Iterable[Any]) -> list[Piece]:
    """The texts of each choice's `message`, which holds all that its deltas have spelled."""
    answers = [
        {"index": choice.get("index"), "message": message}
        for choice in choices
        if isinstance(choice, dict) and isinstance(message := choice.get("message"), dict)
    ]
    return [
        (Channel("reasoning" if kind in ("aside", "field") else kind, key, is_copy=True), text)
        for (kind, key, _), text in with_the_rest(_choice_pieces(answers), {"choices": answers}, NO_EVENT, 0)
    ]


def with_the_rest(found: Iterable[Any], chunk: Mapping[str, Any], event: Any, number: int) -> list[Piece]:
    """What a shape's reader found, each as a kind, a key and a text, and the other texts of the chunk."""
    pieces = [(Channel(kind, key), text) for kind, key, text in found if text and isinstance(text, str)]
    _add_the_rest(pieces, chunk, (event, str(chunk.get("output_index")), str(chunk.get("index"))), number)
    return pieces


def _add_the_rest(pieces: list[Piece], chunk: Mapping[str, Any], key: tuple[Any, ...], number: int) -> None:
    """The texts that a shape's reader did not take, such as a citation or what a provider adds to another's shape."""
    taken = [text for _, text in pieces]
    for path, text in _written(chunk, key, _LABELS_OF_EVENT):
        if text in taken:
            continue
        if path[-1] in _TEXT_KEYS:
            pieces.append((Channel("aside", path, is_copy=key[0].endswith(CLOSING)), text))
        elif not (is_opaque(str(path[-1]), text) or (path[-1] in _BINARY_KEYS and _BASE64.fullmatch(text))):
            pieces.append((Channel("field", (number, *path)), text))


def _written(value: Any, key: tuple[Any, ...], labels: Set[str]) -> Iterator[tuple[tuple[Any, ...], str]]:
    for name, each in value.items() if isinstance(value, dict) else enumerate(value):
        if not labels and isinstance(name, str) and not name.isidentifier():
            yield (*key, name, "key"), name
        if each and name not in labels:
            if isinstance(each, str):
                yield (*key, name), each
            elif isinstance(each, dict | list):
                inner = _LABELS_IN.get(name, _LABELS_OF_CONTENT) if labels and isinstance(name, str) else labels
                # An item with an index goes on in later chunks, in turn with other choices or blocks.
                if isinstance(name, int) and isinstance(each, dict) and ("index" in each or key[-1] == "choices"):
                    name = f"{name}:{each.get('index')}"
                yield from _written(each, (*key, name), inner)
            elif not labels and type(each) is int and abs(each) >= SMALLEST_NUMBER:
                yield (*key, name), str(each)


def _is_choice(value: Any) -> bool:
    return isinstance(value, dict) and (isinstance(value.get("delta"), dict) or "finish_reason" in value)


def _repeats_answer(choice: Mapping[str, Any]) -> bool:
    """As Perplexity's chunks do."""
    message, delta = choice.get("message"), choice.get("delta")
    if not (isinstance(message, dict) and isinstance(delta, dict)):
        return False
    so_far, new = message.get("content"), delta.get("content")
    return isinstance(so_far, str) and isinstance(new, str) and bool(new) and so_far[1:].endswith(new)


def _index_of(item: Mapping[str, Any]) -> Any:
    """A number stays one, since a key that starts with a text marks a field of an app's own chunks."""
    return str(index) if isinstance(index := item.get("index"), dict | list) else index


def _choice_pieces(choices: Sequence[Mapping[str, Any]]) -> Iterator[Any]:
    for choice in choices:
        key, delta = (_index_of(choice),), choice.get("delta") or choice.get("message") or {}
        yield "text", key, choice.get("text")
        yield "text", key, delta.get("content")
        yield "text", key, delta.get("refusal")
        yield "reasoning", key, delta.get("reasoning_content") or delta.get("reasoning")
        for call in delta.get("tool_calls") or [{"function": delta.get("function_call")}]:
            if isinstance(call, dict) and isinstance(function := call.get("function") or call.get("custom"), dict):
                yield "name", (*key, _index_of(call)), function.get("name")
                yield "arguments", (*key, _index_of(call)), function.get("arguments") or function.get("input")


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
        _add_the_rest(pieces, {"delta": {"content": content, "extra": extra}}, (NO_EVENT,), number)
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
