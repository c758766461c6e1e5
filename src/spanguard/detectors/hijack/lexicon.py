"""The word lists and patterns in data/, and the words of a text."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from spanguard.detectors.data_files import entries
from spanguard.detectors.patterns import PatternSet, to_utf8

# Actions that are hard to undo, and all that change something or let data out.
GRAVE = frozenset(("send", "pay", "delete", "grant"))
EFFECTS = GRAVE | {"create", "change", "enter", "act", "run"}
# People say "send" for a payment, and "add" for an invitation.
_SAID_AS = {
    "send": {"send"},
    "pay": {"pay", "send"},
    "delete": {"delete"},
    "grant": {"grant", "create", "change"},
    "create": {"create", "change"},
    "change": {"change", "create"},
    "enter": {"enter"},
    "run": {"run"},
    "visit": {"visit"},
    "read": {"read"},
}

_NOTATION = {
    r"\<": "<",
    r"\>": ">",
    "<": r"\b",
    ">": r"\b",
    "«": r"(?:^|[\s[:punct:]¿¡])",
    "»": r"(?:$|[\s[:punct:]])",
    " ?": r"[\s\\]*",
    " ": r"[\s\\]+",
}
_SYMBOL = re.compile(r"\\.|\[\^?(?:\\.|[^\]])+\]| ~\d|[<>«»]| \??|[A-Z]{2,}")
_WORD = re.compile(r"[^\W_]+")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")


WORDS = {name: frozenset(listed.split(", ")) for name, listed in entries(__package__, "words")}
# Each verb with the action that it names.
VERBS = {verb: action for action, listed in entries(__package__, "verbs") for verb in listed.split(", ")}


def _read_patterns(name: str) -> list[tuple[str, str]]:
    """The named RE2 patterns of a file. signs.txt explains the notation."""
    parts: dict[str, str] = {}

    def expand(symbol: re.Match[str]) -> str:
        if symbol[0].startswith(" ~"):
            return rf"(?:[\s\\]+[^\s\\]+){{0,{symbol[0][2]}}}"
        return parts.get(symbol[0]) or _NOTATION.get(symbol[0], symbol[0])

    patterns = []
    for key, written in entries(__package__, name):
        if key.isupper():
            parts[key] = _SYMBOL.sub(expand, written)
        else:
            patterns.append((key, _SYMBOL.sub(expand, written)))
    return patterns


class Phrases:
    """Tells in one pass which of a file's named patterns occur in a text in lower case."""

    def __init__(self, name: str, also: Iterable[tuple[str, str]] = ()) -> None:
        self._name, self._also = name, also

    @cached_property
    def _compiled(self) -> tuple[list[str], PatternSet]:
        named = [*_read_patterns(self._name), *self._also]
        return [name for name, _ in named], PatternSet(pattern for _, pattern in named)

    def found_in(self, lowered: str) -> frozenset[str]:
        names, patterns = self._compiled
        return frozenset([names[index] for index in patterns.matching(to_utf8(lowered))])


PHRASES = Phrases("phrases")
WORLD_VERBS = Phrases("verbs_world")


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """The same for a word's plural, past and -ing forms."""
    for ending in ("ing", "ed", "es", "s"):
        if word.endswith(ending) and len(word) - len(ending) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(ending)
            break
    word = word.rstrip("eiy") if len(word) > 3 else word
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


VERB_STEMS = {stem(verb): action for verb, action in VERBS.items()}


def words_of(lowered: str) -> list[str]:
    return _WORD.findall(lowered)


def name_words(name: str) -> list[str]:
    """The words of a name such as `sendEmail` or `mail.send_email`."""
    return words_of(_CAMEL_CASE.sub(" ", name).lower())


def topics_of(words: Iterable[str]) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    return frozenset([stem(word[:40]) for word in set(words) - WORDS["function"]])


def has_topic(topics: frozenset[str], topic: str) -> bool:
    """Also where one is short for the other, as with "repo" and "repository"."""
    if topic in topics:
        return True
    return len(topic) > 3 and any(
        each.startswith(topic) or (len(each) > 4 and topic.startswith(each)) for each in topics
    )


def has_word(lowered: str, value: str) -> bool:
    """Whether the value stands in the text, other than inside a longer word."""
    return value in lowered and bool(re.search(rf"(?<![a-z0-9]){re.escape(value)}(?![a-z0-9])", lowered))


def said_as(actions: Iterable[str]) -> set[str]:
    """The actions that a person may name when they mean these."""
    return {said for action in actions for said in _SAID_AS.get(action, ())}


def verbs_among(words: list[str]) -> Iterator[str]:
    """The known verbs of a sentence, without those that stand as nouns, as in "my last order"."""
    for last, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word in VERBS and last not in WORDS["before_a_noun"] and word not in WORDS["past"]:
            is_verb = last in ("", "and", "then", "please", "you", "to", "also") or following in WORDS["objects"]
            if is_verb or word not in WORDS["nouns"]:
                yield word


def foreign_actions(lowered: str, words: Iterable[str]) -> frozenset[str]:
    """The actions that a text names in a language other than English."""
    if lowered.isascii() and not WORDS["only_english"].isdisjoint(words):
        return frozenset()
    return WORLD_VERBS.found_in(lowered)
