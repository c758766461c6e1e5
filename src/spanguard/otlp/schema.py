"""Variants of the OTLP schema that are cheaper or more forgiving than the published one.

Strings are bytes by default: one invalid UTF-8 string would otherwise fail its whole batch.
Parse into a new message each time, and keep only bytes from it: a kept sub-message holds the
memory of its whole request.
"""

import functools
from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FileDescriptor
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spanguard.model.telemetry import Signal

PUBLISHED: dict[Signal, Any] = {
    "traces": ExportTraceServiceRequest,
    "logs": ExportLogsServiceRequest,
    "metrics": ExportMetricsServiceRequest,
}
GRPC_SERVICES: dict[Signal, str] = {
    signal: next(iter(request.DESCRIPTOR.file.services_by_name.values())).full_name
    for signal, request in PUBLISHED.items()
}
STATUS_ERROR = 2  # a span's status code

_Field = descriptor_pb2.FieldDescriptorProto


class Schema:
    """Message classes by short name, such as `Span`. `edit` may change each message's definition."""

    def __init__(
        self, edit: Callable[[descriptor_pb2.DescriptorProto], None] = lambda _: None, *, strings_as_bytes: bool = True
    ) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        self._full_names: dict[str, str] = {}
        self._files: set[str] = set()
        self._edit = edit
        self._strings_as_bytes = strings_as_bytes
        for request in PUBLISHED.values():
            self._add(request.DESCRIPTOR.file)
        self.requests: dict[Signal, Any] = {signal: self[cls.DESCRIPTOR.name] for signal, cls in PUBLISHED.items()}

    def __getitem__(self, name: str) -> Any:
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(self._full_names[name]))

    def _add(self, published: FileDescriptor) -> None:
        if published.name in self._files:
            return
        self._files.add(published.name)
        for dependency in published.dependencies:
            self._add(dependency)
        file = descriptor_pb2.FileDescriptorProto.FromString(published.serialized_pb)
        for message in file.message_type:
            self._full_names[message.name] = f"{file.package}.{message.name}"
            for definition in (message, *message.nested_type):
                for field in definition.field:
                    if self._strings_as_bytes and field.type == _Field.TYPE_STRING:
                        field.type = _Field.TYPE_BYTES
                self._edit(definition)
        self._pool.Add(file)


def _leave_items_serialized(message: descriptor_pb2.DescriptorProto) -> None:
    for field in message.field:
        if field.name in ("resource", "scope", "spans", "log_records", "metrics"):
            field.type = _Field.TYPE_BYTES
            field.ClearField("type_name")
        # One walk then serves all three signals.
        if field.name in ("resource_spans", "resource_logs", "resource_metrics"):
            field.name = "resources"
        elif field.name in ("scope_spans", "scope_logs", "scope_metrics"):
            field.name = "scopes"
        elif field.name in ("spans", "log_records", "metrics"):
            field.name = "items"
        field.ClearField("json_name")


# Checks all structure.
LENIENT = Schema()
# request.resources[].{resource, schema_url, scopes[].{scope, schema_url, items[]}}, with resources,
# scopes and items left as bytes. It does not check them.
SHALLOW = Schema(_leave_items_serialized)


def _leave_out_contents(message: descriptor_pb2.DescriptorProto) -> None:
    for field in [field for field in message.field if field.name in ("attributes", "events", "links", "body")]:
        message.field.remove(field)


@functools.cache
def item_headers() -> Schema:
    """Spans and log records with their ids and times, and their contents left unparsed."""
    return Schema(_leave_out_contents)
