"""OTLP/JSON. It differs from protobuf's own JSON: ids are hex and enums are numbers."""

import base64
import functools
import json
import re
from collections.abc import Iterator
from typing import Any, TypedDict

import msgspec
from google.protobuf import descriptor_pb2, json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import EncodeError
from stringzilla import contains

from spanguard.model.telemetry import Signal
from spanguard.otlp.batches import with_valid_text
from spanguard.otlp.errors import RefusalError
from spanguard.otlp.schema import PUBLISHED, Schema
from spanguard.otlp.wire import delimited

# A parsed object takes about 100 times the two bytes of `{}`. A full 64 MiB request has about 1.6 million.
MAX_OBJECTS = 3_000_000

_ID_KEYS = ("traceId", "spanId", "parentSpanId")
_SNAKE_CASE_REQUEST = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"resource_')
_PIECE_BYTES = 1 << 20
# A lone surrogate, or a key with a bare NaN or Infinity or a list of numbers that may have one.
# The first two branches step over what only looks like these.
_NOT_STRICT_JSON = re.compile(
    rb'\\[\\"]|\\ud[89ab]..\\ud[c-f]..|(?P<lone>\\ud[89a-f]..)'
    rb'|(?P<numbers>"(?<=\w")\s*:\s*(?:NaN|-?Infinity|\[(?:[-+.,e\d\s]|NaN|Infinity)++\]))',
    re.IGNORECASE,
)


class _Id(bytes):
    pass


class _Blob(bytes):
    pass


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _name_fields_as_in_json(message: descriptor_pb2.DescriptorProto) -> None:
    for field in message.field:
        field.name = _camel_case(field.name)


def _decode_bytes(kind: type, text: Any) -> bytes:
    if not isinstance(text, str):
        raise TypeError("Expected a string")
    try:
        # Senders that use protobuf's JSON printer write ids in base64, which for 8 or 16 bytes is padded.
        if kind is _Id and not text.endswith("="):
            return _Id(bytes.fromhex(text))
        return _Blob(base64.urlsafe_b64decode(text + "==")) if kind is _Blob else _Id(base64.b64decode(text))
    except ValueError:
        raise ValueError("Expected a hex id" if kind is _Id else "Expected base64") from None


def _json_type(field: FieldDescriptor, known: dict[str, Any]) -> Any:
    if field.message_type is not None:
        return _typed_dict(field.message_type, known)
    if field.type == field.TYPE_BYTES:
        return _Id if field.json_name in _ID_KEYS else _Blob
    scalars = {
        field.TYPE_STRING: str,
        field.TYPE_BOOL: bool,
        field.TYPE_DOUBLE: float,
        field.TYPE_ENUM: int | str,
    }
    return scalars.get(field.type, int)


def _typed_dict(message: Descriptor, known: dict[str, Any]) -> Any:
    if message.full_name not in known:
        known[message.full_name] = shape = TypedDict("shape", {}, total=False)  # type: ignore[operator]
        for field in message.fields:
            kind = _json_type(field, known)
            if field.is_repeated:
                kind = list[kind]  # type: ignore[valid-type]
            shape.__annotations__[field.json_name] = kind | None
        shape.__optional_keys__ = frozenset(shape.__annotations__)
    return known[message.full_name]


@functools.cache
def _json_schema() -> Schema:
    return Schema(_name_fields_as_in_json, strings_as_bytes=False)


@functools.cache
def _decoder(message: Descriptor) -> msgspec.json.Decoder[Any]:
    """Checks types, drops unknown keys and converts quoted numbers, giving dicts that protobuf takes as they are."""
    return msgspec.json.Decoder(_typed_dict(message, {}), strict=False, dec_hook=_decode_bytes)


def _current_name(key: str) -> str:
    """Before OTLP 0.15, a scope was called an instrumentation library."""
    return _camel_case(key).replace("instrumentationLibrary", "scope")


