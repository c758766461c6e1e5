"""Runs many rules over a text, paying only for those that could match it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from spanguard.detectors.escapes import DISGUISES, ESCAPED, Decoded
from spanguard.detectors.patterns import Pattern, PatternSet, from_utf8, to_utf8

# Scores rank the evidence for a value. They are not measured probabilities.
CERTAIN = 1.0  # a checksum or a provider's prefix, in a form that little else has
LIKELY = 0.9  # a telling form
CUED = 0.8  # a common form, with a word next to it that says what it is
CUT = 0.5  # the beginning of a value, at the end of a text that was cut short

# How a text ends after the last character that a length limit left of it.
_CUT_END = Pattern(r"\A(?:(?:\.\.\.|…| ?[\[(<](?i:truncated))[^\n]{0,40})?\z")
_SHORTEST_LIMIT = 64


class Hit(NamedTuple):
    start: int
    end: int
    type: str
    score: float


# Given a decoded text and a place in it: the value's exact place and its score, or None.
Found = tuple[int, int, float] | None
Check = Callable[[bytes, int, int], Found]


def is_cut_at(text: bytes, end: int) -> bool:
    """Whether a length limit may have ended the text here."""
    return len(text) - end < 64 and end >= _SHORTEST_LIMIT and _CUT_END.occurs_in(text[end:])


def _as_matched(text: bytes, start: int, end: int) -> Found:
    return start, end, CERTAIN


class Rule:
    """One way in which one type of value is written.

    `pattern` finds candidates (its group, if it has one) and `check` decides on each.
    `screen` is a short pattern that occurs wherever the rule finds something. It must hold in raw
    JSON and in serialized protobuf too, so it has no anchors or word boundaries.
    A rule with a `cue` runs only on texts in which that pattern occurs as well.
    """

    def __init__(
        self, type: str, pattern: str, check: Check = _as_matched, *, screen: str, cue: str = "", in_urls: bool = False
    ) -> None:
        self.type = type
        self.pattern = Pattern(pattern)
        self.check = check
        self.screen = screen
        self.cue = cue
        self.in_urls = in_urls  # percent-encoding may be all that tells the value from what surrounds it

    def find(self, text: bytes) -> list[Hit]:
        hits = []
        for start, end in self.pattern.spans(text):
            if found := self.check(text, start, end):
                hits.append(Hit(found[0], found[1], self.type, found[2]))
        return hits


class RuleSet:
    """Finds values in raw text, through its escapes. Safe to share between threads."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        by_screen: dict[str, list[Rule]] = {disguise: [] for disguise in DISGUISES}
        self._cues: dict[str, int] = {}
        for rule in rules:
            by_screen.setdefault(rule.screen, []).append(rule)
            if rule.cue:
                self._cues.setdefault(rule.cue, len(self._cues))
        self.screen = tuple(by_screen)
        self._rules = list(by_screen.values())
        self._escaped = len(self._rules)

    @cached_property
    def _screens(self) -> PatternSet:
        return PatternSet([*self.screen, ESCAPED])

    @cached_property
    def _cue_words(self) -> PatternSet:
        return PatternSet(self._cues)

    def find_in_bytes(self, raw: bytes) -> list[Hit]:
        """The values in order and without overlaps, with offsets in bytes."""
        fired = self._screens.matching(raw)
        if self._escaped not in fired:
            return disjoint(self._run(self._rules_for(raw, fired), raw)) if fired else []
        if len(fired) == 1:
            return []
        decoded = Decoded(raw)
        rules = self._rules_for(decoded.text, self._screens.matching(decoded.text))
        hits = self._run_decoded(rules, decoded)
        if b"%" in raw and (url_rules := [rule for rule in rules if rule.in_urls]):
            hits += self._run_decoded(url_rules, Decoded(raw, backslashes_only=True))
        return disjoint(hits)

    def find(self, text: str) -> list[Hit]:
        """The same, with offsets in code points."""
        raw = to_utf8(text)
        hits = self.find_in_bytes(raw)
        return hits if not hits or len(raw) == len(text) else _in_code_points(raw, hits)

    def _rules_for(self, text: bytes, fired: list[int]) -> list[Rule]:
        rules = [rule for index in sorted(fired) if index != self._escaped for rule in self._rules[index]]
        if not any(rule.cue for rule in rules):
            return rules
        cued = self._cue_words.matching(text)
        return [rule for rule in rules if not rule.cue or self._cues[rule.cue] in cued]

    @staticmethod
    def _run(rules: Sequence[Rule], text: bytes) -> list[Hit]:
        return [hit for rule in rules for hit in rule.find(text)]

    def _run_decoded(self, rules: Sequence[Rule], decoded: Decoded) -> list[Hit]:
        return [
            Hit(*decoded.raw_span(hit.start, hit.end), hit.type, hit.score) for hit in self._run(rules, decoded.text)
        ]


def disjoint(hits: list[Hit]) -> list[Hit]:
    """Hits in order, covering the same text once. The wider one wins, then the surer one."""
    if len(hits) < 2:
        return hits
    kept: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end, -hit.score)):
        if not kept or hit.start >= kept[-1].end:
            kept.append(hit)
        elif hit.end > kept[-1].end or hit.score > kept[-1].score <= CUT:
            last = kept[-1]
            surer = hit if hit.score > last.score else last
            kept[-1] = Hit(last.start, max(last.end, hit.end), surer.type, surer.score)
    return kept


def _in_code_points(raw: bytes, hits: list[Hit]) -> list[Hit]:
    converted = []
    position = end = 0
    for hit in hits:
        start = end + len(from_utf8(raw[position : hit.start]))
        end = start + len(from_utf8(raw[hit.start : hit.end]))
        position = hit.end
        converted.append(Hit(start, end, hit.type, hit.score))
    return converted
