"""The redactor: what must be hidden in any text about one call."""

import hashlib
import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from string import ascii_lowercase
from typing import Any, NamedTuple

from spanguard.common.cache import CACHE
from spanguard.common.text import well_formed
from spanguard.detectors.escapes import Decoded
from spanguard.detectors.patterns import from_utf8, to_utf8
from spanguard.detectors.placeholders import UNREADABLE, placeholder
from spanguard.detectors.rules import CERTAIN, Hit, disjoint
from spanguard.masking.masker import default_masker
from spanguard.model.interaction import Interaction, Passage
from spanguard.model.verdict import Match

_CONTEXT = 40  # code points on each side of an excerpt
_LONGEST_PLACE = 200
_LONGEST_WHOLE_TEXT = 1000
_LONGEST_TEXT = 4000
_LONGEST_NAME = 300
_SHORTEST_COPY = 3  # a shorter value would match inside ordinary words
_SHORTEST_PART = 6  # of a value that a quote cuts through
_LONGEST_PIECE = 200  # a longer value is searched for in pieces, so that a part of it is hidden too
_MARGIN = 6 * _LONGEST_PIECE  # past a cut, for a piece that is written in \uXXXX escapes
_SELF_EVIDENT = ("EMAIL",)  # the masker finds each copy by itself, and agents handle them by the hundred
_GROUPED_DIGITS = re.compile(r"\+?(?:\d[ ()-]{0,2}){9,}")
_CUT_SIGNS = ("...", "…")


class Excerpt(NamedTuple):
    """A masked part of a text."""

    text: str
    highlight: tuple[int, int]  # the place that was asked for

    @classmethod
    def withheld(cls, match: Match) -> "Excerpt":
        """Only the match's placeholder."""
        return cls(text := placeholder(match.type).decode(), (0, len(text)))