def _whole(message: Descriptor, data: bytes, has_other_keys: bool) -> bytes:
    if has_other_keys:
        renamed = json.loads(data, object_pairs_hook=lambda pairs: {_current_name(key): each for key, each in pairs})
        data = json.dumps(renamed).encode()
    return bytes(_json_schema()[message.name](**_decoder(message).decode(data)).SerializeToString())


def _in_pieces(message: Descriptor, data: bytes | msgspec.Raw, has_other_keys: bool) -> Iterator[bytes]:
    """Protobuf fields that make up the message once joined. Parsed whole, JSON takes ten times its size."""
    if len(data) <= _PIECE_BYTES:
        yield _whole(message, bytes(data), has_other_keys)
        return
    for key, value in msgspec.json.decode(data, type=dict[str, msgspec.Raw]).items():
        field = message.fields_by_camelcase_name.get(_current_name(key))
        if field is None:
            continue
        inner, start = field.message_type, b'{"%s":' % field.json_name.encode()
        if len(value) <= _PIECE_BYTES or inner is None or inner.containing_type:
            yield _whole(message, b"".join((start, value, b"}")), has_other_keys)
            continue
        for run in _runs(msgspec.json.decode(value, type=list[msgspec.Raw])) if field.is_repeated else [[value]]:
            if len(run[0]) > _PIECE_BYTES:
                yield delimited(field.number, b"".join(_in_pieces(inner, run[0], has_other_keys)))
            else:
                yield _whole(message, b"".join((start, b"[", b",".join(run), b"]}")), has_other_keys)


def _runs(elements: list[msgspec.Raw]) -> Iterator[list[Any]]:
    """Consecutive elements that fit one piece together, or a larger one alone."""
    run: list[msgspec.Raw] = []
    size = 0
    for element in elements:
        if run and size + len(element) > _PIECE_BYTES:
            yield run
            run, size = [], 0
        run.append(element)
        size += len(element)
    if run:
        yield run


def _convert(request: Descriptor, data: bytes) -> bytes:
    has_other_keys = bool(_SNAKE_CASE_REQUEST.match(data)) or contains(data, b'"instrumentationLibrary')
    try:
        return b"".join(_in_pieces(request, data, has_other_keys))
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):  # one broken string must not cost the whole batch
        data = _NOT_STRICT_JSON.sub(_as_strict_json, data).decode("utf-8-sig", "replace").encode()
    return b"".join(_in_pieces(request, data, has_other_keys))


def _as_strict_json(found: re.Match[bytes]) -> bytes:
    if found["numbers"]:
        return re.sub(rb"NaN|-?Infinity", rb'"\g<0>"', found[0])
    return rb"\ufffd" if found["lone"] else found[0]


def request_from_json(signal: Signal, data: bytes) -> bytes:
    """An OTLP/JSON export request as protobuf, or a RefusalError."""
    if len(data) > MAX_OBJECTS and data.count(b"{") + data.count(b"[") > MAX_OBJECTS:
        raise RefusalError("too_large", f"more than {MAX_OBJECTS} JSON objects and arrays in one request")
    try:
        return _convert(PUBLISHED[signal].DESCRIPTOR, data)
    except (RecursionError, EncodeError):
        raise RefusalError("malformed", "values are nested more than 30 deep") from None
    except (msgspec.DecodeError, json.JSONDecodeError) as error:
        raise RefusalError("malformed", f"not an OTLP/JSON {signal} request: {str(error)[:300]}") from None
    except (ValueError, TypeError):
        raise RefusalError("malformed", "a number is out of range or an enum name is unknown") from None


def _with_hex_ids(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_hex_ids(each) for each in value]
    if isinstance(value, dict):
        return {k: base64.b64decode(v).hex() if k in _ID_KEYS else _with_hex_ids(v) for k, v in value.items()}
    return value


def request_to_json(signal: Signal, body: bytes) -> bytes:
    """A protobuf export request as one line of OTLP/JSON."""
    request = PUBLISHED[signal].FromString(with_valid_text(signal, body))
    return msgspec.json.encode(_with_hex_ids(json_format.MessageToDict(request, use_integers_for_enums=True)))
