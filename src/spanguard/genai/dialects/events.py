"""Content sent as span events or log records."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from spanguard.common.history import HistoryCache
from spanguard.genai.shapes.extra_fields import OF_BODIES
from spanguard.genai.shapes.history import MESSAGE_OVERHEAD, is_conversation, read_input
from spanguard.genai.shapes.json_text import as_str, parse
from spanguard.genai.shapes.message_fields import MESSAGE_KEYS
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.genai.shapes.parts import is_part
from spanguard.genai.shapes.roles import role_named
from spanguard.genai.shapes.tools import read_tools
from spanguard.genai.spans import Attributes, by_key, parse_log, plain, recorded, text_at
from spanguard.model.interaction import Interaction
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
_MESSAGE_SIGNS = frozenset({"role", "content", "parts", "message", "tool_calls"})
_CONTENT_KEY = "gen_ai.event.content"
_LOG_STAMPS = ("time_unix_nano", "observed_time_unix_nano", "trace_id", "span_id")
_FEWEST_CACHED = 6  # messages


class Event(Struct):
    """A span event or a log record."""

    name: str
    attributes: Attributes
    role: str | None  # if it is one of the messages that were sent
    body: Any = None  # an AnyValue

    def has_content(self) -> bool:
        return self.role is not None or self.name == _CHOICE or not _LIST_KEYS.isdisjoint(self.attributes)

    def has_output(self) -> bool:
        return self.name == _CHOICE or not self.attributes.keys().isdisjoint(_OUTPUT_KEYS)


def _span_event(event: Any) -> Event:
    name = event.name.decode("utf-8", "replace")
    return Event(name, by_key(event.attributes), _ROLES.get(name))


def log_event(record: Any) -> Event:
    attributes, body = by_key(record.attributes), record.body
    # The attribute comes first, as Rust's logging fills the field with a line of source code.
    name = text_at(attributes, "event.name") or record.event_name.decode("utf-8", "replace")
    is_bare = not name and _LIST_KEYS.isdisjoint(attributes) and _is_bare_message(plain(body))
    return Event(name, attributes, "user" if is_bare else _ROLES.get(name), body)


def _is_bare_message(body: Any) -> bool:
    return isinstance(body, dict) and {"content"} <= body.keys() <= {"content", "role"}


def may_add(records: Sequence[bytes], call: Interaction) -> bool:
    """Whether serialized log records may do more than repeat their span, which may lack tools and later choices."""
    signs = (_CHOICE,) if call.tool_definitions else (_CHOICE, _TOOLS_KEY)
    return bool(call.missing) or call.partial or any(sign.encode() in raw for sign in signs for raw in records)


class Transcript(Struct):
    """What a span's events say."""

    system: ParsedMessages
    input: ParsedMessages
    output: ParsedMessages

    def copy(self) -> "Transcript":
        return Transcript(self.system.copy(), self.input.copy(), self.output.copy())

    def add(self, event: Event) -> None:
        if event.role:
            _add_message(self.input, event, event.role)
        elif event.name == _CHOICE:
            _add_message(self.output, event, "assistant")
        else:
            self._add_lists(event.attributes)

    def _add_lists(self, attributes: Attributes) -> None:
        for parsed, keys, role in (
            (self.system, _SYSTEM_KEYS, "system"),
            (self.input, _INPUT_KEYS, "user"),
            (self.output, _OUTPUT_KEYS, "assistant"),
        ):
            if key := next((key for key in keys if key in attributes), None):
                if role == "user" and not parsed.messages:
                    parsed.extend(read_input(recorded(attributes[key]), parsed.tenant))
                else:
                    parsed.read(recorded(attributes[key]), role)
        if _TOOLS_KEY in attributes:
            self.input.tools += read_tools(recorded(attributes[_TOOLS_KEY]), self.input.tenant)


def read_transcripts(span: Any, logs: Sequence[bytes], tenant: Tenant) -> Iterator[Transcript]:
    """Of a span's events and of its serialized log records, if it has any. It may clear the times of the events."""
    if events := span.events[:]:
        yield _read(events, _span_event, ("time_unix_nano",), tenant)
    if logs:
        yield _read(list(map(parse_log, logs)), log_event, _LOG_STAMPS, tenant)


