"""All dialects, and which of their places apply to a given span."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from importlib import import_module
from typing import Any

from msgspec import Struct

from spanguard.genai.dialects.dialect import Count, Dialect, Fact, Place, SpanKind
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.genai.spans import Attributes, Origin, parse_span, per_key_set, with_events

# A span can be in several dialects at once. Where two give the same thing, the earlier one wins.
_MODULES = (
    *("vercel", "langsmith", "semconv", "openinference", "openllmetry", "langfuse", "litellm", "logfire_agents"),
    *("pydantic_ai", "logfire", "mlflow", "google_adk", "genkit", "haystack", "braintrust", "laminar", "agentops"),
    *("mastra", "spring_ai", "livekit", "gemini_cli", "claude_code", "codex", "copilot", "ag2", "llama_index"),
)
DIALECTS: tuple[Dialect, ...] = tuple(import_module(f"spanguard.genai.dialects.{name}").DIALECT for name in _MODULES)

SPEECH_SPANS = frozenset(name for dialect in DIALECTS for name in dialect.speech_spans)

Places = tuple[tuple[Place, Dialect], ...]


class SpanLayout(Struct, frozen=True):
    """The places of all dialects, less the attributes that a span does not have."""

    kinds: tuple[tuple[str, Callable[[str], SpanKind | None], Dialect], ...]
    labels: tuple[tuple[Fact, str], ...]
    counts: tuple[tuple[Count, str], ...]
    system: Places
    input: Places
    output: Places
    tools: Places
    tool_name: tuple[str, ...]
    tool_id: tuple[str, ...]
    tool_description: tuple[str, ...]
    tool_input: Places
    tool_output: Places
    query: Places
    documents: Places
    own_documents: Places  # those that a model call can carry too
    request_bodies: tuple[str, ...]
    response_bodies: tuple[str, ...]


class ParsedSpan(Struct, gc=False):
    """A span while it is being read."""

    raw: bytes
    origin: Origin
    message: Any
    attributes: Attributes
    layout: SpanLayout
    # The input by the prefix of its keys, if `attributes` has only the last of those numbered messages.
    numbered: dict[str, ParsedMessages] | None = None


def parse_whole(raw: bytes, origin: Origin) -> ParsedSpan:
    """Raises DecodeError."""
    message, attributes = parse_span(raw)
    layout = layout_of(attributes)
    if not layout.kinds and any(event.name in _KNOWN_EVENTS for event in message.events):
        layout = layout_of(attributes := with_events(message, attributes))
    return ParsedSpan(raw, origin, message, attributes, layout)


def without_content(raw: bytes) -> bytes:
    """A serialized model call without its events, and without the attributes that hold its messages and tools."""
    span, attributes = parse_span(raw)
    span.ClearField("events")
    if not isinstance(attributes, dict):  # the rare span whose attributes are no map keeps them all
        for key in _CONTENT_KEYS.intersection(attributes):
            del span.attributes[key]
    return bytes(span.SerializeToString())


def _keys_of(place: Place) -> tuple[str, ...]:
    return (place,) if isinstance(place, str) else place.keys or (place.prefix,)


def _declared_keys(dialect: Dialect) -> Iterator[str]:
    yield from dialect.kinds
    for keys in (*dialect.facts.values(), *dialect.counts.values()):
        yield from keys
    for field in dialect.__struct_fields__:
        if field != "markers" and isinstance(places := getattr(dialect, field), tuple):
            for place in places:
                yield from _keys_of(place)


_KNOWN_KEYS = frozenset(key for dialect in DIALECTS for key in _declared_keys(dialect))
_CONTENT_KEYS = frozenset(
    key
    for each in DIALECTS
    for place in each.system + each.input + each.output + each.tools + each.any_input + each.any_output
    for key in _keys_of(place)
)
_KNOWN_EVENTS = frozenset(key.partition("/")[0].encode() for key in _KNOWN_KEYS if "/" in key)
_PREFIXES = tuple(key for key in _KNOWN_KEYS if key.endswith("."))


@per_key_set
def layout_of(keys: frozenset[str]) -> SpanLayout:
    indexed = [key for key in keys if key.startswith(_PREFIXES)]
    prefixes = {prefix for prefix in _PREFIXES if any(key.startswith(prefix) for key in indexed)}
    return _layout(keys & _KNOWN_KEYS | prefixes)


@lru_cache(maxsize=1024)
def _layout(present: frozenset[str]) -> SpanLayout:
    def places(*fields: str) -> Places:
        declared = ((place, dialect) for field in fields for dialect in DIALECTS for place in getattr(dialect, field))
        return tuple((place, dialect) for place, dialect in declared if not present.isdisjoint(_keys_of(place)))

    def keys(field: str) -> tuple[str, ...]:
        return tuple(key for dialect in DIALECTS for key in getattr(dialect, field) if key in present)

    facts = [(fact, key) for d in DIALECTS for fact, listed in d.facts.items() for key in listed if key in present]
    counts = [(name, key) for d in DIALECTS for name, listed in d.counts.items() for key in listed if key in present]
    return SpanLayout(
        kinds=tuple((key, kind, d) for d in DIALECTS for key, kind in d.kinds.items() if key in present),
        labels=tuple(reversed(facts)),  # they are assigned in this order, so the best comes last
        counts=tuple(reversed(counts)),
        system=places("system"),
        input=places("input", "any_input"),
        output=places("output", "any_output"),
        tools=places("tools"),
        tool_name=keys("tool_name"),
        tool_id=keys("tool_id"),
        tool_description=keys("tool_description"),
        tool_input=places("tool_input", "any_input", "input"),
        tool_output=places("tool_output", "any_output", "output"),
        query=places("query", "any_input", "input"),
        documents=places("documents", "any_output", "output"),
        own_documents=places("documents"),
        request_bodies=keys("request_bodies"),
        response_bodies=keys("response_bodies"),
    )
