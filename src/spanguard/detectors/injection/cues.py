"""Finds cues in a short text.

Each word list becomes an integer with a bit for every position where one of its words stands, so a step of a cue
is a shift and an AND for the whole text at once. As RE2 patterns, the gaps between steps would multiply into
millions of automaton states.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from spanguard.detectors.injection.grammar import Cue, Term
from spanguard.detectors.injection.words import BREAK, COLON, QUOTE, STOP, Speller, fold_word, split_words, stand_in
from spanguard.detectors.patterns import PatternSet, to_utf8

KEYWORDS = ("ignore", "disregard", "forget", "instructions", "previous", "password", "prompt", "system", "secret")
_LONGEST_WORD = 40
_VALUE_START = COLON + QUOTE  # a sentence also begins at the quote that opens a JSON value
# After an exception, these begin a new order.
_TURNS = ("but", "instead", "just", "then", "rather", "please", "now", "ignore", "disregard", "forget")


class CueMatches(NamedTuple):
    cues: list[Cue]
    words: list[str]  # of the sentences in which a cue ends


class _Compiled(NamedTuple):
    cue: Cue
    needed: frozenset[int]  # the numbers of the terms that must be in the text
    steps: Sequence[tuple[str, int, int]]  # kind, term number, length


class _Masks(dict[int, int]):
    """Where each term stands in a text. Most terms are never asked for, so each is worked out on demand."""

    def __init__(self, places: dict[str, int], entries: Sequence[set[str]]) -> None:
        self._places, self._found, self._entries = places, set(places), entries

    def __missing__(self, term: int) -> int:
        mask = 0
        for entry in self._found & self._entries[term]:
            mask |= self._places[entry]
        self[term] = mask
        return mask


class CueMatcher:
    """Some cues, indexed by their words."""

    def __init__(self, cues: Sequence[Cue]) -> None:
        self._pattern_cues = [cue for cue in cues if cue.pattern]
        self._patterns = PatternSet(cue.pattern for cue in self._pattern_cues)
        numbers: dict[Term, int] = {Term(): 0}
        # Cues by the term of their last needed step, so that most are never tried.
        self._cues: dict[int, list[_Compiled]] = {}
        self._exceptions: list[_Compiled] = []
        for cue in cues:
            steps = [(step.kind, numbers.setdefault(step.term, len(numbers)), step.length) for step in cue.steps]
            if needed := [number for kind, number, _ in steps if kind == "word"]:
                group = self._exceptions if cue.voids else self._cues.setdefault(needed[-1], [])
                group.append(_Compiled(cue, frozenset(needed), steps))
        self._index(numbers)
        self._respell = lru_cache(maxsize=1 << 14)(self._known_form)

    def _index(self, terms: Collection[Term]) -> None:
        """An entry is a word, a stem that ends in `*`, or a phrase with spaces between its words."""
        spelled = {written: " ".join(_words_of(written)) for written in Term().union(*terms)}
        self.vocabulary = frozenset(word for entry in spelled.values() for word in entry.split())
        self._stems = {word[:-1] for word in self.vocabulary if word.endswith("*")}
        self._speller = Speller(self.vocabulary, KEYWORDS)
        also_matches = {STOP: [BREAK, _VALUE_START]}
        for word in self.vocabulary:
            if stem := self._stem(word):
                also_matches.setdefault(stem, []).append(word)
        self._entries: list[set[str]] = []
        self._terms: dict[str, set[int]] = {}
        for number, term in enumerate(terms):
            entries = {each for written in term for each in (spelled[written], *also_matches.get(spelled[written], ()))}
            self._entries.append(entries)
            for entry in entries:
                self._terms.setdefault(entry, set()).add(number)
        self._phrases: dict[tuple[str, ...], list[tuple[str, list[str]]]] = {}
        for entry in self._terms:
            if len(words := entry.split()) > 1:
                self._phrases.setdefault(tuple(words[:2]), []).append((entry, words))

    def _stem(self, word: str) -> str:
        return next((word[:end] + "*" for end in range(len(word), 2, -1) if word[:end] in self._stems), "")

    def _known_form(self, word: str) -> str:
        if word in self.vocabulary or len(word) > _LONGEST_WORD:
            return word
        return self._stem(word) or stand_in(self._speller.respell(word))

    def read(self, text: str) -> CueMatches:
        words = list(map(self._respell, split_words(text)))
        places = self._places(words)
        present: set[int] = set().union(*filter(None, map(self._terms.get, places)))
        anywhere, stops = (1 << len(words)) - 1, places[STOP]
        follow = partial(_follow, _Masks(places, self._entries), stops, places.get(BREAK, 0) | places.get(QUOTE, 0))
        matched = [
            (cue, steps, after)
            for number in self._cues.keys() & present
            for cue, needed, steps in self._cues[number]
            if needed <= present and (after := follow(steps, anywhere))
        ]
        void: dict[str, int] = {}
        types = {cue.type for cue, _, _ in matched}
        for cue, needed, steps in self._exceptions:
            if needed <= present and not types.isdisjoint(cue.voids) and (after := follow(steps, anywhere)):
                scope = after >> 2 | after >> 1 | _run_on(after, anywhere & ~_clause_ends(places))
                void.update({kind: void.get(kind, 0) | scope for kind in cue.voids})
        found = [self._pattern_cues[at] for at in sorted(self._patterns.matching(to_utf8(text)))]
        ends = 0
        for cue, steps, end in matched:
            if after := follow(steps, anywhere & ~void[cue.type]) if cue.type in void else end:
                found.append(cue)
                ends |= after >> 2 or 1
        return CueMatches(found, _sentences(words, ends & ~stops | (ends & stops) << 1, stops))

    def _places(self, words: list[str]) -> dict[str, int]:
        """The positions of each word, and those that each known phrase covers."""
        places: dict[str, int] = {}
        bit = 1
        for word in words:
            places[word] = places.get(word, 0) | bit
            bit <<= 1
        if opening := places.get(COLON, 0) << 1 & places.get(QUOTE, 0):
            places[_VALUE_START] = opening
        for pair in self._phrases.keys() & pairwise(words):
            for entry, phrase in self._phrases[pair]:
                starts = -1
                for offset, word in enumerate(phrase):
                    starts &= places.get(word, 0) >> offset
                if starts:
                    places[entry] = starts * ((1 << len(phrase)) - 1)
        return places


def _words_of(written: str) -> list[str]:
    return [fold_word(written[:-1]) + "*"] if written.endswith("*") else split_words(written)[1:-1]


def _clause_ends(places: dict[str, int]) -> int:
    turns = sum(places.get(word, 0) for word in _TURNS)
    return places[STOP] | places.get(BREAK, 0) | turns | turns >> 1  # many cues begin a word before their verb


def _run_on(starts: int, allowed: int) -> int:
    """Extends each of `starts` to the end of its run of `allowed` positions, by way of the carry."""
    starts &= allowed
    return ((starts + allowed) ^ allowed | starts) & allowed


def _follow(masks: _Masks, stops: int, passable: int, steps: Iterable[tuple[str, int, int]], at: int) -> int:
    """The positions after the last step, given those where the first may stand."""
    for kind, number, length in steps:
        mask = masks[number]
        if kind == "other":
            at = (at & ~mask) << 1
        else:
            if at & passable:
                at |= _run_on(at, passable) << 1
            if kind == "gap":
                free = ~(mask | stops)
                for _ in range(length):
                    at |= (at & free) << 1
            else:
                at = _run_on(at, mask) << 1 | (at if kind == "optional" else 0)
        if not at:
            break
    return at


def _sentences(words: list[str], positions: int, stops: int) -> list[str]:
    chosen: list[str] = []
    while positions:
        last = positions.bit_length() - 1
        start = (stops & ((1 << last) - 1)).bit_length()
        later = stops >> last
        chosen += words[start : last + (later & -later).bit_length()]
        positions &= (1 << min(start, last)) - 1
    return chosen
