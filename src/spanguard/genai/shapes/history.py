"""Reads a JSON conversation at the cost of its new messages, as it begins with the bytes of the one before it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw
from stringzilla import find, rfind

from spanguard.common.history import HistoryCache
from spanguard.genai.shapes.bodies import key_of_messages
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.genai.shapes.prompt_fields import with_history_fields
from spanguard.genai.shapes.tools import TOOL_KEYS
from spanguard.model.telemetry import Tenant

_SHORTEST_CACHED = 2048  # bytes
MESSAGE_OVERHEAD = 300
_LIST_KEYS = ("messages", "contents", "input")
# Anthropic's mark for prompt caching moves to the newest message with each call, and says nothing to the model.
_CACHE_MARKS = (b',"cache_control":{"type":"ephemeral"}', b', "cache_control": {"type": "ephemeral"}')
_decode_list = msgspec.json.Decoder(list[Any]).decode
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


def read_input(content: Any, tenant: Tenant) -> ParsedMessages:
    """The messages that were sent to a model, from a list of them or from a request."""
    parsed = None
    if isinstance(content, bytes) and len(content) >= _SHORTEST_CACHED and _may_have_history(content):
        with suppress(ValueError, RecursionError):  # the general reader salvages what it can
            parsed = _read_request(content, tenant) if content.startswith(b"{") else _read_list(content, tenant)
    parsed = parsed or ParsedMessages(tenant=tenant).read(content, "user")
    parsed.messages = with_history_fields(parsed.messages)
    return parsed


def _may_have_history(content: bytes) -> bool:
    """A system prompt and a question have only one comma between objects."""
    return bool(find(content, b"},") != rfind(content, b"},"))


def is_conversation(parsed: ParsedMessages) -> bool:
    """Only one that has had an answer is likely to go on, and so worth its place in the cache."""
    messages = parsed.messages
    return len(messages) > 2 and not parsed.cut and any(message.role == "assistant" for message in messages)


def _read_list(content: bytes, tenant: Tenant) -> ParsedMessages | None:
    """None unless it starts with a message."""
    if not (content.startswith(b"[{") and content.endswith(b"}]")):
        return None
    content = _without_cache_marks(content)
    cache, last = HistoryCache((tenant, "messages"), content), len(content) - 1
    end, known = cache.resume(_item_ends(content), ParsedMessages(tenant=tenant))
    parsed = known.copy()
    if end == last:
        return parsed
    new = b"[" + content[end + 1 :]
    if not parsed.add_plain(new, "user"):
        items = _decode_list(new)
        if not end and not (parsed.add_items([items.pop(0)], "user") and parsed.messages):
            return None
        parsed.add_items(items, "user")
    if is_conversation(parsed):
        cache.keep(last, parsed.copy(), 2 * len(content) + MESSAGE_OVERHEAD * len(parsed.messages))
    return parsed


def _without_cache_marks(content: bytes) -> bytes:
    if find(content, b'"cache_control"') >= 0:
        for mark in _CACHE_MARKS:
            content = content.replace(mark, b"")
    return content


def _item_ends(content: bytes) -> Iterator[int]:
    """Where an earlier list may have ended, latest first. A wrong guess finds nothing in the cache."""
    end = len(content) - 1
    is_spaced = content.startswith(b": ", content.find(b":"))
    separator = b'}, {"' if is_spaced else b'},{"'
    yield end
    while (end := content.rfind(separator, 0, end) + 1) >= _SHORTEST_CACHED - 1:
        yield end


def _read_request(content: bytes, tenant: Tenant) -> ParsedMessages | None:
    fields = _decode_fields(content)
    key = next((key for key in _LIST_KEYS if key in fields), None)
    if key is None or "role" in fields or not (conversation := _read_list(bytes(fields[key]), tenant)):
        return None
    request = {
        name: bytes(raw) if name in TOOL_KEYS else msgspec.json.decode(raw)
        for name, raw in fields.items()
        if name != key
    }
    if key_of_messages({**request, key: [{"role": "user"}]}, "user") != key:
        return None
    parsed = ParsedMessages(tenant=tenant)
    parsed.add_settings(request)
    parsed.extend(conversation)
    parsed.add_extra(request, key, "user")
    return parsed
