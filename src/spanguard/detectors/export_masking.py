"""Masks an OTLP request on its way to a destination.

A request is read as a set of pieces: attributes, log bodies and other strings. Most pieces repeat,
so each is scanned once. Only the spans, log records and metrics with a changed piece are written again.
"""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache, lru_cache, partial
from typing import Any, Literal

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto

from spanguard.config.masking import MaskSettings
from spanguard.detectors.attribute_masking import MaskText, mask_attribute, mask_body, mask_string
from spanguard.detectors.copies import Copies
from spanguard.detectors.masker import Masker
from spanguard.detectors.patterns import Pattern, to_utf8
from spanguard.detectors.rules import CUED, Hit
from spanguard.model.telemetry import Signal
from spanguard.otlp.schema import SHALLOW, Schema

_Kind = Literal["attribute", "body", "string"]
_Changes = dict[_Kind, dict[bytes, bytes]]

_KINDS: dict[str, _Kind] = {
    "attributes": "attribute",
    "filtered_attributes": "attribute",
    "metadata": "attribute",
    "body": "body",
}
_NOT_TEXT = frozenset({"trace_id", "span_id", "parent_span_id", "version", "schema_url"})

# An APM builds its service map from these, and a version can look like an address.
_NETWORK_KEY = Pattern(
    r"\A(?:(?:client|server|source|destination|network|net)\.(?:[\w.]+\.)?(?:address|addr|ip)|net\.(?:peer|host)\.name"
    r"|host\.(?:ip|name)|k8s\.(?:pod|node)\.ip|peer\.(?:ipv[46]|address|hostname|service)|http\.(?:client_ip|host|server_name"
    r"|user_agent)|user_agent\.original|(?:.*[._])?version)\z"
)
_SECRET_KEYS = {
    type: Pattern(rf"(?i)(?:\A|[._-])(?:{names})\z")
    for type, names in {
        "bearer_token": r"authorization|(?:access|auth|refresh|id|session|api|bearer|security|private|[cx]srf)[._-]?token",
        "api_key": r"(?:api|secret|private|secret[_-]access|subscription)[._-]?key|(?:client)?secret|x[_-]honeycomb[_-]team",
        "password": r"pass(?:word|wd|phrase)",
        "cookie": r"cookies?",
    }.items()
}

_LONGEST_REMEMBERED = 256  # bytes
_MOST_REMEMBERED = 10_000


def _leave_pieces_serialized(message: DescriptorProto) -> None:
    for field in message.field:
        if field.name in _KINDS:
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
_ITEMS = {"traces": _PIECES["Span"], "logs": _PIECES["LogRecord"], "metrics": _PIECES["Metric"]}


class RequestMasker:
    """Raises UsageError for an unknown entity. Use one for each thread."""

    def __init__(self, settings: MaskSettings) -> None:
        self._masker = Masker(settings)
        kept = [to_utf8(pattern) for pattern in settings.keep_attributes]
        self._is_kept = (lambda key: any(fnmatchcase(key, pattern) for pattern in kept)) if kept else None
        self._clean: dict[_Kind, set[bytes]] = {"attribute": set(), "body": set(), "string": set()}
        self._clean_texts: set[bytes] = set()

    def mask(self, signal: Signal, body: bytes) -> bytes:
        """`body` itself if there is nothing to mask. Raises DecodeError if it is not a request."""
        pieces: dict[_Kind, set[bytes]] = {kind: set() for kind in self._clean}
        for kind, found in _pieces_of(_MERGED.requests[signal].FromString(body)):
            pieces[kind].update(found)
        copies = Copies()
        changes = {kind: self._changes(kind, found, partial(self._mask_text, copies)) for kind, found in pieces.items()}
        if copies:
            self._mask_copies(copies, pieces, changes)
        return _rewritten(signal, body, changes) if any(changes.values()) else body

    def _piece_masker(self, kind: _Kind, mask: MaskText) -> Callable[[bytes], bytes]:
        if kind == "attribute":
            return lambda piece: mask_attribute(piece, mask, self._is_kept)
        return partial(mask_body if kind == "body" else mask_string, mask=mask)

    def _changes(self, kind: _Kind, pieces: set[bytes], mask: MaskText) -> dict[bytes, bytes]:
        clean, mask_piece, changes = self._clean[kind], self._piece_masker(kind, mask), {}
        for piece in pieces - clean:
            if (masked := mask_piece(piece)) is not piece:
                changes[piece] = masked
            elif len(piece) <= _LONGEST_REMEMBERED:
                _remember(clean, piece)
        return changes

    def _mask_text(self, copies: Copies, text: bytes, key: bytes) -> bytes:
        if not key and len(text) <= _LONGEST_REMEMBERED and text in self._clean_texts:
            return text
        role = _role_of(key) if len(key) <= _LONGEST_REMEMBERED else ""
        if role in self._masker.types and text and not text.startswith(b"[masked"):
            hits = [Hit(0, len(text), role, CUED)]
        elif role == "network" and not text.strip(b"0123456789."):
            return text
        else:
            hits = self._masker.find(text, key)
            if hits and role == "network":
                hits = [hit for hit in hits if hit.type != "IP_ADDRESS"]
        if not hits:
            if not key and len(text) <= _LONGEST_REMEMBERED:
                _remember(self._clean_texts, text)
            return text
        copies.note(text, hits)
        return self._masker.replace(text, hits)

    def _mask_copies(self, copies: Copies, pieces: dict[_Kind, set[bytes]], changes: _Changes) -> None:
        for kind, changed in changes.items():
            mask_piece = self._piece_masker(kind, lambda text, _: self._masker.replace(text, copies.find(text)))
            for piece in pieces[kind]:
                current = changed.get(piece, piece)
                if copies.occur_in(current) and (masked := mask_piece(current)) is not current:
                    changed[piece] = masked


