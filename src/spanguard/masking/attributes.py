"""Masks one serialized attribute or log body, with all that is nested in it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

from google.protobuf.message import DecodeError

from spanguard.detectors.patterns import to_utf8
from spanguard.detectors.pii import security_codes
from spanguard.detectors.placeholders import UNREADABLE
from spanguard.detectors.rules import RuleSet
from spanguard.detectors.secrets import commands
from spanguard.detectors.secrets.names import LONGEST_NAME, is_field_name, is_pin, meaning, nested, stem
from spanguard.masking.pieces import Kind
from spanguard.otlp.schema import LENIENT
from spanguard.otlp.wire import delimited, varint

# Given a text and the key that it stands under, the text to export.
MaskText = Callable[[bytes, bytes], bytes]
KeyFilter = Callable[[bytes], bool]

KeyValue, _AnyValue = LENIENT["KeyValue"], LENIENT["AnyValue"]
_UNREADABLE_VALUE = delimited(1, UNREADABLE.encode())
_COMMANDS, _MOST_ARGUMENTS = RuleSet(commands.RULES), 100
_LONG, _LONGEST_SCREENED = 256, 1024  # bytes
_STRING_HEAD = re.compile(rb"\x12[\x80-\xff]{0,4}[\0-\x7f]\n[\x80-\xff]{0,4}[\0-\x7f]")  # two tags, with lengths
# Smaller numbers are too short for any rule, and larger doubles have lost digits.
_SMALLEST_NUMBER, _LARGEST = 10**6, 10**19


def key_of(attribute: bytes) -> bytes:
    """Read in place, which spares copying a long value. Every SDK writes the key first."""
    if len(attribute) > 2 and attribute[0] == 0x0A and attribute[1] < 0x80:
        return attribute[2 : 2 + attribute[1]]
    try:
        return bytes(KeyValue.FromString(attribute).key)
    except DecodeError:
        return b""


@lru_cache(maxsize=4096)
def _tells_more(key: bytes) -> bool:
    """Whether the key says something that the screens would not see in it."""
    return bool(meaning(key)) or stem(key) != key


def key_filter(patterns: Iterable[str]) -> KeyFilter:
    """Tells whether a key fits one of a user's patterns."""
    encoded = [to_utf8(pattern) for pattern in patterns]
    return lambda key: bool(encoded) and any(fnmatchcase(key, pattern) for pattern in encoded)


def clean_value(attribute: bytes, rules: RuleSet) -> bytes:
    """A short string or integer that no screen fires on, as text, or nothing. This costs far less than masking."""
    if len(attribute) > _LONGEST_SCREENED:
        return b""
    try:
        pair = KeyValue.FromString(attribute)
    except DecodeError:
        return b""
    key, value = pair.key, pair.value
    text = value.string_value or (b"%d" % value.int_value if value.int_value else b"")
    is_suspect = not text or len(key) > LONGEST_NAME or _tells_more(key) or rules.may_hold_value(key + b": " + text)
    return b"" if is_suspect else text


def is_small_integer(attribute: bytes) -> bool:
    try:
        return bool(0 < KeyValue.FromString(attribute).value.int_value < _SMALLEST_NUMBER)
    except DecodeError:
        return False


def mask_piece(kind: Kind, piece: bytes, mask: MaskText, is_kept: KeyFilter) -> bytes:
    """A piece with nothing to mask keeps its bytes. If masking fails, the whole value is replaced."""
    try:
        if kind == "attribute":
            return piece if is_kept(key_of(piece)) else _mask_attribute(piece, mask)
        if kind == "body":
            body = _AnyValue.FromString(piece)
            return bytes(body.SerializeToString()) if _mask_value(body, b"", mask) else piece
        return mask(piece, b"version" if kind == "version" else b"")
    except Exception:
        if kind == "attribute":
            return delimited(1, mask_piece("string", key_of(piece), mask, is_kept)) + delimited(2, _UNREADABLE_VALUE)
        return _UNREADABLE_VALUE if kind == "body" else UNREADABLE.encode()