class Redactor:
    """Hides every copy of what guards matched in a call, and of what the masker finds in it.

    `matches` gives the matches of all guards that conceal theirs, and `of_steps` a redactor for the rest of the trace.
    They are called on first use, as most calls need neither.
    """

    is_complete = True  # false if a slow guard may conceal more, so that no text of the call can be quoted

    def __init__(
        self,
        call: Interaction | None = None,
        matches: Callable[[], Iterable[Match]] = tuple,
        of_steps: Callable[[], "Redactor"] | None = None,
    ) -> None:
        self._call, self._find_matches, self._make_of_steps = call or Interaction(), matches, of_steps

    def also(self, matches: Iterable[Match]) -> "Redactor":
        """A redactor that hides these as well."""
        wider = Redactor(self._call, [*self.matches, *matches].copy, self._make_of_steps)
        wider.is_complete = self.is_complete
        return wider

    def detached(self) -> "Redactor":
        """A redactor for names that keeps only the matched values, and none of the call's texts."""
        matches = [Match(Passage("output", value), 0, len(value), type) for value, type in self._matched]
        return Redactor(Interaction(tenant=self._call.tenant), matches.copy)

    @cached_property
    def matches(self) -> list[Match]:
        return list(self._find_matches())

    @cached_property
    def of_steps(self) -> "Redactor | None":
        return self._make_of_steps() if self._make_of_steps else None

    def text(self, text: str, longest: int = _LONGEST_TEXT) -> str:
        """Any text, be it of the call or one that may quote it. If masking fails, nothing of it is returned."""
        return text and self._shown(text, 0, 0, 0, longest, with_parts=True).text

    def quote(self, text: str) -> str:
        """A whole text of the call."""
        return self.text(text) if self.is_complete else UNREADABLE

    def json(self, value: Any, *, keys: bool = False) -> Any:
        """The same for every string and integer in a JSON value. Numbers that JSON cannot hold become null."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(key) if keys else key: self.json(each, keys=True) for key, each in value.items()}
        if isinstance(value, list):
            return [self.json(each, keys=True) for each in value]
        if isinstance(value, int) and value >= 1000 and (type := self._values.get(str(value))):
            return placeholder(type).decode()
        return None if isinstance(value, float) and not math.isfinite(value) else value

    def excerpt(self, match: Match) -> Excerpt:
        """A match in its context. One of no length stands for its whole text."""
        if not self.is_complete:
            return Excerpt.withheld(match)
        if match.end == match.start:
            return Excerpt(self.text(match.passage.text, _LONGEST_WHOLE_TEXT), (0, 0))
        text, start, end = match.passage.text, match.start, min(match.end, match.start + _LONGEST_PLACE)
        if not match.passage.history:
            return self._shown(text, max(0, start - _CONTEXT), start, end, end + _CONTEXT)
        # History comes again with each call, which seldom brings more to hide.
        key = Excerpt, self._call.tenant, text, start, end, self._digest, *self._places.get(text, ())
        excerpt: Excerpt | None = CACHE.get(key)
        if excerpt is None:
            excerpt = self._shown(text, max(0, start - _CONTEXT), start, end, end + _CONTEXT)
            CACHE.put(key, excerpt, text.__sizeof__() + 100 * len(key))
        return excerpt

    def name(self, name: str, *, but: str = "") -> str:
        """A short name, such as a tool's or a span's. It is cheap, as the call's texts are not scanned for it.

        Values of the type `but` stay, unless the masker finds them.
        """
        if not name:
            return name
        try:
            hits = self.hits(name)
            if values := self._matched_values:
                hits = disjoint(
                    hits + [it for it in _copies(name[: _LONGEST_NAME + _MARGIN], values) if it.type != but]
                )
        except Exception:
            return UNREADABLE
        if not hits and len(name) <= _LONGEST_NAME:
            return well_formed(name)
        return well_formed(_replaced(name, hits, 0, _LONGEST_NAME)) + ("…" if len(name) > _LONGEST_NAME else "")

    def hits(self, text: str) -> list[Hit]:
        """What the masker finds in a text."""
        key = Redactor, self._call.tenant, text
        hits: list[Hit] | None = CACHE.get(key)
        if hits is None:
            hits = default_masker().rules.find(text)
            CACHE.put(key, hits, text.__sizeof__() + 150 * len(hits))
        return hits

    def _shown(self, text: str, left: int, start: int, end: int, right: int, *, with_parts: bool = False) -> Excerpt:
        """The text from `left` to `right`. Values are hidden before it is cut, so that no part of one is left."""
        try:
            # The whole text is scanned, because a window could lack the word that gives a value away.
            hits = _between(self.hits(text), left, right) + _between(self._places.get(text, []), left, right)
            offset = max(0, left - _MARGIN)
            copies = _copies(window := text[offset : right + _MARGIN], self._values)
            if with_parts:
                copies += _cut_copies(_lower(window), self._all_values, [*copies, *hits])
        except Exception:
            return Excerpt(UNREADABLE, (0, 0))
        hits += [Hit(offset + hit.start, offset + hit.end, hit.type, 0.0) for hit in copies]
        hits = [hit for hit in disjoint(sorted(hits)) if hit.end > left and hit.start < right]
        start = min([start, *(hit.start for hit in hits if hit.start < start < hit.end)])
        end = max([end, *(hit.end for hit in hits if hit.start < end < hit.end)])
        before = ("…" if left else "") + _replaced(text, hits, left, start)
        place = _replaced(text, hits, start, end)
        is_cut = max([right, *(hit.end for hit in hits)]) < len(text)
        after = _replaced(text, hits, end, right) + ("…" if is_cut else "")
        return Excerpt(well_formed(before + place + after), (len(before), len(before) + len(place)))

    @cached_property
    def _places(self) -> dict[str, list[Hit]]:
        """The matches by text. A short value can be hidden only by its place."""
        places: dict[str, list[Hit]] = {}
        for match in self.matches:
            if match.end > match.start:
                places.setdefault(match.passage.text, []).append(Hit(match.start, match.end, match.type, CERTAIN))
        return {text: disjoint(sorted(hits)) for text, hits in places.items()}

    @cached_property
    def _matched(self) -> set[tuple[str, str]]:
        return {(match.value, match.type) for match in self.matches if match.type not in _SELF_EVIDENT}

    @cached_property
    def _matched_values(self) -> dict[str, str]:
        return self._spellings(self._matched)

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(ascii(self._values).encode()).digest()

    @cached_property
    def _values(self) -> dict[str, str]:
        others = (each for each in self._masker_values - self._matched if each[1] not in _SELF_EVIDENT)
        return (self.of_steps._values if self.of_steps else {}) | self._spellings(others) | self._matched_values

    @cached_property
    def _all_values(self) -> dict[str, str]:
        return {_lower(value): type for value, type in self._masker_values if type in _SELF_EVIDENT} | self._values

    @cached_property
    def _masker_values(self) -> set[tuple[str, str]]:
        call = self._call
        texts = {*(passage.text for passage in call.passages()), *(call.fields or {}).values()}
        return {(text[hit.start : hit.end], hit.type) for text in texts for hit in self.hits(text)}

    def _spellings(self, values: Iterable[tuple[str, str]]) -> dict[str, str]:
        """The type of each text to search for, in lower case."""
        types = {}
        for value, type in sorted(values):
            if (pieces := CACHE.get(key := (_pieces, self._call.tenant, value))) is None:
                pieces = tuple(map(_lower, _pieces(value)))
                CACHE.put(key, pieces, sum(map(str.__sizeof__, (value, *pieces))))
            for piece in pieces:
                types[piece] = type
        return types


def masked_text(text: str) -> str:
    """A text that belongs to no call, such as an error's, masked and bounded."""
    return Redactor().text(text)