def _remember(clean: set[bytes], piece: bytes) -> None:
    if len(clean) >= _MOST_REMEMBERED:
        clean.clear()
    clean.add(piece)


@lru_cache(maxsize=4096)
def _role_of(key: bytes) -> str:
    """`network`, the type of secret that the key names, or nothing."""
    if _NETWORK_KEY.occurs_in(key):
        return "network"
    return next((type for type, names in _SECRET_KEYS.items() if names.occurs_in(key)), "")


@cache
def _fields(descriptor: Any) -> list[tuple[str, _Kind | None]]:
    """The fields that hold pieces, with their kind, and those that hold messages, with None."""
    return [
        (field.name, None if field.message_type else _KINDS.get(field.name, "string"))
        for field in descriptor.fields
        if field.message_type or (field.type == field.TYPE_BYTES and field.name not in _NOT_TEXT)
    ]


def _pieces_of(merged: Any) -> Iterator[tuple[_Kind, Any]]:
    for name, kind in _fields(merged.DESCRIPTOR):
        if kind:
            yield kind, getattr(merged, name)
        elif merged.HasField(name):
            yield from _pieces_of(getattr(merged, name))


def _rewritten(signal: Signal, body: bytes, changes: _Changes) -> bytes:
    changed_pieces = [piece for changed in changes.values() for piece in changed]

    def rewrite(message_class: Any, serialized: bytes) -> bytes:
        # Searching for a few pieces is cheaper than parsing.
        if len(changed_pieces) <= 8 and not any(map(serialized.__contains__, changed_pieces)):
            return serialized
        message = message_class.FromString(serialized)
        return bytes(message.SerializeToString()) if _apply(message, changes) else serialized

    request = SHALLOW.requests[signal].FromString(body)
    for resource in request.resources:
        resource.resource = rewrite(_Resource, resource.resource)
        for scope in resource.scopes:
            scope.scope = rewrite(_Scope, scope.scope)
            scope.items[:] = [rewrite(_ITEMS[signal], item) for item in scope.items]
    return bytes(request.SerializeToString())


def _apply(message: Any, changes: _Changes) -> bool:
    """Puts the changed pieces in, and tells whether there were any."""
    changed = False
    for name, kind in _fields(message.DESCRIPTOR):
        value = getattr(message, name)
        if kind is None:
            children = ([value] if message.HasField(name) else []) if hasattr(value, "DESCRIPTOR") else value
            changed |= sum(_apply(child, changes) for child in children) > 0
        elif isinstance(value, bytes):
            if value in changes[kind]:
                setattr(message, name, changes[kind][value])
                changed = True
        elif not changes[kind].keys().isdisjoint(value):
            value[:] = [changes[kind].get(piece, piece) for piece in value]
            changed = True
    return changed
