"""The one decoding layer: it reads through the ways in which a text can be written, and maps places back.

The `re` patterns here cannot backtrack far: every choice is of bounded length, and a run of backslashes
always matches whole. `re.split` does in one call what RE2 would need a call per escape for.
"""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, pairwise

from stringzilla import contains, count

from spanguard.detectors.patterns import Pattern, Span, from_utf8, to_utf8

_BLOCK = 4096  # bytes decoded at a time, which bounds the memory for a text that is all escapes
WORTH_REMEMBERING = range(512, 1 << 16)  # bytes
_BYTES_PER_ESCAPE = 64  # at which they count as dense
_MOST_ROUNDS = 4  # of encodings inside each other


class _Encoding:
    """One kind of escape. No escape reaches over a place where `boundary` matches."""

    def __init__(
        self,
        escape: bytes,
        plain: Callable[[bytes], bytes],
        boundary: bytes,
        occurs_in: Callable[[bytes], object] = bool,
    ) -> None:
        self.split = re.compile(b"(%s)" % escape).split
        self.plain = lru_cache(maxsize=8192)(plain)
        self._may_occur_in = occurs_in  # quicker than splitting
        self.boundary = re.compile(boundary).search
        self._last: _Layer | None = None

    def layer(self, raw: bytes) -> "_Layer":
        """The prefilter, each detector and the redactor decode one text in turn."""
        if (layer := self._last) is None or layer.raw != raw:
            layer = _Layer(raw, self)
            if len(raw) in WORTH_REMEMBERING:
                self._last = layer
        return layer

    def decode(self, block: bytes) -> bytes:
        if not self._may_occur_in(block):
            return block
        parts = self.split(block)
        parts[1::2] = map(self.plain, parts[1::2])
        return b"".join(parts)


class _Backslashes(_Encoding):
    def decode(self, block: bytes) -> bytes:
        """Most JSON has only these escapes. Where they are dense, replacing is several times faster than splitting."""
        if count(block, b"\\") * _BYTES_PER_ESCAPE > len(block):
            while contains(block, b"\\\\"):
                block = block.replace(b"\\\\", b"\\")
            for escape, plain in ((b'\\"', b'"'), (b"\\n", b"\n"), (b"\\t", b"\t"), (b"\\r", b"\r")):
                if contains(block, escape):
                    block = block.replace(escape, plain)
        return super().decode(block) if b"\\" in block else block


_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f", b"": b"\\"}


def _unescaped(escape: bytes) -> bytes:
    code = escape.lstrip(b"\\")
    if len(code) < 2:
        return _CONTROLS.get(code, code)
    if b"\\" in code:
        return bytes.fromhex((code[1:5] + code[-4:]).decode()).decode("utf-16-be").encode()
    number = int(code[1:], 16)
    return ("\ufffd" if 0xD800 <= number < 0xE000 else chr(number)).encode()


# A run of backslashes counts as one, which reads JSON inside JSON at any depth, and Python reprs.
_BACKSLASHES = _Backslashes(
    rb"\\\\*+(?:u[dD][89abAB][0-9a-fA-F]{2}\\++u[dD][c-fC-F][0-9a-fA-F]{2}"
    rb"|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|x[0-9a-fA-F]{2}|[nrtbf\"'/])?",
    _unescaped,
    rb"\\(?<!\\\\)(?<!u[dD][89abAB]..\\)",
)
_PERCENT = r"%[0-9a-fA-F]{2}"
_PERCENTS = _Encoding(_PERCENT.encode(), lambda escape: bytes([int(escape[1:], 16)]), b"%")
_ENTITY = r"&(?:#[0-9]{2,5}|#[xX][0-9a-fA-F]{2,4}|quot|amp|apos|lt|gt|nbsp|ensp|emsp|thinsp|commat);"
_ENTITIES = _Encoding(_ENTITY.encode(), lambda escape: html.unescape(escape.decode()).encode(), b"&")

