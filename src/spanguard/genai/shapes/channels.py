"""The texts that a stream spells, and the answer that they make together."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from spanguard.common.text import well_formed
from spanguard.model.interaction import Message, ToolCall

# An aside is text in an event that usually repeats what the deltas spelled. A field is any other whole value.
# A delta's field may as well be a piece of a longer text, so it is also read joined to the ones before it.
Kind = Literal["text", "reasoning", "name", "arguments", "aside", "field", "joined"]


class Channel(NamedTuple):
    """One of the texts that a stream spells, such as a choice's answer or a tool call's arguments."""

    kind: Kind
    key: tuple[Any, ...] = ()
    # It usually repeats the end of another channel. Unless it is an aside, each chunk holds all of it so far.
    is_copy: bool = False


Piece = tuple[Channel, str]

_PARSED = frozenset({"parsed", "parsed_output", "parsed_arguments", "input"})


class Copy(NamedTuple):
    """A text in a chunk that repeats a part of a channel. It needs no reading, and is masked as that part was."""

    channel: Channel
    start: int
    text: str
    ends_channel: bool = False


def is_parsed(channel: Channel) -> bool:
    """Whether it is a value in the JSON of an answer or a tool call, which a closing event gives once more, parsed."""
    return channel.kind in ("aside", "field") and not _PARSED.isdisjoint(channel.key)


def spelled(chunks: Iterable[Iterable[Piece]]) -> dict[Channel, str]:
    """Each channel's whole text, from the pieces of each chunk."""
    texts: dict[Channel, list[str]] = defaultdict(list)
    for pieces in chunks:
        for channel, text in pieces:
            texts[channel].append(text)
    return {channel: "".join(each) for channel, each in texts.items()}


def messages_of(texts: Mapping[Channel, str]) -> list[Message]:
    """The answer that a stream's channels spell."""
    by_kind: dict[Kind, dict[tuple[Any, ...], str]] = {"text": {}, "reasoning": {}, "name": {}, "arguments": {}}
    copies = []
    unparsed = "\n".join(text for channel, text in texts.items() if channel.kind in ("text", "arguments"))
    for channel, text in texts.items():
        if is_parsed(channel) and _is_in_json(text, unparsed):  # where it is read together with its key
            continue
        kind, key, is_copy = channel
        if is_copy or kind == "aside":
            copies.append((kind, key, well_formed(text)))
        else:
            by_kind.setdefault(kind, {})[key] = well_formed(text)
    fields = [*by_kind.pop("joined", {}).values(), *by_kind.pop("field", {}).values()]
    # An app may pass on only a helper's events or the closing ones, or have events of its own.
    said = "\n".join(text for each in by_kind.values() for text in each.values()) if copies else ""
    seen = set()
    for kind, key, text in sorted(copies, key=lambda copy: copy[0] == "aside"):
        if text not in said and (kind == "name" or text not in seen):
            seen.add(text)
            by_kind["text" if kind == "aside" else kind]["copy", *key] = text
    messages = [Message("assistant", text) for text in by_kind["text"].values()]
    messages += [Message("assistant", reasoning=it) for it in (*by_kind["reasoning"].values(), *dict.fromkeys(fields))]
    names, arguments = by_kind["name"], by_kind["arguments"]
    calls = [ToolCall(names.get(key, ""), arguments.get(key, "")) for key in names | arguments]
    return [*messages, Message("assistant", tool_calls=calls)] if calls else messages


def _is_in_json(value: str, text: str) -> bool:
    return any(json.dumps(value, ensure_ascii=is_ascii)[1:-1] in text for is_ascii in (False, True))
