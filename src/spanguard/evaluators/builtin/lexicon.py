"""Reads text as sentences and whole words, and sees through the usual ways of disguising the words of a list."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from spanguard.detectors.data_files import entries

WordSpan = tuple[str, int, int]  # in lower case and undisguised, with its place in the text

_SYMBOLS = "@$*!#"
_INVISIBLE = "\u00ad\u0300-\u036f\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff"
_TOKEN = re.compile(rf"[\w{_SYMBOLS}{_INVISIBLE}]+")
_PLAIN = re.compile(r"\w+")
_REPEATS = re.compile(r"(.)\1+")
_STRETCHED = re.compile(r"([a-z])\1\1")
_SENTENCE = re.compile(r"(?=\S)(?:[^.!?。！？।\n]++|[.!?](?=\w))++[.!?。！？।]*+")
_LONGEST = 32
_LOOK_ALIKES = str.maketrans("аеорсухіѕкмтнυοαιкıƒ", "aeopcyxiskmthuoaikif")
_LEET = [str.maketrans("@$!#013457", f"asi*o{one}east") for one in "il"]


def read_word_list(name: str) -> dict[str, set[str]]:
    """A shipped list's entries by kind."""
    kinds: dict[str, set[str]] = {}
    for kind, listed in entries("spanguard.evaluators", name):
        for stem, *endings in (entry.replace("_", " ").split("/") for entry in listed.split()):
            kinds.setdefault(kind, set()).update(stem + ending for ending in ["", *endings])
    return kinds


def sentence_spans(text: str) -> list[tuple[int, int]]:
    return [sentence.span() for sentence in _SENTENCE.finditer(text)]


class Lexicon:
    """A word list that recognises its words in disguise."""

    def __init__(self, listed: Iterable[str]) -> None:
        self._known = frozenset(entry for entry in listed if " " not in entry)
        self._by_letters: dict[str, str] = {}
        self._by_shape: dict[tuple[str, int], list[str]] = {}
        for word in sorted(self._known, key=lambda word: (len(word), word)):
            self._by_letters.setdefault(_REPEATS.sub(r"\1", word), word)
            self._by_shape.setdefault((word[0], len(word)), []).append(word)

    def words(self, text: str) -> list[WordSpan]:
        """Every word of the text. One that disguises a listed word is given as that word."""
        spaced = text.replace("_", " ").replace("\\n", "  ").replace("\\t", "  ")
        found: list[WordSpan] = []
        letters: list[WordSpan] = []
        for token in _TOKEN.finditer(spaced):
            written, (start, end) = token[0].lower(), token.span()
            if letters and (len(written.rstrip("!")) > 1 or start - letters[-1][2] > 1):
                found += self._spelled_out(letters)
                letters = []
            if len(written.rstrip("!")) <= 1:
                letters.append((written[0], start, start + 1))
            elif written.isascii() and written.isalpha() and not _STRETCHED.search(written):
                found.append((written, start, end))
            elif word := self._undisguised(written):
                found.append((word, start, end))
            else:
                found += [(part[0].lower(), *part.span()) for part in _PLAIN.finditer(spaced, start, end)]
        return found + self._spelled_out(letters)

    def _spelled_out(self, letters: list[WordSpan]) -> list[WordSpan]:
        """Joins `w o r d` and `w.o.r.d`. The words "a" and "I" may stand next to it."""
        if len(letters) < 3:
            return letters
        for first, last in ((0, len(letters)), (1, len(letters)), (0, len(letters) - 1)):
            run = letters[first:last]
            if len(run) > 2 and (word := self._undisguised("".join(letter for letter, _, _ in run))):
                return [*letters[:first], (word, run[0][1], run[-1][2]), *letters[last:]]
        return [("".join(letter for letter, _, _ in letters), letters[0][1], letters[-1][2])]

    def _undisguised(self, written: str) -> str | None:
        if not written.isascii() and written not in self._known:
            written = _folded(written)
        if len(written) > _LONGEST:
            written = _REPEATS.sub(r"\1\1\1", written)
        for reading in _readings(written):
            if reading in self._known:
                return reading
            # Only a tripled letter is a disguise: "assess" and "Shiite" are words.
            word = self._by_letters.get(_REPEATS.sub(r"\1", reading)) if _STRETCHED.search(reading) else None
            if word and _stretches(word, reading):
                return word
            if "*" in reading and len(reading) > 3 and reading[-1] != "*":
                for word in self._by_shape.get((reading[0], len(reading)), ()):
                    if all(seen in ("*", letter) for seen, letter in zip(reading, word, strict=True)):
                        return word
        return None


def _folded(written: str) -> str:
    decomposed = unicodedata.normalize("NFKD", written).lower()
    bare = "".join(each for each in decomposed if unicodedata.category(each) not in ("Mn", "Cf"))
    # A word that is all Cyrillic or Greek is a word of that language.
    return bare.translate(_LOOK_ALIKES) if any(map(str.isascii, bare)) else bare


def _readings(written: str) -> Iterator[str]:
    bare = written.rstrip("!")
    if bare.startswith("*"):
        bare = bare.strip("*!")  # Markdown emphasis
    yield bare
    # With more digits than this it is a part number, such as A55.
    if not bare.isalpha() and 0 < sum(map(str.isalpha, bare)) >= sum(map(str.isdigit, bare)):
        yield from (bare.translate(table) for table in _LEET)


def _stretches(word: str, written: str) -> bool:
    rest = iter(written)
    return all(letter in rest for letter in word)
