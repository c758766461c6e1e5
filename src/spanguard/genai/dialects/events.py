"""Content sent as span events or log records."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from msgspec import Struct, msgpack

from spanguard.common.history import HistoryCache
from spanguard.genai.shapes.history import MESSAGE_OVERHEAD, is_conversation, read_input
from spanguard.genai.shapes.json_text import as_str, parse
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.genai.shapes.parts import is_part
from spanguard.genai.shapes.tools import read_tools
from spanguard.genai.spans import Attributes, by_key, plain, recorded, text_at
from spanguard.model.telemetry import Tenant

# A record without an event name is known by its body: a map with the key `content`.
LOG_MARKERS = (b"gen_ai.", b"\x07content\x12")

_ROLES = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
    "gen_ai.prompt": "user",
}
CALL_DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_SYSTEM_KEYS = ("gen_ai.system_instructions",)
_INPUT_KEYS = ("gen_ai.input.messages", "gen_ai.prompt")
_OUTPUT_KEYS = ("gen_ai.output.messages", "gen_ai.completion")
_TOOLS_KEY = "gen_ai.tool.definitions"
_LIST_KEYS = frozenset(_SYSTEM_KEYS + _INPUT_KEYS + _OUTPUT_KEYS)
_FIELDS = ("role", "content", "message", "tool_calls", "id", "name")
_CONTENT_KEY = "gen_ai.event.content"
_MESSAGE_KEYS = frozenset((*_FIELDS, _CONTENT_KEY))
_FEWEST_CACHED = 6  # messages


class Event(Struct):
    name: str
    attributes: Attributes
    body: Any = None  # an AnyValue


def span_events(span: Any) -> list[Event]:
    return [Event(event.name.decode("utf-8", "replace"), by_key(event.attributes)) for event in span.events]


def event_name(record: Any, attributes: Attributes) -> str:
    """The attribute comes first, as Rust's logging fills the field with a line of source code."""
    return text_at(attributes, "event.name") or str(record.event_name, "utf-8", "replace")


def log_event(record: Any, attributes: Attributes | None = None) -> Event | None:
    """The record as an event, if it is one that carries content."""
    attributes = by_key(record.attributes) if attributes is None else attributes
    name = event_name(record, attributes)
    if name in _ROLES or name == _CHOICE or not _LIST_KEYS.isdisjoint(attributes):
        return Event(name, attributes, record.body)
    if not name and isinstance(body := plain(record.body), dict) and {"content"} <= body.keys() <= {"content", "role"}:
        return Event("gen_ai.user.message", attributes, record.body)
    return None


def has_output(event: Event) -> bool:
    return event.name == _CHOICE or any(key in event.attributes for key in _OUTPUT_KEYS)


def offers_tools(records: Iterable[bytes]) -> bool:
    """Whether serialized log records may hold tool definitions, which OpenLIT leaves off its spans."""
    return any(_TOOLS_KEY.encode() in raw for raw in records)


class Transcript(Struct):
    """What a span's events say."""

    system: ParsedMessages
    input: ParsedMessages
    output: ParsedMessages


def read_events(events: Sequence[Event], tenant: Tenant) -> Transcript:
    sent = list(takewhile(lambda event: event.name in _ROLES, events))
    found = Transcript(ParsedMessages(tenant=tenant), _read_sent(sent, tenant), ParsedMessages(tenant=tenant))
    for event in events[len(sent) :]:
        if event.name == _CHOICE:
            _add_message(found.output, event, "assistant")
        elif event.name in _ROLES:
            _add_message(found.input, event, _ROLES[event.name])
        else:
            for reading, keys, role in (
                (found.system, _SYSTEM_KEYS, "system"),
                (found.input, _INPUT_KEYS, "user"),
                (found.output, _OUTPUT_KEYS, "assistant"),
            ):
                if key := next((key for key in keys if key in event.attributes), None):
                    content = recorded(event.attributes[key])
                    if role == "user" and not reading.messages:
                        reading.extend(read_input(content, tenant))
                    else:
                        reading.read(content, role)
            if _TOOLS_KEY in event.attributes:
                found.input.tools += read_tools(recorded(event.attributes[_TOOLS_KEY]), tenant)
    return found


def _read_sent(events: Sequence[Event], tenant: Tenant) -> ParsedMessages:
    """Messages with an event each. Those that an earlier call began with come from the cache."""
    written = [_written(event) for event in events] if len(events) >= _FEWEST_CACHED else []
    cache = HistoryCache((tenant, "events"), written, lambda items, end: items[end - 1])
    start, known = cache.resume(range(len(written), _FEWEST_CACHED - 1, -1), ParsedMessages(tenant=tenant))
    parsed = known.copy()
    for event in events[start:]:
        _add_message(parsed, event, _ROLES[event.name])
    if written and is_conversation(parsed):
        size = 2 * sum(map(len, written)) + MESSAGE_OVERHEAD * len(written)
        cache.keep(len(written), parsed.copy(), size)
    return parsed


def _written(event: Event) -> bytes:
    """All that `_add_message` reads of an event, without what differs from call to call, such as its time."""
    body = None if event.body is None else event.body.SerializeToString()
    fields = [(key, value.SerializeToString()) for key, value in event.attributes.items() if key in _MESSAGE_KEYS]
    return msgpack.encode((event.name, body, fields))


def _add_message(reading: ParsedMessages, event: Event, role: str) -> None:
    """The message is the body, or JSON in one attribute, or has an attribute for each field."""
    body = None if event.body is None else recorded(event.body)
    if not body and _CONTENT_KEY in event.attributes:
        body = recorded(event.attributes[_CONTENT_KEY])
    if not body:
        body = {key: _field(key, plain(value), reading) for key, value in event.attributes.items() if key in _FIELDS}
    elif isinstance(body, bytes):
        value, cut = parse(body)
        reading.partial |= cut
        body = value if isinstance(value, dict) and not value.keys().isdisjoint(_FIELDS) else as_str(body)
    if not isinstance(body, dict):
        body = {"content": body}
    # A choice holds its message, and Gemini's content is a message too.
    for key in ("message", "content"):
        if isinstance(inner := body.get(key), dict) and not inner.keys().isdisjoint((*_FIELDS, "parts")):
            body = inner
    reading.add({"content": None, **body, "role": body.get("role") or role}, role)


def _field(key: str, value: Any, reading: ParsedMessages) -> Any:
    """Attributes cannot nest, so parts and tool calls come as JSON, or as a list of JSON strings."""
    if key == "tool_calls" and isinstance(value, list):
        return [parse(call)[0] if isinstance(call, str) else call for call in value]
    if isinstance(value, str) and value.startswith(("[{", '{"role"')):
        parsed, cut = parse(value)
        reading.partial |= cut
        if cut or (key == "message" and isinstance(parsed, dict)) or all(map(is_part, parsed)):
            return parsed
    return value
