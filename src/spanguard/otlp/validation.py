"""Checks a request in memory proportional to its size."""

from collections.abc import Iterator

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto
from google.protobuf.message import DecodeError

from spanguard.model.telemetry import Signal
from spanguard.otlp import wire
from spanguard.otlp.errors import RefusalError
from spanguard.otlp.schema import SHALLOW, Schema

# An empty span takes 2 bytes on the wire and 40 once parsed, so a larger request is counted by hand.
_PARSE_TO_COUNT_BELOW = 1 << 20
_ITEM_PATH = (1, 2, 2)  # field numbers from a request down to its items, the same for every signal


def _merge_lists(message: DescriptorProto) -> None:
    """A parser merges repeats of a singular field into one message: each is checked and none is kept."""
    del message.oneof_decl[:]
    for field in message.field:
        field.ClearField("oneof_index")
        field.ClearField("proto3_optional")
        if field.type in (FieldDescriptorProto.TYPE_MESSAGE, FieldDescriptorProto.TYPE_BYTES):
            field.label = FieldDescriptorProto.LABEL_OPTIONAL


_STRUCTURE = Schema(_merge_lists)


def count_items(signal: Signal, body: bytes) -> int:
    """The spans, log records or metrics in a request that is known to be well formed."""
    request = SHALLOW.requests[signal].FromString(body)
    return sum([len(scope.items) for resource in request.resources for scope in resource.scopes])


def checked_count(signal: Signal, body: bytes, max_items: int) -> int:
    """The number of items in a request, or a RefusalError."""
    try:
        _STRUCTURE.requests[signal].FromString(body)
        count = count_items(signal, body) if len(body) < _PARSE_TO_COUNT_BELOW else _count_by_hand(body, max_items)
    except (DecodeError, ValueError, IndexError):
        raise RefusalError(
            "malformed", f"not an OTLP {signal} request in protobuf, or its values are nested more than 30 deep"
        ) from None
    if count > max_items:
        raise RefusalError("too_large", f"more than {max_items} items in one request (receivers.max_items)")
    return count


def _count_by_hand(body: bytes, max_items: int) -> int:
    count = 0
    for visited, is_item in enumerate(_walk(memoryview(body), _ITEM_PATH)):
        count += is_item
        # An item with a resource and a scope of its own takes seven fields.
        if count > max_items or visited > 8 * max_items:
            return max_items + 1
    return count


def _walk(message: memoryview, path: tuple[int, ...]) -> Iterator[bool]:
    for number, payload in wire.fields(message):
        on_path = number == path[0] and payload is not None
        yield on_path and len(path) == 1
        if on_path and payload and len(path) > 1:
            yield from _walk(payload, path[1:])
