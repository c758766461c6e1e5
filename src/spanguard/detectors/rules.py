"""Runs many rules over a text, paying only for those that could match it."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import cached_property, lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import AnyStr, NamedTuple

from spanguard.detectors import base64_text
from spanguard.detectors.context import REACH
from spanguard.detectors.escapes import DISGUISES, LOOK_ALIKE, WORTH_REMEMBERING, Decoded
from spanguard.detectors.patterns import Pattern, Span, from_utf8, to_utf8
from spanguard.detectors.screens import Screens

# Scores rank the evidence for a value. They are not measured probabilities.
CERTAIN = 1.0  # a checksum or a provider's prefix, in a form that little else has
LIKELY = 0.9  # a telling form
CUED = 0.8  # a common form, with a word next to it that says what it is
CUT = 0.5  # the beginning of a value, at the end of a text that was cut short

# Any text with one of these needs decoding, whatever the rules are.
_ENCODINGS = (*DISGUISES, base64_text.SCREEN)
_DISGUISED = frozenset({*DISGUISES, LOOK_ALIKE})
_SHORTEST_WITH_BINARY = 16 << 10
_DEEPEST_BASE64 = 3
_FEW_CANDIDATES = 2  # checking these costs less than searching the text for cues


class Hit(NamedTuple):
    """The place of a value in a text."""

    start: int
    end: int
    type: str
    score: float


_START, _END, _SCORE = itemgetter(0), itemgetter(1), itemgetter(3)

# Given a decoded text and a place in it: the value's exact place and its score, or None.
Found = tuple[int, int, float] | None
Validator = Callable[[bytes, int, int], Found]


def _as_matched(text: bytes, start: int, end: int) -> Found:
    return start, end, CERTAIN


class Rule:
    """One way in which one type of value is written.

    `pattern` finds candidates in decoded text (its group, if it has one) and `check` decides on each.
    `screen` is a short pattern that occurs wherever the rule finds something.
    A rule with a `cue` runs only on texts in which that pattern occurs as well. Cues are tested in a
    second pass, which keeps the automaton that all traffic meets small. A counted run in a screen or
    a cue must begin at a word's start, or the automaton needs a state for every way to be inside it.
    """

    def __init__(
        self,
        type: str,
        pattern: str,
        check: Validator = _as_matched,
        *,
        screen: str,
        cue: str = "",
        in_urls: bool = False,
    ) -> None:
        self.type = type
        self.pattern = Pattern(pattern)
        self.check = check
        self.screen = screen
        self.cue = cue
        self.in_urls = in_urls  # percent-encoding may be all that tells the value from what surrounds it

    def find(self, text: bytes, settled: set[Span]) -> Iterable[Hit]:
        """`settled` holds the places that earlier rules have taken."""
        hits = []
        for span in self.candidates(text):
            if span not in settled and (found := self.check(text, *span)):
                hits.append(Hit(found[0], found[1], self.type, found[2]))
        return hits

    def candidates(self, text: bytes) -> Iterable[Span]:
        return self.pattern.spans(text)


class NearCueRule(Rule):
    """A rule whose check needs the cue close by. In a long text, that spares checking most candidates."""

    @cached_property
    def _cue(self) -> Pattern:
        return Pattern(self.cue)

    def candidates(self, text: bytes) -> Iterable[Span]:
        spans = self.pattern.spans(text)
        first = list(islice(spans, _FEW_CANDIDATES + 1))
        return first if len(first) <= _FEW_CANDIDATES else self._near_cues(text, chain(first, spans))

    def _near_cues(self, text: bytes, spans: Iterator[Span]) -> Iterator[Span]:
        span = next(spans, None)
        for cue_start, cue_end in self._cue.spans(text):
            while span and span[0] <= cue_end + REACH:
                if span[1] >= cue_start - REACH:
                    yield span
                span = next(spans, None)


def screens_of(*groups: Iterable[Rule]) -> Screens:
    first, *others = ([rule.screen for rule in group] for group in groups)
    return Screens([*_ENCODINGS, LOOK_ALIKE, *first], *others)


def cues_of(rules: Iterable[Rule]) -> Screens:
    return Screens(rule.cue for rule in rules if rule.cue)


class RuleSet:
    """Finds values in raw text, through its escapes. Of two rules that find one place, the first names it.

    One of the patterns in `screen` occurs in any text with a value, once its backslash escapes are decoded.
    `screens` and `cues` may be shared with other rule sets, and must then cover these rules.
    """

    def __init__(self, rules: Sequence[Rule], screens: Screens | None = None, cues: Screens | None = None) -> None:
        self.rules = rules
        self.screen = (*_ENCODINGS, *dict.fromkeys(rule.screen for rule in rules))
        self._own_screens = frozenset(self.screen)
        self._matching = (screens or screens_of(rules)).matching
        self._matching_cues = (cues or cues_of(rules)).matching
        self._screens_with_cues = frozenset(rule.screen for rule in rules if rule.cue)
        self._chosen = lru_cache(1024)(self._choose)

    def find(self, text: str) -> list[Hit]:
        """The values in order and without overlaps, with offsets in code points."""
        raw = to_utf8(text)
        hits = self.find_in_bytes(raw)
        return hits if not hits or len(raw) == len(text) else in_code_points(raw, hits)

    def find_in_bytes(self, raw: bytes) -> list[Hit]:
        """The same, with offsets in bytes."""
        if len(raw) < _SHORTEST_WITH_BINARY or len(parts := base64_text.around_binary(raw)) == 1:
            return self._find(raw, 0)
        return [
            Hit(start + hit.start, start + hit.end, hit.type, hit.score)
            for start, end in parts
            for hit in self._find(raw[start:end], 0)
        ]

    def _find(self, raw: bytes, depth: int) -> list[Hit]:
        """`depth` counts the layers of base64 around the text."""
        unescaped = Decoded(raw, backslashes_only=True) if b"\\" in raw else None
        text = unescaped.text if unescaped else raw
        fired = self._matching(text)
        if self._own_screens.isdisjoint(fired):
            return []
        if _DISGUISED.isdisjoint(fired):
            return disjoint(_in_raw(self._run(text, fired, depth), unescaped))
        decoded = Decoded(raw)
        revealed = fired if decoded.text == text else self._matching(decoded.text)
        hits = _in_raw(self._run(decoded.text, revealed, depth), decoded)
        if decoded.text != text and (b"%" in text or b"+" in text):
            # The signs of URL encoding may also stand for themselves, inside a value.
            literal = Decoded(raw, urls=False)
            if literal.text != decoded.text:
                rules = self._rules_for(literal.text, self._matching(literal.text))
                rules = tuple(rule for rule in rules if rule.in_urls) if b"%" in text else rules
                hits += _in_raw(run(rules, literal.text), literal)
        return disjoint(hits)

    def may_hold_value(self, raw: bytes) -> bool:
        return b"\\" in raw or not self._own_screens.isdisjoint(self._matching(raw))

    def _run(self, text: bytes, fired: tuple[str, ...], depth: int) -> list[Hit]:
        rules = self._rules_for(text, fired)
        hits = list(_last_run(rules, text)) if len(text) in WORTH_REMEMBERING else run(rules, text)
        if base64_text.SCREEN in fired and depth < _DEEPEST_BASE64:
            taken = {hit.end for hit in hits}
            for start, end, inner in base64_text.texts_in_base64(text):
                if end not in taken and (found := self._find(inner, depth + 1)):
                    hits.append(max(found, key=lambda hit: hit.score)._replace(start=start, end=end))
        return hits

    def _rules_for(self, text: bytes, fired: tuple[str, ...]) -> tuple[Rule, ...]:
        return self._chosen(fired, () if self._screens_with_cues.isdisjoint(fired) else self._matching_cues(text))

    def _choose(self, fired: tuple[str, ...], cued: tuple[str, ...]) -> tuple[Rule, ...]:
        return tuple(rule for rule in self.rules if rule.screen in fired and (not rule.cue or rule.cue in cued))


def run(rules: Sequence[Rule], text: bytes) -> list[Hit]:
    """What these rules find in a decoded text."""
    hits: list[Hit] = []
    settled: set[Span] = set()
    for rule in rules:
        for hit in rule.find(text, settled):
            hits.append(hit)
            if hit.score > CUT:
                settled.add(hit[:2])
    return hits


# The redactor reads a text right after a guard has found a value in it, mostly with the same rules.
_last_run = lru_cache(maxsize=1)(run)


def _in_raw(hits: list[Hit], decoded: Decoded | None) -> list[Hit]:
    if not decoded:
        return hits
    # In order, so that each block of the text is mapped once.
    hits.sort(key=_START)
    for index, (start, end, type, score) in enumerate(hits):
        hits[index] = Hit(*decoded.raw_span(start, end), type, score)
    return hits


def disjoint(hits: list[Hit]) -> list[Hit]:
    """Hits in order, covering the same text once. The wider one wins, then the surer one."""
    if len(hits) < 2:
        return hits
    kept: list[Hit] = []
    # Three passes need no key object for each hit.
    ordered = sorted(hits, key=_SCORE, reverse=True)
    ordered.sort(key=_END, reverse=True)
    ordered.sort(key=_START)
    for hit in ordered:
        if not kept or hit.start >= kept[-1].end:
            kept.append(hit)
        elif hit.end > kept[-1].end or hit.score > kept[-1].score <= CUT:
            last = kept[-1]
            surer = hit if hit.score > last.score else last
            kept[-1] = Hit(last.start, max(last.end, hit.end), surer.type, surer.score)
    return kept


def in_code_points(raw: bytes, hits: list[Hit]) -> list[Hit]:
    """Hits with offsets in bytes, which must be in order and without overlaps, with offsets in code points."""
    return _recounted(hits, raw, from_utf8)


def in_bytes(text: str, hits: list[Hit]) -> list[Hit]:
    """The reverse."""
    return _recounted(hits, text, to_utf8)


def _recounted(hits: list[Hit], text: AnyStr, convert: Callable[[AnyStr], Sized]) -> list[Hit]:
    converted = []
    position = end = 0
    for hit in hits:
        start = end + len(convert(text[position : hit.start]))
        end = start + len(convert(text[hit.start : hit.end]))
        position = hit.end
        converted.append(Hit(start, end, hit.type, hit.score))
    return converted