# Characters that stand for ASCII ones: full-width forms, Arabic, Indic and Thai digits, spaces and
# dashes. The invisible ones stand for nothing.
_DIGITS = [zero + digit for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for digit in range(10)]
_SPACES = [0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000, 0x2800, 0x3164, 0xFFA0]
_INVISIBLE = [0xAD, 0x34F, 0x61C, 0x180E, 0xFEFF, *range(0x200B, 0x2010), *range(0x202A, 0x202F)]
_INVISIBLE += range(0x2060, 0x206A)
_PLAIN = {
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F) if chr(code) not in "＂＇＼，！？；"},
    **{chr(code): str(unicodedata.digit(chr(code))) for code in _DIGITS},
    **dict.fromkeys(map(chr, _SPACES), " "),
    **dict.fromkeys("\x85\u2028\u2029", "\n"),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys(map(chr, _INVISIBLE), ""),
}


def _look_alikes() -> bytes:
    endings: dict[bytes, bytes] = {}
    for encoded in map(str.encode, _PLAIN):
        endings[encoded[:-1]] = endings.get(encoded[:-1], b"") + encoded[-1:]
    return b"|".join(b"%s[%s]" % pair for pair in endings.items())


LOOK_ALIKE = f"[{''.join(_PLAIN)}]"
_HAS_LOOK_ALIKE = Pattern(LOOK_ALIKE).occurs_in
_LOOK_ALIKES = _Encoding(_look_alikes(), lambda char: _PLAIN[char.decode()].encode(), rb"[\xc2-\xef]", _HAS_LOOK_ALIKE)

# ECMA-48 sequences. Shells and loggers spell out the escape character or lose it. Of a title or a
# hyperlink only the frame goes, since its text can hold a value.
_ESCAPE = r"(?:\x1b|\\033|\\[eE]|\^\[|#033|␛)"
_SEQUENCE = (
    rf"(?:{_ESCAPE}\[|{chr(0x9B)})[0-?]{{0,48}}[@-Za-z]|\x1b(?:[()][0-B]|\]\d{{1,4}};;?|\\|[78=>cM])?|\x07"
    r"|\[(?:\d\d?;){0,4}(?:0?[01]|[39]\d)m"
)
_HAS_SEQUENCE = Pattern(_SEQUENCE)
_STYLES = (b"m", b"K", b"h", b"l", b"(B", b"(0")  # these leave the cursor where it is


def _has_sequence(text: bytes) -> bool:
    """Each has one of four bytes, which are much quicker to look for."""
    return (0x5B in text or 0x1B in text or 0x9B in text or 0x07 in text) and _HAS_SEQUENCE.occurs_in(text)


_SEQUENCES = _Encoding(
    _SEQUENCE.encode(), lambda code: b"" if code.endswith(_STYLES) else b" ", rb"[\x1b\n ]", _has_sequence
)

# Between the letters of UTF-16, a zero byte stands for nothing. Elsewhere it parts two strings.
_ZEROS = _Encoding(b"\0", lambda _: b"", b"\0")
_UTF_16 = Pattern(r"(?:[ -~]\x00){6}")

# A plus sign is a space in a run of form encoding, which a plain word or a percent escape tells from base64.
_FORM_WORD = r"(?:[A-Za-z][a-z]+|[A-Z]{3,})\+[\w%-]"
_FORM_RUN = Pattern(r"(?:\A|[^\w+/.%-])([\w%.*~-]+\+[\w%.*~+@!:-]+)")
_IS_FORM = Pattern(rf"(?:{_PERCENT}|(?:\A|\+){_FORM_WORD})[^@]*\z|\+{_FORM_WORD}")  # but ana+shop@ is an address
_FORM = r"[A-Za-z]\+[\w%-][\w%+]"

_SIGN = "[{}]".format("".join(char for char, plain in _PLAIN.items() if not plain.isalnum()))
_LETTER = "[{}]".format("".join(char for char, plain in _PLAIN.items() if plain.isalnum()))
# RE2 patterns for what can hide a value from a screen, in a text whose backslash escapes are decoded.
DISGUISES = (
    rf"{_LETTER}|[!-~]{_SIGN}|{_SIGN}[!-~]|{_SIGN}{_SIGN}|[\xad\x{{200b}}\x{{2060}}]",
    rf"{_SEQUENCE}|\x00",
    rf"{_PERCENT}|{_ENTITY}",
    _FORM,
)
# An RE2 pattern for what can hide a word or a gap in a raw text, other than `\n` and URL encoding.
HIDES_WORDS = rf"{LOOK_ALIKE}|{_SEQUENCE}|\x00|{_ENTITY}|\\(?:[uUx][0-9a-fA-F]{{2}}|[rtbf])"
# An RE2 pattern for any text that `Decoded` would change.
ESCAPED = "|".join((r"\\", LOOK_ALIKE, *DISGUISES[1:]))


