"""An OTLP request as a set of pieces: serialized attributes, serialized log bodies and other strings."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, Literal, get_args

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto

from spanguard.model.telemetry import Signal
from spanguard.otlp.schema import SHALLOW, Schema
from spanguard.otlp.wire import varint

Kind = Literal["attribute", "body", "version", "status", "string"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Pieces = dict[Kind, set[bytes]]
Changes = dict[Kind, dict[bytes, bytes]]
Place = tuple[int, int]  # of a scope among all of a request's, and of an item in it

_KINDS: dict[str, Kind] = {
    "attributes": "attribute",
    "filtered_attributes": "attribute",
    "metadata": "attribute",
    "body": "body",
    "version": "version",
    "message": "status",
}
_LARGE = 1 << 20
_NOT_TEXT = frozenset({"trace_id", "span_id", "parent_span_id"})


def _leave_pieces_serialized(message: DescriptorProto) -> None:
    for field in message.field:
        if field.name in _KINDS and field.type == FieldDescriptorProto.TYPE_MESSAGE:
            field.type = FieldDescriptorProto.TYPE_BYTES
            field.ClearField("type_name")


def _merge_everything(message: DescriptorProto) -> None:
    """Protobuf merges a message field that occurs twice, so the parser itself gathers each field's pieces."""
    _leave_pieces_serialized(message)
    del message.oneof_decl[:]
    for field in message.field:
        field.ClearField("oneof_index")
        field.ClearField("proto3_optional")
        if field.type == FieldDescriptorProto.TYPE_MESSAGE:
            field.label = FieldDescriptorProto.LABEL_OPTIONAL
        elif field.type == FieldDescriptorProto.TYPE_BYTES and field.name not in _NOT_TEXT:
            field.label = FieldDescriptorProto.LABEL_REPEATED


_PIECES = Schema(_leave_pieces_serialized)
_MERGED = Schema(_merge_everything)
_Resource, _Scope = _PIECES["Resource"], _PIECES["InstrumentationScope"]
AnyValue = _PIECES["AnyValue"]
ITEMS = {"traces": _PIECES["Span"], "logs": _PIECES["LogRecord"], "metrics": _PIECES["Metric"]}


@cache
def _fields(descriptor: Any) -> list[tuple[str, Kind | None, bool]]:
    """The fields that hold pieces, with their kind, and those that hold messages, with None. True marks a list."""
    return [
        (field.name, None if field.message_type else _KINDS.get(field.name, "string"), field.is_repeated)
        for field in descriptor.fields
        if field.message_type or (field.type == field.TYPE_BYTES and field.name not in _NOT_TEXT)
    ]


def pieces_of(signal: Signal, body: bytes) -> Pieces:
    pieces: Pieces = {kind: set() for kind in KINDS}
    messages = [_MERGED.requests[signal].FromString(body)]
    for message in messages:
        for name, kind, _ in _fields(message.DESCRIPTOR):
            if kind:
                pieces[kind].update(getattr(message, name)[:])
            elif message.HasField(name):
                messages.append(getattr(message, name))
    return pieces


def apply_changes(signal: Signal, request: Any, lists: list[list[bytes]], changes: Changes) -> None:
    """Replaces these pieces in a request that is taken apart. An item that has none keeps its bytes."""
    beginnings = [piece[:48] for pieces in changes.values() for piece in pieces]

    def changed(kind: Kind, piece: bytes) -> bytes:
        return changes[kind].get(piece, piece)

    def rewrite(message_class: Any, serialized: bytes) -> bytes:
        # Searching a small item for a few pieces is cheaper than parsing it.
        if len(beginnings) * len(serialized) <= 6000 and not any(map(serialized.__contains__, beginnings)):
            return serialized
        return map_pieces(message_class.FromString(serialized), changed) or serialized

    for resource in request.resources:
        for group in (resource, *resource.scopes):
            group.schema_url = changed("string", group.schema_url)
        resource.resource = rewrite(_Resource, resource.resource)
        for scope in resource.scopes:
            scope.scope = rewrite(_Scope, scope.scope)
    for items in lists:
        for index, item in enumerate(items):
            items[index] = rewrite(ITEMS[signal], item)


def taken_apart(signal: Signal, body: bytes) -> tuple[Any, list[list[bytes]]]:
    """A shallow request without items, and each of its scopes' items."""
    request = SHALLOW.requests[signal].FromString(body)
    lists = [scope.items[:] for resource in request.resources for scope in resource.scopes]
    if len(body) > _LARGE:  # a parsed message never frees the memory of its fields
        request = SHALLOW.requests[signal].FromString(with_items(request, [() for _ in lists]))
    return request, lists


def map_pieces(message: Any, change: Callable[[Kind, bytes], bytes]) -> bytes | None:
    """The message serialized with each piece as `change` makes it, which uses the message up. None if none differs."""
    return b"".join(_changed_parts(message, change)) or None


def _changed_parts(message: Any, change: Callable[[Kind, bytes], bytes]) -> list[bytes]:
    """Changed fields follow the others. Putting a long piece back into the message would copy it four times."""
    parts: list[bytes] = []
    for name, kind, is_repeated in _fields(message.DESCRIPTOR):
        if not (kind or is_repeated or message.HasField(name)) or not (value := getattr(message, name)):
            continue
        given = value[:] if is_repeated else [value]
        if kind:
            if (pieces := [change(kind, piece) for piece in given]) != given:
                parts += _taken_field(message, name, zip(pieces))
        elif any(children := [_changed_parts(child, change) for child in given]):
            values = (new or [child.SerializeToString()] for child, new in zip(given, children, strict=True))
            parts += _taken_field(message, name, values)
    return parts and [message.SerializeToString(), *parts]


def with_items(request: Any, lists: Sequence[Sequence[bytes]]) -> bytes:
    """A shallow request, serialized with these items in place of its scopes' own."""
    pending = iter(lists)

    def scope_parts(scope: Any) -> list[bytes]:
        scope.ClearField("items")
        items = (part for item in next(pending) for part in (b"\x12" + varint(len(item)), item))
        return [scope.SerializeToString(), *items]

    return b"".join(_parts(request, "resources", lambda resource: _parts(resource, "scopes", scope_parts)))


def _parts(message: Any, field: str, parts_of_child: Callable[[Any], list[bytes]]) -> list[bytes]:
    """The serialized message in parts, so that a large request is copied once and not at every level."""
    parts = _taken_field(message, field, map(parts_of_child, getattr(message, field)))
    return [message.SerializeToString(), *parts]


def _taken_field(message: Any, field: str, values: Iterable[Sequence[bytes]]) -> list[bytes]:
    """Clears a field, and returns it serialized with these values, each of which is in parts."""
    tag = varint(message.DESCRIPTOR.fields_by_name[field].number << 3 | 2)
    parts: list[bytes] = []
    for value in values:
        parts += (tag + varint(sum(map(len, value))), *value)
    message.ClearField(field)
    return parts
