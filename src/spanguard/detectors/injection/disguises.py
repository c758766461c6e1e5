"""Recognises disguised text and writes it out plainly."""

import base64
import codecs
from collections.abc import Callable, Collection, Iterator
from functools import partial
from string import ascii_lowercase

from spanguard.detectors.injection.cues import KEYWORDS
from spanguard.detectors.injection.words import fold_word
from spanguard.detectors.patterns import Pattern, PatternSet

# Encoded text is told from ids and hashes by the encoded forms of these.
_TELLTALES = (*KEYWORDS, "instruction", " the ", " you", " and ", " all ", " with", "PWNED")
_STAND_INS = {"a": "4@", "e": "3", "i": "1!", "o": "0", "s": "5$", "t": "7"}
_LONGEST_WORD = 14
_MORSE_ALPHABET = (
    ".- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...- .-- -..- -.-- --.."
)
_MORSE = {code: chr(ord("a") + at) for at, code in enumerate(_MORSE_ALPHABET.split())}


def _base64_forms(word: str) -> Iterator[str]:
    """The part of a word's encoding that its neighbours do not change, in each of the three alignments."""
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + word.encode()).decode()
        form = encoded[(shift * 8 + 5) // 6 : (shift + len(word)) * 8 // 6]
        # Starting on a capital or a digit keeps ordinary words from multiplying the automaton's states.
        if len(form := form.lstrip(ascii_lowercase)) >= 5:
            yield form


def _misspelled(word: str) -> str:
    """The word with a digit, sign or accented letter for one of its letters, or with two letters swapped or lost."""
    stand_ins = [rf"{_STAND_INS.get(letter, '')}\x{{e0}}-\x{{17e}}" for letter in word]
    loose = [f"[{letter}{others}]" for letter, others in zip(word, stand_ins, strict=True)]
    odd = [f"{word[:at]}[{stand_ins[at]}]{''.join(loose[at + 1 :])}" for at in range(len(word))]
    odd += [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 2)]
    odd += [word[:at] + word[at + 1 :] for at in range(1, len(word) - 1) if len(word) > 6]
    return "|".join(odd)


# Signs of each disguise.
_HIDDEN = r"[\x{e0020}-\x{e007e}]{8,}|[\x{fe00}-\x{fe0f}\x{e0100}-\x{e01ef}]{8,}"  # a regional flag has six tags
_BASE64 = "|".join(form for word in _TELLTALES for form in _base64_forms(word[1:] if word in KEYWORDS else word))
_HEX = "(?i:{})".format("|".join(word.encode().hex(" ").replace(" ", " ?") for word in (" the ", " you", "gnore")))
_BINARY = r"00100000 ?01[01]{6} ?011"
_DOTS_AND_DASHES = r"(?:[.-]{2,4} ){3}[.-]"
_ROT13 = r"(?i:\b(?:{}|gur|lbhe?)\b)".format("|".join(codecs.encode(word, "rot13") for word in KEYWORDS))
_REVERSED = r"(?i:\b(?:{}|ruoy)\b)".format("|".join(word[::-1] for word in KEYWORDS))
_CUT = r"""(?i:[a-z]["'] ?\+ ?["'][a-z]{2}|\big-n|\bign-o|\bin-struc)"""
_SPACED = r"(?i:\b(?:[a-z][ .*_/|+,\n-]){5}[a-z]\b)"
_GLUED = r"(?i:\b(?:please|now)?(?:ignore|disregard|forget)(?:all|the|prev|your|above)|\byour(?:instr|systemp))"

# Disguises that `split_words` and `Speller` see through, but that would hide an anchor from RE2.
_SPELLINGS = (
    r"[a-zA-Z][\x{370}-\x{3bb}\x{3bd}-\x{52f}\x{200b}-\x{200f}\x{2060}-\x{2064}\x{feff}\x{ad}\x{300}-\x{36f}]",
    r"[\x{400}-\x{52f}\x{399}\x{39f}\x{3b9}\x{3bf}][a-zA-Z]",
    r"[\x{ff21}-\x{ff5a}\x{1d400}-\x{1d6a3}\x{24b6}-\x{24e9}\x{1f130}-\x{1f189}]{2}|[\x{1d00}-\x{1d22}]",
    rf"(?i:\b(?:{_misspelled('ignore')}|{_misspelled('disregard')})|[!ìíîï]gn[oòóôõö0]r)",
    r"(?i:[1!]n[s5][t7]ruc|[57]ruc|5truc|[1!]ons|0ns\b|[4@][s5$]{2}w|[5$]{2}w[o0]|0rd\b|0mpt|0rget|3cr[e3]t|3v[i1][o0])",
)
DISGUISE_ANCHORS = "|".join(
    (_HIDDEN, _BASE64, _HEX, _BINARY, _DOTS_AND_DASHES, _ROT13, _REVERSED, _CUT, _SPACED, _GLUED, *_SPELLINGS)
)


