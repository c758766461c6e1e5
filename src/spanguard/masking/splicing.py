"""Puts placeholders into a text. JSON stays valid, also where one takes the place of a number."""

from collections.abc import Callable, Iterable, Iterator
from io import BytesIO

from spanguard.detectors.patterns import Pattern, Span
from spanguard.detectors.rules import Hit

Splice = tuple[int, int, bytes]  # a part of a text, and what takes its place

_NUMBER = b"0123456789+-.eE"
_LONGEST_NUMBER = 400
_QUOTE = Pattern(r'\\*"')
_SPACE = r"(?:\s|\\+[nrt])*"
_BEFORE_VALUE = Pattern(rf"""(?:["']{_SPACE}:|\[|,|\A){_SPACE}\z""")
_AFTER_VALUE = Pattern(rf"\A{_SPACE}(?:[,\]}}]|\z)")


def spliced(raw: bytes, edits: Iterable[Splice]) -> bytes:
    """The text with these parts replaced. They must be in order."""
    masked, view, position = BytesIO(), memoryview(raw), 0  # unlike a bytearray, it hands its bytes over without a copy
    for start, end, replacement in edits:
        masked.write(view[position:start])
        masked.write(replacement)
        position = end
    if not position:
        return raw
    masked.write(view[position:])
    return masked.getvalue()


def splices(raw: bytes, hits: Iterable[Hit], placeholder: Callable[[str, bytes], bytes]) -> Iterator[Splice]:
    """The edits that put placeholders in the place of these hits, which must be in order."""
    numbers, position = _JsonNumbers(raw), 0
    for start, end, type, _ in hits:
        if start < position:  # a second hit in one JSON number
            if end > position:
                yield position, end, b""
                position = end
            continue
        replacement = placeholder(type, raw[start:end])
        if number := numbers.around(start, end):
            start, end = number
            quote = numbers.quote_at(start)
            replacement = quote + replacement + quote
        yield start, end, replacement
        position = end


class _JsonNumbers:
    """The numbers of one text. Questions about them must come in the order of the text."""

    def __init__(self, raw: bytes) -> None:
        self._raw = raw
        self._first_bracket = min((at for at in (raw.find(b"{"), raw.find(b"[")) if at >= 0), default=len(raw))
        self._quotes = _QUOTE.spans(raw)
        self._next_quote: Span | None = (-1, -1)
        self._open_strings = 0

    def around(self, start: int, end: int) -> Span | None:
        """The whole number of which this place is a part, if it stands where JSON has a value."""
        raw = self._raw
        if start < self._first_bracket or raw[start:end].strip(_NUMBER):
            return None
        window = raw[max(0, start - _LONGEST_NUMBER) : start]
        before = window.rstrip(_NUMBER)
        start -= len(window) - len(before)
        window = raw[end : end + _LONGEST_NUMBER]
        after = window.lstrip(_NUMBER)
        end += len(window) - len(after)
        return (start, end) if _BEFORE_VALUE.occurs_in(before) and _AFTER_VALUE.occurs_in(after) else None

    def quote_at(self, position: int) -> bytes:
        """A quotation mark, escaped once for each string that is open at this place."""
        while self._next_quote and self._next_quote[1] <= position:
            if length := self._next_quote[1] - self._next_quote[0]:
                # Escaping doubles the length of a quote; a literal backslash before it adds a multiple of that.
                depth = (length & -length).bit_length() - 1
                if depth <= self._open_strings:
                    self._open_strings = depth if depth < self._open_strings else depth + 1
            self._next_quote = next(self._quotes, None)
        return b"\\" * ((1 << min(self._open_strings, 6)) - 1) + b'"'
