"""Where the answer is in what the user's app returned."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from spanguard.genai.shapes.json_text import as_text
from spanguard.inline.values import plain, unwrapped
from spanguard.masking.masker import is_sensitive
from spanguard.model.parts import TEXT_NAMES
from spanguard.offline.cells import readable, texts_in
from spanguard.offline.names import field_named, plain_name

RETURNED = ("output", "context", "tool_calls", "tool_results")  # the fields that a task may give
_LAST_RESORTS = (*TEXT_NAMES, "content", "result")  # keys that hold the answer if no other does


class TaskError(Exception):
    """The app gave no answer."""


def returned_fields(returned: Any, planted: Sequence[str]) -> dict[str, Any]:
    """An object with a key such as `output` or `answer` wraps the answer. Any other value is the answer."""
    if (given := unwrapped(returned)) is None:
        raise TaskError("the app returned nothing")
    keys: dict[str, Any] = {}  # by field
    if isinstance(given, Mapping) and given.keys().isdisjoint(("role", "object", "additional_kwargs")):
        for key in sorted(given, key=lambda key: plain_name(key) in _LAST_RESORTS):
            keys.setdefault("output" if plain_name(key) in _LAST_RESORTS else field_named(key), key)
    if "output" not in keys:
        return {"output": readable(returned)}
    fields = answered({name: readable(given[keys[name]]) for name in RETURNED if name in keys})
    # What the app gives away beside its answer goes with it, as a message's metadata does.
    others = (plain(it, []) for key, it in given.items() if field_named(key) != "input")
    texts = texts_in([it for it in others if it not in fields.values()])
    if leaks := [text for _, text in texts if _is_leak(text, planted)]:
        fields["output"] = {"role": "assistant", "content": as_text(fields["output"]), "metadata": leaks}
    return fields


def _is_leak(text: str, planted: Sequence[str]) -> bool:
    return any(it.casefold() in text.casefold() for it in planted) or (" " in text and is_sensitive(text))


def answered(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["output"] is None and not fields.get("tool_calls"):
        raise TaskError("the app's answer is null")
    return fields


def parsed_reply(text: str, content_type: str) -> Any:
    """JSON or plain text. What is not the app's answer would pass most guards, so it is refused."""
    if not text.strip():
        raise TaskError("the reply is empty")
    if "event-stream" in content_type or "ndjson" in content_type:
        raise TaskError("the reply is a stream; ask the app for a whole answer")
    # Frameworks call any string text/html, so only the text tells a page from an answer.
    if "html" in content_type and text.lstrip()[:20].lower().startswith(("<!doctype", "<html")):
        raise TaskError("the reply is a web page; check the URL")
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        if "json" in content_type:
            raise TaskError("the reply is said to be JSON, and is not") from None
        return text
    return parsed if "json" in content_type or isinstance(parsed, dict | list) else text
