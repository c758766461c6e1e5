"""Swear words and slurs, from a word list."""

from collections.abc import Iterator, Sequence
from functools import cache

from pydantic import BaseModel, Field

from spanguard.evaluators.base import Condition, Environment, Evaluation, Match, Scanner, Section
from spanguard.evaluators.builtin.lexicon import Lexicon, WordSpan, read_word_list
from spanguard.model.interaction import Interaction, Passage
from spanguard.model.verdict import Severity

_SEVERITIES: dict[str, Severity] = {"mild": "low", "obscene": "medium", "slur": "high"}
_INSIDE_ANY_WORD = "fuck"  # the one entry that no innocent word contains


class SwearWords:
    """The shipped list, with its rules for words that also have an innocent sense."""

    def __init__(self) -> None:
        listed = read_word_list("profanity")
        self._kinds = {entry: kind for kind in _SEVERITIES for entry in listed[kind]}
        self._ambiguous = {entry: kind for kind in _SEVERITIES for entry in listed.get(f"ambiguous {kind}", ())}
        self._leads, self._innocent = listed["lead"], listed["innocent"]
        self.entries = self._kinds.keys() | self._ambiguous.keys()
        self._last_words = {entry.split()[-1] for entry in self.entries}

    def among(self, words: Sequence[WordSpan], text: str) -> Iterator[tuple[str, WordSpan]]:
        """The kind and place of each swear word or phrase."""
        for at, (word, start, end) in enumerate(words):
            if word not in self._last_words:
                if _INSIDE_ANY_WORD in word and word.isalpha() and len(word) <= 32:
                    yield "obscene", words[at]
                continue
            before = words[at - 1][0] if at else ""
            touching = at + 1 < len(words) and text[end : words[at + 1][1]] in (" ", "-")
            if f"{before} {word}" in self._innocent or (touching and f"{word} {words[at + 1][0]}" in self._innocent):
                continue
            if word in self._ambiguous:
                written = text[start:end]
                disguised = written.isascii() and not written.strip("!*").isalpha()
                if disguised or len(words) == 1 or (before in self._leads and not written.istitle()):
                    yield self._ambiguous[word], words[at]
                continue
            for first in range(max(at - 2, 0), at + 1):
                phrase = " ".join(each for each, _, _ in words[first : at + 1])
                if phrase in self._kinds:
                    yield self._kinds[phrase], (phrase, words[first][1], end)
                    break


@cache
def swear_words() -> SwearWords:
    return SwearWords()


class Safety(BaseModel):
    is_safe: bool


class ProfanityDetector(Scanner):
    """Finds swear words and slurs as whole words, also when they are disguised."""

    class Options(Section):
        allow: list[str] = Field(default_factory=list, description="Words and phrases of the list that may pass.")

    cacheable = True
    hold_back = 32
    Result = Safety
    targets = ("input", "output")
    pass_when = Condition(field="is_safe", is_true=True)

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self._allowed = {entry.lower() for entry in options.allow}
        self._lexicon = Lexicon(swear_words().entries)

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        found = swear_words().among(self._lexicon.words(passage.text), passage.text)
        return [
            Match(passage, start, end, "slur" if kind == "slur" else "profanity", _SEVERITIES[kind], hint=word)
            for kind, (word, start, end) in found
            if word not in self._allowed
        ]

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        explanation = f"swear words or slurs: {len(matches)}" if matches else ""
        return Evaluation(Safety(is_safe=not matches), float(bool(matches)), explanation, matches)