def _pieces(value: str) -> Iterator[str]:
    for spelling in (value,) if _is_plain(value) else (value, from_utf8(Decoded(to_utf8(value)).text)):
        if len(spelling) > _LONGEST_PIECE:
            starts = range(0, len(spelling) - _LONGEST_PIECE, _LONGEST_PIECE)
            yield from (spelling[start : start + _LONGEST_PIECE] for start in starts)
        if len(spelling) >= _SHORTEST_COPY:
            yield spelling[-_LONGEST_PIECE:]
    if len(value) < 40 and _GROUPED_DIGITS.fullmatch(value):
        yield "".join(filter(str.isdigit, value))


def _is_plain(text: str) -> bool:
    """Whether decoding would leave the text as it is."""
    return text.isascii() and not any(sign in text for sign in "\\%&+\x1b\0")


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter that `lower` makes two of


def _copies(text: str, values: Mapping[str, str]) -> list[Hit]:
    """Where the values stand, in any case and through escapes."""
    hits = list(_occurrences(_lower(text), values))
    if values and not _is_plain(text):
        raw = to_utf8(text)
        if (decoded := Decoded(raw)).text == raw:
            return sorted(hits)
        plain = decoded.text.decode(errors="surrogateescape")
        for start, end, type, score in _occurrences(_lower(plain), values):
            span = decoded.raw_span(*(len(plain[:at].encode(errors="surrogateescape")) for at in (start, end)))
            start, end = (len(raw[:at].decode(errors="replace")) for at in span)
            hits.append(Hit(start, end, type, score))
    return sorted(hits)


def _occurrences(text: str, values: Mapping[str, str]) -> Iterator[Hit]:
    for value in [value for value in values if value in text]:
        start = -1
        while (start := text.find(value, start + 1)) >= 0:
            left, right = start, start + len(value)
            if value.isascii() and value.isalpha():  # the rest of a longer word would tell what is hidden
                before, after = text[max(0, left - _CONTEXT) : left], text[right : right + _CONTEXT]
                left -= len(before) - len(before.rstrip(ascii_lowercase))
                right += len(after) - len(after.lstrip(ascii_lowercase))
                if text.startswith("://", right):  # and so would a URL without its scheme
                    continue
            yield Hit(left, right, values[value], CERTAIN)


def _cut_copies(text: str, values: Mapping[str, str], whole: list[Hit]) -> list[Hit]:
    """Where a value's beginning or end stands alone, as in an error message that shortens what it quotes."""
    starts, ends, size = {hit.start for hit in whole}, {hit.end for hit in whole}, len(text)
    # An address ends in a domain, which is no secret.
    backwards = {value[::-1]: type for value, type in values.items() if type not in _SELF_EVIDENT}
    tails = (Hit(size - hit.end, size - hit.start, hit.type, 0.0) for hit in _beginnings(text[::-1], backwards))
    heads = _beginnings(text, values)
    return [*(hit for hit in heads if hit.start not in starts), *(hit for hit in tails if hit.end not in ends)]


def _beginnings(text: str, values: Mapping[str, str]) -> Iterator[Hit]:
    heads = {value[:_SHORTEST_PART] for value in values if len(value) > _SHORTEST_PART}
    heads = {head for head in heads if head in text}
    ordered = sorted(values) if heads else []
    for head in sorted(heads):
        start = -1
        while (start := text.find(head, start + 1)) >= 0:
            rest = text[start : start + _LONGEST_PIECE]
            at = bisect_right(ordered, rest)  # the value that agrees with it longest is a neighbour
            length, value = max((_agreeing(rest, each), each) for each in ordered[max(0, at - 1) : at + 1])
            end = start + length
            is_marked = end == len(text) or text.startswith(_CUT_SIGNS, end)
            # Without a sign of a cut, an ordinary word or the start of another value is no part of this one.
            if is_marked or not (text[start:end].strip().isalpha() or text[end].isalnum()):
                yield Hit(start, end, values[value], 0.0)


def _agreeing(one: str, other: str) -> int:
    """The length of their common beginning."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))


def _between(hits: list[Hit], left: int, right: int) -> list[Hit]:
    first = bisect_right(hits, left, key=lambda hit: hit.end)
    return hits[first : bisect_right(hits, right, first, key=lambda hit: hit.start)]


def _replaced(text: str, hits: list[Hit], left: int, right: int) -> str:
    pieces: list[str] = []
    for hit in hits:
        if left < right and hit.end > left and hit.start < right:
            pieces += text[left : hit.start], placeholder(hit.type).decode()
            left = hit.end
    return "".join(pieces) + text[left:right]
