"""Finds a value again where nothing gives it away, as when an answer repeats the password in a question."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress, islice, repeat
from operator import attrgetter
from typing import NamedTuple

from stringzilla import contains

from spanguard.detectors.catalogue import NAME_TYPES
from spanguard.detectors.escapes import Decoded
from spanguard.detectors.people.words import word_of
from spanguard.detectors.rules import CUED, Hit, disjoint
from spanguard.detectors.secrets.randomness import is_strong, is_words

MOST_VALUES = 500
_SHORTEST_VALUE, _LONGEST_VALUE = 7, 200
_SHORTEST_NAME, _SHORTEST_IN_ANY_CASE = 3, 5
_LONGEST_LONE_WORD = 11  # letters; a longer password is no word that telemetry needs
_ASCII_RUN = re.compile(rb"[A-Za-z0-9]+")


class Original(NamedTuple):
    value: bytes
    type: str
    anchor: bytes  # a part of it that no escaping changes, by which raw text is searched


_ANCHOR = attrgetter("anchor")


def originals(raw: bytes, hits: list[Hit]) -> tuple[Original, ...]:
    """The values that were known only by their surroundings."""
    written = {
        (raw[start:end], type): None
        for start, end, type, score in hits
        if (score == CUED or (type in NAME_TYPES and score > CUED)) and end - start <= _LONGEST_VALUE
    }
    return tuple(
        Original(value, type, max(_ASCII_RUN.findall(value), key=len, default=b""))
        for spelling, type in list(written)[:MOST_VALUES]
        for value in _values(spelling, type)
    )


def _values(written: bytes, type: str) -> Iterator[bytes]:
    # A copy with a quotation mark could take in the end of a JSON string.
    is_plain = written.replace(b" ", b"").isalnum()
    value = written if is_plain else max(Decoded(written, urls=b"%" in written).text.split(b'"'), key=len)
    if type == "PERSON":
        words = value.split()
        if len(words) > 1:
            yield value
        for word in words:
            if len(word) >= _SHORTEST_NAME and _is_only_a_name(word):
                yield from _spellings(word)
    elif len(value) >= _SHORTEST_VALUE:
        # A password such as "postgres" is also a word that telemetry needs.
        is_rare = is_strong(value) or (len(value) > _LONGEST_LONE_WORD and not is_words(value))
        if type.isupper() or is_rare:
            yield value.partition(b",")[0] if type == "STREET_ADDRESS" and value.find(b",") > _SHORTEST_VALUE else value


def _spellings(name: bytes) -> Iterable[bytes]:
    """A form writes a name in capitals, and a query in lower case."""
    if len(name) < _SHORTEST_IN_ANY_CASE or word_of(name).is_ordinary:
        return [name]
    text = name.decode(errors="replace")
    return dict.fromkeys([name, *(each.encode() for each in (text.title(), text.upper(), text.lower()))])


def _is_only_a_name(written: bytes) -> bool:
    word = word_of(written)
    return word.can_be_name and (not word.is_ordinary or (written[:1].isupper() and (word.is_given or word.is_family)))


class Copies:
    """The values to look for in the texts of one call or request."""

    def __init__(self, found: Iterable[Original] = ()) -> None:
        self.originals = frozenset(islice(dict.fromkeys(found), MOST_VALUES))

    def __bool__(self) -> bool:
        return bool(self.originals)

    def within(self, raw: bytes) -> "Copies":
        """Those that a text may hold. It costs a vectorised search for each."""
        present = list(compress(self.originals, map(contains, repeat(raw), map(_ANCHOR, self.originals))))
        return self if len(present) == len(self.originals) else Copies(present) if present else _NONE

    def find(self, raw: bytes) -> list[Hit]:
        if not (candidates := self.within(raw)):
            return []
        hits: list[Hit] = []
        for urls in (True, False) if b"+" in raw or b"%" in raw else (True,):
            decoded = Decoded(raw, urls=urls)
            places = sorted(place for original in candidates.originals for place in _places(original, decoded.text))
            hits += (Hit(*decoded.raw_span(start, end), type, CUED) for start, end, type in places)
        return disjoint(hits)


_NONE = Copies()


def _places(original: Original, text: bytes) -> Iterator[tuple[int, int, str]]:
    end = 0
    while (start := text.find(original.value, end)) >= 0:
        end = start + len(original.value)
        before, after = text[start - 1 : start], text[end : end + 1]
        is_in_id = original.type == "PERSON" and original.value.islower() and b"_" in before + after
        if not (before.isalnum() or after.isalnum() or is_in_id):
            yield start, end, original.type