class _Layer:
    """A text with one kind of escape decoded. A block's places are worked out only when one is asked for."""

    def __init__(self, raw: bytes, encoding: _Encoding) -> None:
        self.raw, self._encoding = raw, encoding
        self._raw_cuts = cuts = [0]
        while cuts[-1] + _BLOCK < len(raw) and (boundary := encoding.boundary(raw, cuts[-1] + _BLOCK)):
            cuts.append(boundary.start())
        cuts.append(len(raw))
        blocks = [encoding.decode(raw[start:end]) for start, end in pairwise(cuts)]
        self._cuts = [0, *accumulate(map(len, blocks))]
        self.text = b"".join(blocks)
        self._mapped: tuple[int, list[int], list[int]] = (-1, [], [])

    def raw_place(self, position: int) -> Span:
        """The byte or the escape that gave this byte of `text`."""
        block = min(bisect_right(self._cuts, position), len(self._cuts) - 1) - 1
        mapped, starts, raw_starts = self._mapped
        if mapped != block:
            parts = self._encoding.split(self.raw[self._raw_cuts[block] : self._raw_cuts[block + 1]])
            raw_starts = list(accumulate(map(len, parts), initial=self._raw_cuts[block]))
            parts[1::2] = map(self._encoding.plain, parts[1::2])
            starts = list(accumulate(map(len, parts), initial=self._cuts[block]))
            self._mapped = block, starts, raw_starts
        part = min(bisect_right(starts, position), len(starts) - 1) - 1
        if part % 2:
            return raw_starts[part], raw_starts[part + 1]
        start = raw_starts[part] + position - starts[part]
        return start, start + 1


class Decoded:
    """A text as a person would read it, however its encodings are stacked.

    It reads through backslash escapes, terminal sequences, zero bytes, look-alike characters, HTML entities
    and, unless `urls` is off, percent and form encoding.
    """

    def __init__(self, raw: bytes, *, backslashes_only: bool = False, urls: bool = True) -> None:
        self.text = raw
        self._layers: list[_Layer] = []
        for _ in range(_MOST_ROUNDS):
            if b"\\" in self.text:
                self._decode(_BACKSLASHES)
            unescaped = self.text
            if not backslashes_only:
                self._decode_the_rest(urls)
            if self.text == unescaped:
                break

    def raw_span(self, start: int, end: int) -> Span:
        """Where a part of `text` stands in the raw text. It never splits an escape."""
        for layer in reversed(self._layers):
            raw_start = layer.raw_place(start)[0]
            start, end = raw_start, layer.raw_place(end - 1)[1] if end > start else raw_start
        return start, end

    def _decode_the_rest(self, urls: bool) -> None:
        if b"\0" in self.text:
            if _UTF_16.occurs_in(self.text):
                self._decode(_ZEROS)
            self.text = self.text.replace(b"\0", b" ")
        if _has_sequence(self.text):
            self._decode(_SEQUENCES)
        if not self.text.isascii() and _HAS_LOOK_ALIKE(self.text):
            self._decode(_LOOK_ALIKES)
        if b"&" in self.text:
            self._decode(_ENTITIES)
        if urls and b"+" in self.text:
            self.text = _with_spaces(self.text)
        if urls and b"%" in self.text:
            self._decode(_PERCENTS)

    def _decode(self, encoding: _Encoding) -> None:
        layer = encoding.layer(self.text)
        if layer.text != self.text:
            self._layers.append(layer)
            self.text = layer.text


def _with_spaces(text: bytes) -> bytes:
    runs = [slice(*span) for span in _FORM_RUN.spans(text) if _IS_FORM.occurs_in(text[span[0] : span[1]])]
    if not runs:
        return text
    spaced = bytearray(text)
    for run in runs:
        spaced[run] = text[run].replace(b"+", b" ")
    return bytes(spaced)


def plain_text(text: str, *, urls: bool = True) -> str:
    """All that `Decoded` reads through, for a caller that needs no places."""
    return Decoded(to_utf8(text), urls=urls).text.decode(errors="replace")


def unescape(text: str) -> str:
    """The text with its JSON and Python escapes decoded, however deeply they are nested."""
    return from_utf8(_BACKSLASHES.layer(to_utf8(text)).text) if "\\" in text else text
