"""Tells whether a value that a model wrote was given to it, however either is spelled."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from spanguard.common.cache import CACHE
from spanguard.detectors.allow_list import canonical, same_phone
from spanguard.detectors.escapes import unescape
from spanguard.detectors.patterns import Pattern, to_utf8
from spanguard.detectors.pii.numbers import SEPARATOR
from spanguard.detectors.rules import Hit

_NUMBER = Pattern(rf"\d(?:{SEPARATOR}?\d){{6,}}")
_VALUE_OVERHEAD = 50


class Supplied:
    """The values in some texts. `find` gives the places of those that rules know.

    `owner` stands for the tenant and for `find` in the cache.
    """

    def __init__(self, texts: Iterable[str], find: Callable[[str], Iterable[Hit]], owner: Hashable) -> None:
        self._texts = list(dict.fromkeys(texts))
        self._values: set[bytes] = set()
        for text in self._texts:
            if (values := CACHE.get(key := (Supplied, owner, text))) is None:
                values = _values_in(text, find)
                CACHE.put(key, values, text.__sizeof__() + sum(len(value) + _VALUE_OVERHEAD for value in values))
            self._values.update(values)
        self._by_ending: dict[bytes, list[bytes]] = {}
        for value in self._values:
            self._by_ending.setdefault(value[-7:], []).append(value)
        self._searches_left = 200  # each reads all the text

    @cached_property
    def _text(self) -> str:
        return _folded("\n".join(self._texts))

    def has(self, type: str, value: str) -> bool:
        spelled = canonical(type, to_utf8(value))
        if spelled in self._values:
            return True
        if type == "PHONE":
            return any(same_phone(spelled, other) for other in self._by_ending.get(spelled[-7:], ()))
        self._searches_left -= 1
        return self._searches_left >= 0 and self._stands_alone(value.casefold())

    def _stands_alone(self, value: str) -> bool:
        text, at = self._text, -1
        while (at := text.find(value, at + 1)) >= 0:
            if not (text[at - 1 : at].isalnum() or text[at + len(value) : at + len(value) + 1].isalnum()):
                return True
        return False


def _folded(text: str) -> str:
    return unescape(text).casefold()


def _values_in(text: str, find: Callable[[str], Iterable[Hit]]) -> tuple[bytes, ...]:
    values = {canonical(hit.type, to_utf8(text[hit.start : hit.end])) for hit in find(text)}
    # A number that came without a cue is no finding there, yet an answer only repeats it.
    raw = to_utf8(_folded(text))
    return tuple(values.union(canonical("PHONE", raw[start:end]) for start, end in _NUMBER.spans(raw)))