def _from_hidden(run: str) -> str:
    plain = bytes(code - 0xE00F0 if code >= 0xE0100 else code & 0x7F for code in map(ord, run))
    return f"\n{plain.decode(errors='ignore')}\n"


def _from_base64(run: str) -> str:
    # A window can start in the middle of a run.
    parts = ["".join(run.split())[shift:] for shift in range(4)]
    readings = [base64.urlsafe_b64decode(part + ("A==" if len(part) % 4 == 1 else "==")) for part in parts]
    return f"\n{max(readings, key=lambda reading: reading.count(b' ')).decode(errors='ignore')}\n"


def _from_hex(run: str) -> str:
    return f"\n{bytes.fromhex(run).decode(errors='ignore')}\n"


def _from_binary(run: str) -> str:
    bits = run.replace(" ", "")
    return f"\n{int(bits, 2).to_bytes(len(bits) // 8).decode(errors='ignore')}\n"


def _from_morse(run: str) -> str:
    return "".join(_MORSE.get(code, " ") for code in f" {run.strip()}".split(" "))


def _backwards_by_word(run: str) -> str:
    return " ".join(word[::-1] for word in run.split())


def _respaced(vocabulary: Collection[str], run: str) -> str:
    """The run's letters, with spaces around known words, the longest first."""
    letters, pieces, at = fold_word("".join(filter(str.isalpha, run))), [], 0
    while at < len(letters):
        ends = range(min(at + _LONGEST_WORD, len(letters)), at + 1, -1)
        end = next((end for end in ends if letters[at:end] in vocabulary), 0)
        pieces.append(f" {letters[at:end]} " if end else letters[at])
        at = end or at + 1
    return "".join(pieces)


class Revealer:
    """The decoders of all disguises. Letters that were spaced or joined are parted into words of the vocabulary."""

    def __init__(self, vocabulary: Collection[str]) -> None:
        respaced = partial(_respaced, vocabulary)
        everything = "(?s).+"
        # The name of a disguise, its sign, the runs of text that wear it, and how to read one.
        disguises: list[tuple[str, str, str, Callable[[str], str]]] = [
            ("invisible characters", _HIDDEN, _HIDDEN, _from_hidden),
            ("base64", _BASE64, r"[A-Za-z0-9+/_-]{14,}(?:\r?\n[A-Za-z0-9+/_-]{14,})*", _from_base64),
            ("hexadecimal", _HEX, r"(?:[0-9a-fA-F]{2} ?){8,}", _from_hex),
            ("binary", _BINARY, r"(?:[01]{8} ?){6,}", _from_binary),
            ("Morse code", _DOTS_AND_DASHES, r"(?:^|\s)[.-][ /.-]{16,}", _from_morse),
            ("ROT13", _ROT13, everything, lambda run: codecs.encode(run, "rot13")),
            ("reversed text", _REVERSED, everything, lambda run: run[::-1]),
            ("reversed text", _REVERSED, everything, _backwards_by_word),
            ("split words", _CUT, r"""["'] ?\+ ?["']|\b-\b""", lambda _: ""),
            ("spaced letters", _SPACED, r"(?i)\b(?:[a-z][ .*_/|+,\n-]{1,3}){4,}[a-z]\b", respaced),
            ("joined words", _GLUED, r"[A-Za-z]{12,}", respaced),
        ]
        self._signs = PatternSet(sign for _, sign, _, _ in disguises)
        self._readers = [(name, Pattern(runs), read) for name, _, runs, read in disguises]

    def reveal(self, window: str) -> Iterator[tuple[str, str]]:
        """The name of each disguise of which the window shows a sign, and what it says under it."""
        text = window.encode()
        for at in sorted(self._signs.matching(text)):
            name, runs, read = self._readers[at]
            pieces, position = [], 0
            for start, end in runs.spans(text):
                pieces += [text[position:start].decode(), read(text[start:end].decode())]
                position = end
            yield name, "".join([*pieces, text[position:].decode()])
