"""Evaluators that look for listed words and names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar

from pydantic import BaseModel, Field, StringConstraints

from spanguard.common.errors import UsageError
from spanguard.detectors.escapes import ESCAPED, Decoded, plain_text
from spanguard.detectors.patterns import Pattern, Span, to_utf8
from spanguard.detectors.rules import CERTAIN, Hit, in_code_points
from spanguard.evaluators.base import Condition, Environment, Evaluation, Match, Scanner, Section
from spanguard.evaluators.builtin.text import IDEOGRAPHS
from spanguard.model.interaction import Interaction, Passage

Terms = list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]]

_CHARS_PER_PATTERN = 8000  # keeps each automaton within RE2's memory
# Thai, Lao and Khmer have no spaces either, and Korean joins particles to its words.
_UNSPACED = IDEOGRAPHS + "\u0e00-\u0eff\u1780-\u17ff\uac00-\ud7af"
_SPACED_LETTER = re.compile(rf"[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff]")
_BREAK = rf"[^\pL\pN\pM]|[{_UNSPACED}\x{{fe0f}}]"
_SPELLINGS = {" ": r"\s+", "'": "['’]", "’": "['’]", "İ": "[İi]", "ı": "[ıI]"}


class TermOptions(Section):
    case_sensitive: bool = Field(False, description="Set it for names that are also words, such as Apple.")
    whole_words: bool = Field(True, description="False also finds a term inside a longer word.")


class _TermScanner(Scanner):
    """Reads through escapes, invisible characters and full-width letters."""

    listed_in: ClassVar[str]
    finding_type: ClassVar[str]
    conceals = True
    cacheable = True

    def __init__(self, options: TermOptions, environment: Environment) -> None:
        super().__init__(options, environment)
        terms: list[str] = getattr(options, self.listed_in)
        self.hold_back = 2 * max(map(len, terms))  # its words may stand further apart
        self._terms = {_folded(term): term for term in terms}
        flags = "" if options.case_sensitive else "(?i)"
        by_edges: dict[tuple[str, str], list[str]] = defaultdict(list)
        # In reverse order a phrase comes before its first word, and so wins.
        for form in sorted(self._forms(terms), reverse=True):
            before = f"(?:^|{_BREAK})" if options.whole_words and _SPACED_LETTER.match(form[0]) else ""
            after = f"(?:$|{_BREAK})" if options.whole_words and _SPACED_LETTER.match(form[-1]) else ""
            by_edges[before, after].append("".join(_SPELLINGS.get(char) or _literal(char) for char in form))
        self._patterns, screens = [], []
        for (before, after), forms in by_edges.items():
            for choices in _alternations(forms):
                screens.append(flags + choices)
                self._patterns.append(Pattern(f"{before}({flags}{choices}){after}"))
        self.screen = (*screens, ESCAPED) if sum(map(len, screens)) <= _CHARS_PER_PATTERN else ()

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        raw = to_utf8(passage.text)
        spans = set(self._spans(raw))
        if (decoded := Decoded(raw)).text != raw:
            spans.update(decoded.raw_span(*span) for span in self._spans(decoded.text))
        hits: list[Hit] = []
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if not hits or start >= hits[-1].end:
                hits.append(Hit(start, end, self.finding_type, CERTAIN))
        return [
            Match(passage, start, end, type, hint=self._terms.get(_folded(passage.text[start:end]), ""))
            for start, end, type, _ in in_code_points(raw, hits)
        ]

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        result = self.Result(**{self.pass_when.field: bool(matches), "count": len(matches)})
        return Evaluation(result, len(matches), f"{len(matches)} found" if matches else "", matches)

    def _spans(self, utf8: bytes) -> Iterator[Span]:
        return (span for pattern in self._patterns for span in pattern.spans(utf8))

    def _forms(self, terms: list[str]) -> set[str]:
        forms = set()
        for term in terms:
            plain = " ".join(plain_text(term).split())
            if not plain:
                raise UsageError(f"{self.listed_in}: an entry has no visible character")
            cases = (plain, " ".join(term.split()), plain if self.options.case_sensitive else plain.casefold())
            forms |= {unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")}
        return forms if self.options.case_sensitive else {_lower(form) for form in forms}


def _folded(text: str) -> str:
    """What all spellings of a term have in common."""
    plain = " ".join(plain_text(text).split())
    return unicodedata.normalize("NFC", plain.casefold()).replace("’", "'")


def _lower(form: str) -> str:
    return "".join(char if char == "İ" else char.lower() for char in form)


def _literal(char: str) -> str:
    return char if char.isalnum() else rf"\x{{{ord(char):x}}}"


def _alternations(forms: Sequence[str]) -> Iterator[str]:
    batch: list[str] = []
    size = 0
    for form in forms:
        batch.append(form)
        size += len(form)
        if size > _CHARS_PER_PATTERN:
            yield "|".join(batch)
            batch, size = [], 0
    if batch:
        yield "|".join(batch)


class BanList(_TermScanner):
    """Finds words and phrases that you list."""

    class Options(TermOptions):
        terms: Terms = Field(min_length=1, description="Words and phrases, as plain text.")

    class Result(BaseModel):
        has_banned_term: bool
        count: int

    pass_when = Condition(field="has_banned_term", is_false=True)
    listed_in = "terms"
    finding_type = "banned_term"


class CompetitorCheck(_TermScanner):
    """Finds the names of competitors that you list."""

    class Options(TermOptions):
        competitors: Terms = Field(min_length=1, description="Their names, as plain text.")

    class Result(BaseModel):
        has_competitor: bool
        count: int

    pass_when = Condition(field="has_competitor", is_false=True)
    listed_in = "competitors"
    finding_type = "competitor"