def _mask_attribute(serialized: bytes, mask: MaskText) -> bytes:
    if len(serialized) > _LONG and (parts := _string_parts(serialized)):
        # Parsing and serializing would each copy the text twice more.
        key, text = parts
        masked, masked_key = mask(text, nested(b"", key)), mask(key, b"")
        return serialized if masked == text and masked_key == key else _head(masked_key, len(masked)) + masked
    attribute = KeyValue.FromString(serialized)
    return bytes(attribute.SerializeToString()) if _mask_pair(attribute, b"", mask) else serialized


def _string_parts(attribute: bytes) -> tuple[bytes, bytes] | None:
    """The key and the text of an attribute that holds one string and nothing else."""
    key = key_of(attribute)
    if not (head := _STRING_HEAD.match(attribute, len(key) + 2)):
        return None
    is_whole = attribute[: head.end()] == _head(key, len(attribute) - head.end())
    return (key, attribute[head.end() :]) if is_whole else None


def _head(key: bytes, size: int) -> bytes:
    length = varint(size)
    return b"\n%s%s\x12%s\n%s" % (varint(len(key)), key, varint(1 + len(length) + size), length)


def _mask_pair(pair: Any, outer_key: bytes, mask: MaskText) -> bool:
    key = pair.key
    changed = _mask_value(pair.value, nested(outer_key, key), mask)
    if (masked_key := mask(key, b"")) == key:
        return changed
    pair.key = masked_key
    return True


def _names_secret(text: bytes) -> bool:
    """A text that only may be a name must not be remembered as one, so its form is tested first."""
    return len(text) <= LONGEST_NAME and is_field_name(text.replace(b"-", b"_")) and meaning(text) is not None


def _item_keys(items: Any, key: bytes) -> list[bytes]:
    """An item stands under the one before it in `["app", "--password", ...]` and `["cookie", ...]`."""
    keys = [key] * len(items)
    for index, (name, text) in enumerate(pairwise(item.string_value for item in items), 1):
        is_flag = name.startswith(b"--") and not text.startswith(b"-")
        if (is_flag or (len(keys) == 2 and not is_field_name(text))) and _names_secret(name):
            keys[index] = name
    # The arguments of a command, where a short flag means a password only to some programs.
    arguments = [item.string_value for item in items[:_MOST_ARGUMENTS]]
    if any(argument.startswith(b"-") for argument in arguments):
        ends = list(accumulate(len(argument) + 1 for argument in arguments))
        for hit in _COMMANDS.find_in_bytes(b" ".join(arguments)):
            keys[bisect_right(ends, hit.start)] = b"password"
    return keys


def _mask_value(value: Any, key: bytes, mask: MaskText) -> bool:
    """Masks in place, and tells whether anything changed."""
    kind = value.WhichOneof("value")
    if kind in ("string_value", "bytes_value"):
        text = getattr(value, kind)
    elif kind in ("int_value", "double_value"):
        number = getattr(value, kind)
        if not 0 < number < _LARGEST or number % 1:
            return False
        text, kind = b"%d" % number, "string_value"
        if number < _SMALLEST_NUMBER and not is_pin(key, text) and not security_codes.NAMED.occurs_in(key):
            return False
    elif kind == "array_value":
        items = value.array_value.values
        changes = [_mask_value(item, name, mask) for item, name in zip(items, _item_keys(items, key), strict=True)]
        return any(changes)
    elif kind == "kvlist_value":
        pairs = value.kvlist_value.values
        # As in {name: "Authorization", value: ...}.
        name = next((pair.value.string_value for pair in pairs if pair.key in (b"name", b"key")), b"")
        named = nested(key, name) if _names_secret(name) else key
        changes = [_mask_pair(pair, named if pair.key == b"value" else key, mask) for pair in pairs]
        return any(changes)
    else:
        return False
    if (masked := mask(text, key)) == text:
        return False
    setattr(value, kind, masked)
    return True
