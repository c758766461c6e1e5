"""Splits and mends export requests. To join them, concatenate their bytes."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from spanguard.model.telemetry import Signal
from spanguard.otlp.schema import LENIENT, PUBLISHED, SHALLOW, item_headers

_FRAMING = 6  # a field's tag and length, at most


def split(
    signal: Signal, body: bytes, max_bytes: int = sys.maxsize, *, max_items: int = sys.maxsize
) -> Iterator[tuple[bytes, int]]:
    """Requests within the limits, each with its item count. An item that is too large goes alone."""
    new_request = SHALLOW.requests[signal]
    part, size, count = new_request(), 0, 0
    for resource in new_request.FromString(body).resources:
        part_resource = None
        resource_size = len(resource.resource) + len(resource.schema_url) + 3 * _FRAMING
        for scope in resource.scopes:
            part_scope = None
            scope_size = len(scope.scope) + len(scope.schema_url) + 3 * _FRAMING
            # Under a resource or scope that is too large by itself, splitting would only repeat it.
            hopeless = max_bytes < resource_size + scope_size
            for item in scope.items:
                envelopes = (resource_size if part_resource is None else 0) + (scope_size if part_scope is None else 0)
                overflows = size + envelopes + len(item) + _FRAMING > max_bytes and not (hopeless and envelopes == 0)
                if count == max_items or (count and overflows):
                    yield part.SerializeToString(), count
                    part, size, count, part_resource, part_scope = new_request(), 0, 0, None, None
                if part_resource is None:
                    part_resource = part.resources.add(resource=resource.resource, schema_url=resource.schema_url)
                    size += resource_size
                if part_scope is None:
                    part_scope = part_resource.scopes.add(scope=scope.scope, schema_url=scope.schema_url)
                    size += scope_size
                part_scope.items.append(item)
                size += len(item) + _FRAMING
                count += 1
    if count:
        yield part.SerializeToString(), count


def by_trace(signal: Signal, body: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each trace id in a request of spans or logs, with a request that holds only that trace."""
    parse = item_headers()["Span" if signal == "traces" else "LogRecord"].FromString
    requests: dict[bytes, Any] = defaultdict(SHALLOW.requests[signal])
    for resource in SHALLOW.requests[signal].FromString(body).resources:
        for scope in resource.scopes:
            items: dict[bytes, list[bytes]] = defaultdict(list)
            for item in scope.items:
                items[parse(item).trace_id].append(item)
            for trace_id, of_trace in items.items():
                part = requests[trace_id].resources.add(resource=resource.resource, schema_url=resource.schema_url)
                part.scopes.add(scope=scope.scope, schema_url=scope.schema_url, items=of_trace)
    return ((trace_id, request.SerializeToString()) for trace_id, request in requests.items())


def with_valid_text(signal: Signal, body: bytes) -> bytes:
    """The request with U+FFFD in place of invalid UTF-8. A valid one comes back unchanged."""
    try:
        PUBLISHED[signal].FromString(body)
    except DecodeError:
        request = LENIENT.requests[signal].FromString(body)
        _mend(request, PUBLISHED[signal].DESCRIPTOR)
        return bytes(request.SerializeToString())
    return body


def _mend(message: Any, published: Descriptor) -> None:
    for field, value in message.ListFields():
        original = published.fields_by_number[field.number]
        if original.message_type is not None:
            for child in value if field.is_repeated else [value]:
                _mend(child, original.message_type)
        elif original.type == original.TYPE_STRING and field.is_repeated:
            value[:] = [text.decode(errors="replace").encode() for text in value]
        elif original.type == original.TYPE_STRING:
            setattr(message, field.name, value.decode(errors="replace").encode())
