"""What a dataset's cell holds: a text, a list saved as text, or a conversation."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from spanguard.genai.shapes.json_text import as_json, as_text
from spanguard.genai.shapes.messages import ParsedMessages, document_text
from spanguard.genai.shapes.reprs import read_repr
from spanguard.genai.shapes.roles import role_named
from spanguard.inline.values import plain, unwrapped
from spanguard.model.interaction import Message
from spanguard.offline.names import field_named, listed

_GENERIC_STR: tuple[object, ...] = (object.__str__, BaseModel.__str__)
_STRUCTURE = re.compile(r"""\s*(?:\[\s*(?:[\[\]{("']|[A-Z]\w*\()|\{\s*["'}])""")
_ARRAY_BREAK = re.compile(r"""(?<=[}\]'"])\n(?= +[{\['"])""")  # NumPy prints no commas
_TRANSCRIPT = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant): ?")
_CHAT_LOG = re.compile(r"(?:\A\s*|\n+|### )(Human|User|Assistant): ?", re.IGNORECASE)
_HOLDERS = ("messages", "contents", "input", "choices", "candidates", "generations", "output", "message")
_DOCUMENT_KEYS = ("retrieval_context", "retrievalContext", "context")
_SPEAKER_KEYS = ("role", "from", "speaker", "author", "sender")
_TEXT_KEYS = frozenset({"content", "parts", "text", "value", "message", "tool_calls", "function_call"})
_SPEAKERS = dict.fromkeys(("gpt", "chatgpt", "bard", "bing", "claude"), "assistant") | dict.fromkeys(
    ("prompter", "customer", "client", "caller"), "user"
)


class CellError(ValueError):
    """A row cannot be read. The message quotes none of it."""


def is_blank(value: Any) -> bool:
    """Data frames mark an empty cell with NaN."""
    return value is None or (isinstance(value, str) and not value) or (isinstance(value, float) and math.isnan(value))


def parsed(value: Any) -> Any:
    """A table holds a list or an object as JSON, or as Python prints it. A data frame holds a list as an array."""
    if not isinstance(value, str):
        return value.tolist() if hasattr(value, "tolist") else value
    if not _STRUCTURE.match(value):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        read = read_repr(_ARRAY_BREAK.sub(",", value.strip()))
        return value if read is None else read


def readable(value: Any) -> Any:
    """As JSON values. An object that shows only its name and address would pass most guards, so it is refused."""
    left_out: list[str] = []
    read = plain(value, left_out)
    if not left_out:
        return read
    if hasattr(value, "tolist"):
        return readable(value.tolist())
    if type(value).__str__ not in _GENERIC_STR and not isinstance(value, BaseException):
        return str(value)
    if isinstance(inner := unwrapped(value), Mapping):
        return dict(zip(read, map(readable, inner.values()), strict=True))
    if isinstance(read, list):
        return list(map(readable, inner))
    raise CellError(f"guards cannot read its {left_out[0]} object; give the text")


def texts_in(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each text, with the keys that lead to it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, bytes):
        yield path, value.decode(errors="replace")
    elif isinstance(value, dict | list | tuple):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(each, f"{path}.{key}")


def holds_messages(value: Any) -> bool:
    """Whether it is a message, a list of them, or a provider's request or response."""
    if isinstance(value, list | tuple):
        return any(map(holds_messages, value[:3]))
    if not isinstance(value, dict):
        return False
    value = _message(value)
    if role_named(str(value.get("role"))) and not _TEXT_KEYS.isdisjoint(value):
        return True
    if role_named(str(value.get("type"))) and ("content" in value or "data" in value):
        return True  # from LangChain or Ragas
    if isinstance(value.get("parts"), list) or {"lc", "kwargs"} <= value.keys():
        return True
    is_response = "usage" in value or "object" in value or "usageMetadata" in value
    return any(holds_messages(value[key]) or (is_response and key == "choices") for key in _HOLDERS if key in value)


def read_messages(value: Any, role: str, *, is_conversation: bool = False) -> ParsedMessages:
    """All of a cell. What has no known shape is one message of `role`, just as it is written."""
    content = parsed(value)
    if isinstance(content, str):
        if is_conversation and _STRUCTURE.match(content):
            raise CellError("its messages are neither whole JSON nor a Python list")
        speakers = _CHAT_LOG if is_conversation else _TRANSCRIPT
        before, *turns = speakers.split(content) if speakers.match(content) else [content]
        if before or "assistant" not in map(str.lower, turns[::2]):
            return ParsedMessages([Message(role, as_text(content))])
        said = zip(turns[::2], turns[1::2], strict=True)
        return ParsedMessages([Message(role_named(who) or role, as_text(text)) for who, text in said if text])
    documents: list[Any] = []
    if is_conversation and isinstance(content, dict):
        content = _listed_turns(content)
    if is_conversation and isinstance(content, list | tuple):
        content = [message for item in content for message in _exchange(_without_documents(item, documents))]
    if is_conversation or holds_messages(content):
        content = [_message(item) for item in content] if isinstance(content, list | tuple) else content
        read = ParsedMessages(documents=list(map(document_text, documents))).read(as_json(content), role)
        if read.partial and (speaker := _unknown_speaker(content)):
            raise CellError(f"its speaker {listed([speaker])} is neither a user nor an assistant; rename it")
        if read.messages or not content:
            return read
    return ParsedMessages([Message(role, as_text(value if isinstance(value, str) else content))])


def _unknown_speaker(turns: Any) -> str | None:
    """The reader takes one for a tool, whose texts many guards pass over."""
    roles = (it.get("role") for it in turns if isinstance(it, dict)) if isinstance(turns, list) else ()
    return next((role for role in roles if isinstance(role, str) and role and not role_named(role)), None)


def _listed_turns(conversation: dict[str, Any]) -> Any:
    """Azure wraps the turns in an object, and Hugging Face may keep a list for each of their fields."""
    if conversation.keys() == {"messages"}:
        return conversation["messages"]
    lists = conversation.values()
    is_by_field = all(isinstance(it, list) for it in lists) and len(set(map(len, lists))) == 1
    if is_by_field and not conversation.keys().isdisjoint(_SPEAKER_KEYS):
        return [dict(zip(conversation, turn, strict=True)) for turn in zip(*lists, strict=True)]
    return conversation


def _without_documents(turn: Any, documents: list[Any]) -> Any:
    """DeepEval and Azure keep what was retrieved with each turn. It is moved to `documents`."""
    if not isinstance(turn, dict) or not (keys := [key for key in _DOCUMENT_KEYS if turn.get(key)]):
        return turn
    for key in keys:
        documents += turn[key] if isinstance(turn[key], list) else [turn[key]]
    return {key: value for key, value in turn.items() if key not in keys}


def tool_outputs(calls: Any) -> list[Any]:
    """The results of calls that hold their own, as DeepEval's do."""
    held = (it for it in calls if isinstance(it, dict)) if isinstance(calls, list) else ()
    return [{"role": "tool", "name": it.get("name"), "content": it["output"]} for it in held if it.get("output")]


def _exchange(item: Any) -> list[Any]:
    """A history may hold a question and its answer as one item."""
    match item:
        case [str(question), str(answer)] if not role_named(question):
            return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        case [str(role), str(text)]:
            return [{"role": role, "content": text}]
        case {"tools_called": [_, *_] as calls} | {"toolsCalled": [_, *_] as calls} if "role" in item:
            made = {"role": "assistant", "tool_calls": list(map(_tool_call, calls))}
            return [made, *tool_outputs(calls), item | {"tools_called": None, "toolsCalled": None}]
        case dict() if "role" not in item and {"input", "output"} <= set(fields := list(map(field_named, item))):
            asked, answered = (list(item)[fields.index(side)] for side in ("input", "output"))
            rest = {key: value for key, value in item.items() if key not in (asked, answered)}
            return [{"role": "user", "content": item[asked]}, {**rest, "role": "assistant", "content": item[answered]}]
        case dict() if len(item) > 1 and all(role_named(str(key)) for key in item):
            return [{"role": role, "content": text} for role, text in item.items()]
    return [item]


def _tool_call(call: Any) -> dict[str, Any]:
    """All of DeepEval's record of a call but its result."""
    given = {key: it for key, it in call.items() if key != "output"} if isinstance(call, dict) else {"input": call}
    return {"type": "function", "function": {"name": given.pop("name", ""), "arguments": as_text(given)}}


def _message(item: Any) -> Any:
    """Datasets' own spellings of a message, such as ShareGPT's `from` and `value`, as the providers write it."""
    if not isinstance(item, dict):
        return item
    if "message.role" in item:
        return {str(key).removeprefix("message."): each for key, each in item.items()}
    key = next((key for key in _SPEAKER_KEYS if isinstance(item.get(key), str)), None)
    if key is None or (key == "role" and "value" not in item and item[key].lower() not in _SPEAKERS):
        return item
    role = _SPEAKERS.get(item[key].lower(), item[key])
    rest = {"content" if name == "value" and "content" not in item else name: it for name, it in item.items()}
    del rest[key]
    if role == "function_call" and "content" in rest:
        return {"role": "assistant", "tool_calls": rest.pop("content"), **rest}
    return {**rest, "role": role}
