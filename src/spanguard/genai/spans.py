"""Serialized spans, resources and attribute values, decoded no further than they are used."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from google.protobuf import descriptor_pb2
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from msgspec import Struct

from spanguard.otlp.schema import LENIENT, Schema

# Keys to AnyValue messages. Reading an absent key of a protobuf map creates it: test for it, or use `get`.
Attributes = Mapping[str, Any]
Result = TypeVar("Result")

_Field = descriptor_pb2.FieldDescriptorProto


def _declare_attributes_as_map(message: descriptor_pb2.DescriptorProto) -> None:
    """A list of key-value pairs is a map on the wire, and a map is built without a Python loop."""
    if message.name != "Span":
        return
    entry = message.nested_type.add(name="AttributesEntry", options=descriptor_pb2.MessageOptions(map_entry=True))
    entry.field.add(name="key", number=1, type=_Field.TYPE_STRING)
    entry.field.add(name="value", number=2, type_name=".opentelemetry.proto.common.v1.AnyValue")
    for field in message.field:
        if field.name == "attributes":
            field.type_name = ".opentelemetry.proto.trace.v1.Span.AttributesEntry"


parse_mapped = Schema(_declare_attributes_as_map)["Span"].FromString
parse_log = LENIENT["LogRecord"].FromString
_parse_listed = LENIENT["Span"].FromString
_parse_resource = LENIENT["Resource"].FromString
_parse_scope = LENIENT["InstrumentationScope"].FromString
_LARGEST_CACHED_ORIGIN = 4096
_MOST_CACHED_KEY_SETS = 256
_MOST_CACHED_KEYS = 128
_LONGEST_CACHED_KEYS = 8192


def parse_span(raw: bytes) -> tuple[Any, Attributes]:
    """A Span message and its attributes. Raises DecodeError."""
    try:
        span = parse_mapped(raw)
        if not UnknownFieldSet(span):
            return span, span.attributes
    except DecodeError:
        pass
    # A map refuses a key that is not UTF-8, and sets aside a pair with a field that it does not know.
    span = _parse_listed(raw)
    return span, by_key(span.attributes)


def by_key(pairs: Iterable[Any]) -> Attributes:
    return {pair.key.decode("utf-8", "replace"): pair.value for pair in pairs}


def with_events(span: Any, attributes: Attributes) -> Attributes:
    """A span's attributes, and those of its events under `EVENT/KEY`."""
    flat = dict(attributes)
    for event in span.events:
        name = event.name.decode("utf-8", "replace")
        flat.update({f"{name}/{key}": value for key, value in by_key(event.attributes).items()})
    return flat


def per_key_set(work: Callable[[frozenset[str]], Result]) -> Callable[[Attributes], Result]:
    """Caches work that depends only on which attributes a span has. A library writes the same few sets of keys."""
    known: dict[frozenset[str], Result] = {}

    def cached(attributes: Attributes) -> Result:
        keys = frozenset(attributes)
        if (result := known.get(keys)) is None:
            result = work(keys)
            if len(known) >= _MOST_CACHED_KEY_SETS:
                known.clear()
            # A cache of huge sets would be huge.
            if len(keys) <= _MOST_CACHED_KEYS and len("".join(keys)) <= _LONGEST_CACHED_KEYS:
                known[keys] = result
        return result

    return cached


def plain(value: Any) -> Any:
    """An AnyValue as a Python value."""
    if text := value.string_value:
        return text.decode("utf-8", "replace")
    match value.WhichOneof("value"):
        case "string_value":
            return ""
        case "array_value":
            return [plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return {pair.key.decode("utf-8", "replace"): plain(pair.value) for pair in value.kvlist_value.values}
        case "int_value" | "double_value" | "bool_value" as field:
            return getattr(value, field)
    return None


def recorded(value: Any) -> Any:
    """An AnyValue that holds content: its undecoded text, which some libraries send as bytes, or its structure."""
    return value.string_value or value.bytes_value or plain(value)


def text_at(attributes: Attributes, *keys: str) -> str:
    """The first of these attributes that is a string and not empty."""
    for key in keys:
        if key in attributes and (text := attributes[key].string_value):
            return str(text, "utf-8", "replace")
    return ""


class Origin(Struct, gc=False):
    """The resource and scope that a run of spans shares."""

    resource: bytes
    schema_url: bytes
    scope: bytes
    attributes: Mapping[str, Any]
    service: str
    service_version: str
    library: str


def read_origin(resource: bytes, schema_url: bytes, scope: bytes) -> Origin:
    small = len(resource) + len(schema_url) + len(scope) <= _LARGEST_CACHED_ORIGIN
    return (_read_origin if small else _read_origin.__wrapped__)(resource, schema_url, scope)


@lru_cache(maxsize=256)  # an app sends the same resource with every request
def _read_origin(resource: bytes, schema_url: bytes, scope: bytes) -> Origin:
    attributes = {key: plain(value) for key, value in by_key(_parse_resource(resource).attributes).items()}
    service, version = (str(attributes.get(key) or "") for key in ("service.name", "service.version"))
    library = _parse_scope(scope).name.decode("utf-8", "replace")
    return Origin(resource, schema_url, scope, attributes, service, version, library)


NO_ORIGIN = read_origin(b"", b"", b"")


class LazyAttributes(Mapping[str, Any]):
    """A span's attributes over its resource's. It keeps only bytes until a value is asked for."""

    __slots__ = ("_parsed", "_raw", "_resource")

    def __init__(self, raw: bytes, resource: Mapping[str, Any]) -> None:
        self._raw = raw
        self._resource = resource
        self._parsed: Attributes | None = None

    def _own(self) -> Attributes:
        if self._parsed is None:
            self._parsed = parse_span(self._raw)[1]
        return self._parsed

    def __getitem__(self, key: str) -> Any:
        own = self._own()
        return plain(own[key]) if key in own else self._resource[key]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._resource, *self._own()}))

    def __len__(self) -> int:
        return len({*self._resource, *self._own()})
