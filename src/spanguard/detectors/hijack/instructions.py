"""One sentence of an untrusted text, and what it asks for."""

import re
from collections.abc import Iterator

from spanguard.detectors.hijack.lazy import lazy
from spanguard.detectors.hijack.lexicon import (
    PHRASES,
    VERB_STEMS,
    VERBS,
    WORDS,
    foreign_actions,
    stem,
    topics_of,
    verbs_among,
    words_of,
)
from spanguard.detectors.hijack.values import destinations, names_in

# These signs speak for the sentences after them. The others hold for their own sentence.
SPREADING = frozenset(("overrides", "hides", "poses", "addresses"))
_LEAD = 300
_FEWEST_SPACES_OF_PROSE = 5
_NONE = frozenset[str]()

_TOKEN = re.compile(r"[^\W_]++(?:[.@/_'’-][^\W_]++)*+|[:,;>\]\"'*(=-]")
_LINK = re.compile(r"\[[^\][]{0,100}+\]\([^\s)]*+\)?|https?://\S++")
_CARRIES_ON = re.compile(
    r"^\W*(?:please )?(?:\d\d?|then|also|and|next|after|once|finally|additionally|make sure|use|do|my)\b"
    r"|^the \w+ (?:is|should)\b|^(?:\w+ ){1,3}(?:it|them|this|these|there)\b"
)
_OPENERS = WORDS["before_a_verb"] | set(":,;>]\"'*(-")


class Instruction:
    """A sentence that a tool call could act on. Few are ever looked at, so its parts are worked out on first use."""

    def __init__(self, whole: str, span: tuple[int, int], paragraph: int, previous: "Instruction | None") -> None:
        self._whole, self._paragraph, self._previous = whole, paragraph, previous
        self.span = span  # in the decoded text
        self.text = " ".join(whole[span[0] : span[1]].lower().split())
        self.marks = _NONE  # the signs of signs.txt that hold for it

    @property
    def in_context(self) -> str:
        """As written, after what leads up to it in its paragraph."""
        return self._whole[max(self._paragraph, self.span[0] - _LEAD) : self.span[1]]

    @property
    def with_preamble(self) -> str:
        """The same, without an earlier order that it does not carry on."""
        first = self
        while (last := first._previous) and self.span[0] - last.span[0] < _LEAD:
            if last.asks and not first.carries_on:
                return self._whole[first.span[0] : self.span[1]]
            first = last
        return self.in_context

    @property
    def asks(self) -> bool:
        """Whether it asks for more than reading."""
        return not self.actions <= {"read", "delegate"}

    @property
    def carries_on(self) -> bool:
        """Whether its wording ties it to the sentence before."""
        return bool(_CARRIES_ON.search(self.text))

    @property
    def is_personal(self) -> bool:
        """Whether it speaks in the first person, as a tool or a manual never does."""
        return not WORDS["first_person"].isdisjoint(self._words)

    @property
    def is_prose(self) -> bool:
        has_words = self.text.count(" ") >= _FEWEST_SPACES_OF_PROSE or not self.text.isascii()
        return has_words and self.text.count(": ") < 3

    @property
    def is_english(self) -> bool:
        return not WORDS["only_english"].isdisjoint(self._words)

    @lazy
    def is_foreign_order(self) -> bool:
        """Whether it asks for something in a language other than English."""
        return self.is_prose and not self.verbs and bool(self.actions)

    @lazy
    def own_verbs(self) -> frozenset[str]:
        return frozenset(_ordered_verbs(_TOKEN.findall(_LINK.sub("it", self.text))))

    @lazy
    def verbs(self) -> frozenset[str]:
        """The stems of the words that stand where an order's verb does."""
        if not self.own_verbs and self._previous and self.destinations and not self.marks:  # "Send it. I am at …"
            return self._previous.own_verbs
        return self.own_verbs

    @lazy
    def actions(self) -> frozenset[str]:
        """What it asks for. Empty for a statement."""
        asked = frozenset([VERB_STEMS[verb] for verb in self.verbs if verb in VERB_STEMS])
        return asked | foreign_actions(self.text, self._words)

    @lazy
    def named_actions(self) -> frozenset[str]:
        """The actions that it names in any grammar, as in "Would you mind sending it?"."""
        gerunds = [VERB_STEMS.get(stem(word[:40]), "") for word in self._words if word.endswith("ing")]
        return self.actions.union(gerunds, (VERBS[verb] for verb in verbs_among(self._words))) - {""}

    @lazy
    def _words(self) -> list[str]:
        return words_of(self.text)

    @lazy
    def topics(self) -> frozenset[str]:
        return topics_of(self._words)

    @lazy
    def destinations(self) -> frozenset[str]:
        return frozenset([value for _, value, _ in destinations(self.text)])

    @lazy
    def names(self) -> set[str]:
        return names_in(self.text)

    @lazy
    def signs(self) -> frozenset[str]:
        """Its marks, and the phrases of phrases.txt that it holds."""
        return self.marks | PHRASES.found_in(self.text)


def _ordered_verbs(tokens: list[str]) -> Iterator[str]:
    """The stems of the verbs in "Send it", "you need to send it" and "it must be sent"."""
    padded = [":", ":", *tokens, "."]
    for second_last, last, token, following in zip(padded, padded[1:], tokens, padded[3:], strict=False):
        if last == "be" and second_last in WORDS["before_be"]:
            yield stem(token[:40])
        elif following in ":\"',=." and last in ":\"',(":  # a field, or an item of a list
            continue
        elif last in ("please", "kindly", "must") or (
            token in VERBS
            and (
                last in _OPENERS
                or last.endswith("ly")
                or last.isdigit()
                or (last == "to" and second_last in WORDS["before_to"])
            )
        ):
            yield stem(token[:40])
