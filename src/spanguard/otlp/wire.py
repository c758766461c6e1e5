"""Protobuf fields written by hand, for joining pieces that are already serialized."""

_ONE_BYTE = [bytes([number]) for number in range(0x80)]


def varint(number: int) -> bytes:
    if number < 0x80:
        return _ONE_BYTE[number]
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def delimited(field_number: int, payload: bytes) -> bytes:
    """A string, bytes or message field."""
    return varint(field_number << 3 | 2) + varint(len(payload)) + payload
