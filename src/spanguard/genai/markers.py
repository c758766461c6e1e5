"""The byte prefilter, which keeps ordinary telemetry from being parsed."""

from collections.abc import Iterable
from typing import Any

import re2

from spanguard.genai.dialects.events import LOG_MARKERS
from spanguard.genai.dialects.registry import DIALECTS
from spanguard.model.telemetry import Signal

_COMMONEST = b"gen_ai."
# RE2 finds a single literal at the speed of memchr, ten times faster than an alternation or `bytes.find`,
# but each call has a fixed cost. Above this size, one search for each marker is the cheaper way.
_SEARCH_SINGLY_FROM = 32_768


def _compile(markers: Iterable[bytes]) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(b"|".join(map(re2.escape, markers)), options)


class _Markers:
    def __init__(self, markers: Iterable[bytes]) -> None:
        self._singly = {marker: _compile([marker]) for marker in (_COMMONEST, *markers)}
        self._together = _compile(self._singly)

    def any_in(self, data: bytes) -> bool:
        if len(data) < _SEARCH_SINGLY_FROM:
            return self._together.search(data) is not None
        return any(pattern.search(data) for pattern in self._singly.values())

    def select(self, groups: list[list[bytes]]) -> list[list[bytes]]:
        marked: list[list[bytes]] = []
        rest: list[bytes] = []
        for items in groups:
            found: list[bytes] = []
            marked.append(found)
            for item in items:
                # `in` would first try to read its operand as a number, which costs as much as the search.
                (rest if item.find(_COMMONEST) < 0 else found).append(item)
        if not rest or not (others := self._found_in(b"".join(rest))):
            return marked
        for marker in others:
            rest = [item for item in rest if item.find(marker) < 0]
        unmarked = set(map(id, rest))
        return [[item for item in items if id(item) not in unmarked] for items in groups]

    def _found_in(self, data: bytes) -> list[bytes]:
        if len(data) < _SEARCH_SINGLY_FROM:
            return [marker for marker in self._singly if marker in data] if self._together.search(data) else []
        return [marker for marker, pattern in self._singly.items() if pattern.search(data)]


_MARKERS = {
    "traces": _Markers(marker for dialect in DIALECTS for marker in dialect.markers),
    "logs": _Markers(LOG_MARKERS),
}


def may_hold_genai(signal: Signal, body: bytes) -> bool:
    """False only if no span or log record in this request can be of use to a guard."""
    return signal in _MARKERS and _MARKERS[signal].any_in(body)


def marked_items(signal: Signal, groups: Iterable[Iterable[bytes]]) -> list[list[bytes]]:
    """Of each group of serialized spans or log records, those that hold a marker."""
    return _MARKERS[signal].select([list(items) for items in groups])
