"""RE2 on UTF-8 bytes. Time is linear in the text, and invalid UTF-8 is passed over."""

import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import re2

Span = tuple[int, int]

WORD_START = r"(?:\b|_)"

# RE2 builds its automaton as texts need it, and starts again when it has grown to this size.
_MAX_MEMORY = 32 << 20
_UNANCHORED = re2._Anchor.UNANCHORED


def to_utf8(text: str) -> bytes:
    """Unlike `str.encode`, this takes the half of an emoji that JSON can carry."""
    return text.encode("utf-8", "surrogatepass")


def from_utf8(utf8: bytes) -> str:
    return utf8.decode("utf-8", "surrogatepass")


def code_points_before(utf8: bytes, at: int) -> int:
    """The number of whole characters before this byte."""
    while at < len(utf8) and utf8[at] & 0xC0 == 0x80:
        at -= 1
    return len(from_utf8(utf8[:at]))


def _options(max_memory: int) -> Any:
    options = re2.Options()
    options.max_mem = max_memory
    options.log_errors = False
    return options


class PatternSet:
    """Tells in one pass which of many RE2 patterns occur in a text. Raises `re2.error` for a bad pattern."""

    def __init__(self, patterns: Iterable[str], *, max_memory: int = _MAX_MEMORY) -> None:
        search_set = re2.Set.SearchSet(_options(max_memory))
        self._all = [search_set.Add(pattern) for pattern in patterns]
        # The binding reports a scan that ran out of memory as "no match". This pattern matches
        # every text, so its absence gives the failure away.
        self._canary = search_set.Add(r"\A")
        search_set.Compile()
        self._match = search_set._set.Match

    def matching(self, utf8: bytes) -> list[int]:
        """The patterns' indexes, in no order. If the scan fails, all of them, so that nothing goes unread."""
        found: list[int] = self._match(utf8)
        if not found:
            return self._all.copy()
        found.remove(self._canary)
        return found


class Pattern:
    """One RE2 pattern, compiled on first use. It gives bare offsets, which cost less than match objects."""

    def __init__(self, source: str, *, max_memory: int = _MAX_MEMORY // 8) -> None:
        self.source = source
        self._max_memory = max_memory

    @cached_property
    def _match(self) -> Any:
        # `re2.compile` would keep the pattern in a cache, and some patterns hold secrets.
        return re2._Regexp(self.source.encode(), _options(self._max_memory))._regexp.Match

    def search(self, utf8: bytes, start: int = 0, end: int = sys.maxsize) -> Span | None:
        """Where the first match lies, or the pattern's group if it has one."""
        span: Span = self._match(_UNANCHORED, utf8, start, min(end, len(utf8)))[-1]
        return span if span[0] >= 0 else None

    def occurs_in(self, utf8: bytes) -> bool:
        start: int = self._match(_UNANCHORED, utf8, 0, len(utf8))[0][0]
        return start >= 0

    def spans(self, utf8: bytes) -> Iterator[Span]:
        """Every result of `search`. The pattern, or its group, must not match the empty text."""
        match, size, position = self._match, len(utf8), 0
        while (span := match(_UNANCHORED, utf8, position, size)[-1])[0] >= 0:
            yield span
            position = span[1]
