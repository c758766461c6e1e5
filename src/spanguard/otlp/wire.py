"""Protobuf fields read and written by hand, for pieces that stay serialized."""

from collections.abc import Iterator
from functools import lru_cache


@lru_cache(maxsize=4096)  # the same tags and lengths come again and again
def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def delimited(field_number: int, payload: bytes) -> bytes:
    """A string, bytes or message field."""
    return varint(field_number << 3 | 2) + varint(len(payload)) + payload


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if shift > 63:
            raise ValueError("a number is too long")
    return number | data[at] << shift, at + 1


def fields(message: memoryview) -> Iterator[tuple[int, memoryview | None]]:
    """Each field's number and, if it is delimited, its payload. Nothing is copied.

    A malformed message raises ValueError or IndexError, or ends early.
    """
    at = 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        wire_type, payload = tag & 7, None
        if wire_type == 2:
            length, at = _read_varint(message, at)
            payload, at = message[at : at + length], at + length
        elif wire_type == 0:
            at = _read_varint(message, at)[1]
        elif wire_type in (1, 5):
            at += 8 if wire_type == 1 else 4
        else:
            raise ValueError("an unknown wire type")
        yield tag >> 3, payload
