"""OTLP/JSON. It differs from protobuf's own JSON: ids are hex and enums are numbers."""

import base64
import functools
import json
import re
from typing import Any, TypedDict

import msgspec
from google.protobuf import descriptor_pb2, json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import EncodeError

from spanguard.model.telemetry import Signal
from spanguard.otlp.batches import with_valid_text
from spanguard.otlp.errors import RefusalError
from spanguard.otlp.schema import PUBLISHED, Schema

# A parsed object takes about 100 times the two bytes of `{}`. A full 64 MiB request has about 1.6 million.
MAX_OBJECTS = 3_000_000

_ID_KEYS = ("traceId", "spanId", "parentSpanId")
_SNAKE_CASE_REQUEST = re.compile(rb'\s*\{\s*"resource_')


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
def _decoder(signal: Signal) -> msgspec.json.Decoder[Any]:
    """Checks types, drops unknown keys and converts quoted numbers, giving dicts that protobuf takes as they are."""
    return msgspec.json.Decoder(_typed_dict(PUBLISHED[signal].DESCRIPTOR, {}), strict=False, dec_hook=_decode_bytes)


def _normalised(data: bytes) -> bytes:
    """The same JSON with camel-case keys, and with U+FFFD for invalid UTF-8 and lone surrogates."""
    value = json.loads(
        data.decode("utf-8-sig", "replace"),
        object_pairs_hook=lambda pairs: {_camel_case(key): each for key, each in pairs},
        parse_constant=str,
    )
    return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)).encode()


def _decode(signal: Signal, data: bytes) -> Any:
    if not _SNAKE_CASE_REQUEST.match(data):
        try:
            return _decoder(signal).decode(data)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            pass  # one broken string must not cost the whole batch
    return _decoder(signal).decode(_normalised(data))


def request_from_json(signal: Signal, data: bytes) -> bytes:
    """An OTLP/JSON export request as protobuf, or a RefusalError."""
    if len(data) > MAX_OBJECTS and data.count(b"{") + data.count(b"[") > MAX_OBJECTS:
        raise RefusalError("too_large", f"more than {MAX_OBJECTS} JSON objects and arrays in one request")
    try:
        body: bytes = _json_schema().requests[signal](**_decode(signal, data)).SerializeToString()
    except (RecursionError, EncodeError):
        raise RefusalError("malformed", "values are nested more than 30 deep") from None
    except (msgspec.DecodeError, json.JSONDecodeError) as error:
        raise RefusalError("malformed", f"not an OTLP/JSON {signal} request: {str(error)[:300]}") from None
    except (ValueError, TypeError):
        raise RefusalError("malformed", "a number is out of range or an enum name is unknown") from None
    return body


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
