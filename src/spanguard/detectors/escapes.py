"""Reads through the ways in which a value can be written, and maps places back to the raw text.

The two `re` patterns here cannot backtrack: every choice is of fixed length, and a run of
backslashes always matches whole. `re.split` does in one call what RE2 would need a call per escape for.
"""

import html
import re
import unicodedata
from bisect import bisect_right
from functools import cached_property, lru_cache
from itertools import accumulate

from spanguard.detectors.patterns import Span, from_utf8, to_utf8

# A run of backslashes counts as one, which reads JSON inside JSON at any depth, and Python reprs.
_BACKSLASHED = (
    rb"\\\\*+(?:u[dD][89abAB][0-9a-fA-F]{2}\\++u[dD][c-fC-F][0-9a-fA-F]{2}"
    rb"|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|x[0-9a-fA-F]{2}|[nrtbf\"'/])?"
)
_PERCENT = rb"%(?:25){0,2}[0-9a-fA-F]{2}"
_ENTITY = rb"&(?:#[0-9]{2,3}|#[xX][0-9a-fA-F]{2}|quot|amp|apos|lt|gt|nbsp|commat);"

# Characters that stand for ASCII ones: full-width forms, Arabic, Indic and Thai digits, spaces and
# dashes. The invisible ones stand for nothing.
_DIGITS = [zero + digit for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for digit in range(10)]
_INVISIBLE = [0xAD, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0x2060, *range(0x2066, 0x206A), 0xFEFF]
_PLAIN = {
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F) if chr(code) not in "＂＇＼，！？；"},
    **{chr(code): str(unicodedata.digit(chr(code))) for code in _DIGITS},
    **dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys(map(chr, _INVISIBLE), ""),
}


def _look_alikes() -> bytes:
    endings: dict[bytes, bytes] = {}
    for encoded in map(str.encode, _PLAIN):
        endings[encoded[:-1]] = endings.get(encoded[:-1], b"") + encoded[-1:]
    return b"|".join(b"%s[%s]" % pair for pair in endings.items())


_JSON_ESCAPE = re.compile(b"(%s)" % _BACKSLASHED)
_ANY_ESCAPE = re.compile(b"(%s)" % b"|".join((_BACKSLASHED, _PERCENT, _ENTITY, _look_alikes())))
_CONTROLS = {b"n": "\n", b"r": "\r", b"t": "\t", b"b": "\b", b"f": "\f", b"": "\\"}

_LOOK_ALIKE = f"[{''.join(_PLAIN)}]"
# An RE2 pattern for any text that `Decoded` would change.
ESCAPED = rf"\\|%[0-9a-fA-F]{{2}}|&[#a-z][0-9a-zA-Z]{{1,5}};|{_LOOK_ALIKE}"

# An RE2 pattern for the start of a word in raw text, where an escape may end in a letter or digit.
RAW_WORD_START = r"(?:\b|_|\\[nrtbf]|\\[uxU][0-9a-fA-F]+)"

# RE2 patterns for the escapes that can stand inside a value, where they hide it from a screen.
# Line breaks, quotes and escaped letters of other scripts cannot, and are in most JSON.
_ESCAPED_SIGN = r"\\(?:u00|x|U000000)(?i:[2-7][0-9a-f]|a[0d])|\\u(?i:ff[0-5]|20[026]|201[0-3]|2212|3000|feff)"
_SIGN = "[{}]".format("".join(char for char, plain in _PLAIN.items() if not plain.isalnum()))
_LETTER = "[{}]".format("".join(char for char, plain in _PLAIN.items() if plain.isalnum()))
DISGUISES = (
    rf"{_LETTER}|[!-~]{_SIGN}|{_SIGN}[!-~]|{_SIGN}{_SIGN}|[\xad\x{{200b}}\x{{2060}}]",
    rf"{_ESCAPED_SIGN}|\\u0(?i:6[6f]|9[6e]|e5)|\\/",
    r"%[0-9a-fA-F]{2}|&(?:#[0-9xX]|quot;|amp;|apos;|nbsp;|commat;)",
)


def also_escaped(pattern: str) -> str:
    """An RE2 pattern whose non-ASCII letters, which must stand outside brackets, also match when escaped."""
    return "".join(
        char if char.isascii() else rf"(?:{char}|\\+[ux]0*(?i:{ord(char):x}|{ord(char.upper()):x}))" for char in pattern
    )


def _unescaped(escape: bytes) -> str:
    code = escape.lstrip(b"\\")
    if len(code) < 2:
        return _CONTROLS.get(code) or code.decode()
    if b"\\" in code:
        return bytes.fromhex((code[1:5] + code[-4:]).decode()).decode("utf-16-be")
    number = int(code[1:], 16)
    return "\ufffd" if 0xD800 <= number < 0xE000 else chr(number)


@lru_cache(maxsize=8192)
def _plain(escape: bytes) -> bytes:
    if escape.startswith(b"%"):
        return bytes([int(escape[-2:], 16)])
    text = _unescaped(escape) if escape.startswith(b"\\") else html.unescape(escape.decode())
    return _PLAIN.get(text, text).encode()


def unescape(text: str) -> str:
    """The text with its JSON and Python escapes decoded, however deeply they are nested."""
    if "\\" not in text:
        return text
    return from_utf8(_JSON_ESCAPE.sub(lambda escape: _unescaped(escape[0]).encode(), to_utf8(text)))


class Decoded:
    """A text without backslash escapes, percent-encoding, HTML entities and look-alike characters."""

    def __init__(self, raw: bytes, *, backslashes_only: bool = False) -> None:
        self._raw_parts = (_JSON_ESCAPE if backslashes_only else _ANY_ESCAPE).split(raw)
        self._parts = self._raw_parts.copy()
        self._parts[1::2] = map(_plain, self._parts[1::2])
        self.text = b"".join(self._parts)

    @cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        return [0, *accumulate(map(len, self._parts))], [0, *accumulate(map(len, self._raw_parts))]

    def raw_span(self, start: int, end: int) -> Span:
        """Where a part of `text` stands in the raw text. It never splits an escape."""
        starts, raw_starts = self._starts
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1
        return (
            raw_starts[first] + (0 if first % 2 else start - starts[first]),
            raw_starts[last + 1] if last % 2 else raw_starts[last] + end - starts[last],
        )