def _read(records: list[Any], event_of: Callable[[Any], Event], stamps: Sequence[str], tenant: Tenant) -> Transcript:
    """The events that an earlier call began with come from the cache. They differ only in the fields `stamps`."""
    found = Transcript(ParsedMessages(tenant=tenant), ParsedMessages(tenant=tenant), ParsedMessages(tenant=tenant))
    sent = len(records)
    while sent >= _FEWEST_CACHED and not event_of(records[sent - 1]).role:
        sent -= 1
    if sent >= _FEWEST_CACHED:
        written = [_without(stamps, record) for record in records[:sent]]
        cache = HistoryCache((tenant, event_of), written, lambda items, end: items[end - 1])
        start, known = cache.resume(range(sent, _FEWEST_CACHED - 1, -1), found)
        found = known.copy()
        for record in records[start:sent]:
            found.add(event_of(record))
        if is_conversation(found.input):
            cache.keep(sent, found.copy(), 2 * sum(map(len, written)) + MESSAGE_OVERHEAD * sent)
        records = records[sent:]
    for record in records:
        found.add(event_of(record))
    return found


def _without(fields: Sequence[str], record: Any) -> Any:
    """The record, serialized."""
    for field in fields:
        record.ClearField(field)
    return record.SerializeToString()


def _add_message(side: ParsedMessages, event: Event, role: str) -> None:
    """The message is the body, or JSON in one attribute, or has an attribute for each field."""
    body = None if event.body is None else recorded(event.body)
    if not body and _CONTENT_KEY in event.attributes:
        body = recorded(event.attributes[_CONTENT_KEY])
    if not body:
        body = {key: _field(key, plain(value), side) for key, value in event.attributes.items() if key in _FIELDS}
    elif isinstance(body, bytes):
        value, cut = parse(body)
        side.partial |= cut
        body = value if _is_message(value, role) else as_str(body)
    if not isinstance(body, dict):
        body = {"content": body}
    # A choice holds its message, and Gemini's content is a message too. Any other object from a tool is its result.
    for key in ("message", "content"):
        if not isinstance(inner := body.get(key), dict):
            continue
        if role != "tool" and _is_message(inner, role):
            body = _unwrapped(body, key)
        elif {"parts"} <= inner.keys() <= {"parts", "role"}:
            body = body | {key: inner["parts"]}
    side.add({"content": None, **body, "role": body.get("role") or role}, role)


def _is_message(value: Any, role: str) -> bool:
    """An app's own record may resemble one, as `{"message": "ok", "status": 200}` or a tool's `{"role": "user"}` do."""
    if not isinstance(value, dict) or _MESSAGE_SIGNS.isdisjoint(value):
        return isinstance(value, dict) and value.keys() == {"id"}
    if isinstance(named := value.get("role"), str) and named:
        known = role_named(named)
        if role == "tool":
            return known == role or "parts" in value
        return known is not None or not value.keys().isdisjoint(("content", "parts", "tool_calls"))
    return value.keys() - {"message"} <= MESSAGE_KEYS or (role != "tool" and not isinstance(value.get("message"), str))


def _unwrapped(body: dict[str, Any], key: str) -> dict[str, Any]:
    """The message under `key` with the fields beside it. One that it has too is renamed, and so is scanned as extra."""
    message: dict[str, Any] = body[key].copy()
    for name, value in body.items():
        if name != key and name not in OF_BODIES and value and value != message.get(name):
            message[f"outer_{name}" if message.get(name) else name] = value
    return message


def _field(key: str, value: Any, side: ParsedMessages) -> Any:
    """Attributes cannot nest, so parts and tool calls come as JSON, or as a list of JSON strings."""
    if key == "tool_calls" and isinstance(value, list):
        return [parse(call)[0] if isinstance(call, str) else call for call in value]
    if isinstance(value, str) and value.startswith(("[{", '{"role"')):
        parsed, cut = parse(value)
        side.partial |= cut
        if cut or (key == "message" and isinstance(parsed, dict)) or all(map(is_part, parsed)):
            return parsed
    return value
