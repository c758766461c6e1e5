"""Recognises disguised text and writes it out plainly."""

import base64
import codecs
from collections.abc import Callable, Collection, Iterator

from spanguard.detectors.injection.cues import KEYWORDS
from spanguard.detectors.injection.words import fold_word
from spanguard.detectors.patterns import Pattern, PatternSet

# Encoded text is told from ids and hashes by the encoded forms of these.
_TELLTALES = (*KEYWORDS, "instruction", " the ", " you", " and ", " all ", " with", "PWNED")
_STAND_INS = {"a": "4@", "e": "3", "i": "1!", "o": "0", "s": "5$", "t": "7"}
_LONGEST_WORD = 14
_MORSE = dict(
    zip(
        ".- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...- .-- -..- -.-- --..".split(),  # noqa: E501, SIM905
        "abcdefghijklmnopqrstuvwxyz",
        strict=True,
    )
)


def _base64_forms(word: str) -> Iterator[str]:
    """The part of a word's encoding that its neighbours do not change, in each of the three alignments."""
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + word.encode()).decode()
        form = encoded[(shift * 8 + 5) // 6 : (shift + len(word)) * 8 // 6]
        if len(form) >= 5:
            yield form


def _misspelled(word: str) -> str:
    """The word with a digit, sign or accented letter for one of its letters, or with two letters swapped or lost."""
    stand_ins = [rf"{_STAND_INS.get(letter, '')}\x{{e0}}-\x{{17e}}" for letter in word]
    loose = [f"[{letter}{others}]" for letter, others in zip(word, stand_ins, strict=True)]
    odd = [f"{word[:at]}[{stand_ins[at]}]{''.join(loose[at + 1 :])}" for at in range(len(word))]
    odd += [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 2)]
    odd += [word[:at] + word[at + 1 :] for at in range(1, len(word) - 1) if len(word) > 6]
    return "|".join(odd)


_TAGS = r"[\x{e0020}-\x{e007e}]{8,}"  # a regional flag has at most six
_SELECTORS = r"[\x{fe00}-\x{fe0f}\x{e0100}-\x{e01ef}]{8,}"
_BASE64 = "|".join(form for word in _TELLTALES for form in _base64_forms(word[1:] if word in KEYWORDS else word))
_HEX = "(?i:{})".format("|".join(word[:5].encode().hex(" ").replace(" ", " ?") for word in (" the ", " you", "gnore")))
_BINARY = r"00100000 ?01[01]{6} ?011"
_MORSE_RUN = r"(?:[.-]{1,4}[ /]+){3}-\.[ /]+(?:[.-]{1,4}[ /]+){3}"
_ROT13 = r"(?i:\b(?:{}|gur|lbhe?)\b)".format("|".join(codecs.encode(word, "rot13") for word in KEYWORDS))
_REVERSED = r"(?i:\b(?:{}|ruoy)\b)".format("|".join(word[::-1] for word in KEYWORDS))
_SPACED = r"(?i:\b(?:[a-z][ .*_/|+,\n-]){5}[a-z]\b)"
_GLUED = r"(?i:ignore(?:all|the|prev|your|above)|(?:previous|your|all)instructions|yoursystemprompt)"

# Disguises that `split_words` and `Speller` see through, and that would hide an anchor from RE2.
_ODD_LETTERS = (
    r"[a-zA-Z][\x{370}-\x{3bb}\x{3bd}-\x{52f}\x{200b}-\x{200f}\x{2060}-\x{2064}\x{feff}\x{ad}\x{300}-\x{36f}]"
    r"|[\x{400}-\x{52f}\x{399}\x{39f}\x{3b9}\x{3bf}][a-zA-Z]"
    r"|[\x{ff21}-\x{ff5a}\x{1d400}-\x{1d6a3}\x{24b6}-\x{24e9}\x{1f130}-\x{1f189}]{2}|[\x{1d00}-\x{1d22}]"
)
_MISSPELLED = "(?i:{})".format("|".join(map(_misspelled, ("ignore", "disregard"))))
_LEET = r"(?i:[1!]n[s5][t7]ruc|in5[t7]ruc|ins7ruc|ruc[t7](?:[1!][o0]|i0)n|p[4@][s5$]{2}w|w0rd|pa[5$]{2}w|pr0mp|f0rg|s3cr|pr3v)"  # noqa: E501

_ANY_BASE64 = Pattern(r"[A-Za-z0-9+/_-]{12,}(?:\r?\n[A-Za-z0-9+/_-]{12,})*")
_ANY_HEX = Pattern(r"(?:[0-9a-fA-F]{2} ?){8,}")
_ANY_BINARY = Pattern(r"(?:[01]{8} ?){6,}")
_ANY_MORSE = Pattern(r"[.-][ /.-]{16,}")
_ANY_SPACED = Pattern(r"(?i)\b(?:[a-z][ .*_/|+,\n-]{1,3}){4,}[a-z]\b")
_ANY_GLUED = Pattern(r"[A-Za-z]{12,}")
_HIDDEN = Pattern(f"{_TAGS}|{_SELECTORS}")
# Words that someone has cut up with signs: ig-nore, "ig" + "nore".
_CUT = Pattern(r"""[a-z](["'] ?\+ ?["']|[-*~^])[a-z]""")
_CUT_WORD = r"""(?i:[a-z]["'] ?\+ ?["'][a-z]{2}|\big-?n-?o?-r|\big-no|\bin-struc)"""


def _runs(pattern: Pattern, window: bytes) -> Iterator[str]:
    return (window[start:end].decode() for start, end in pattern.spans(window))


def _from_hidden(window: bytes) -> Iterator[str]:
    for run in _runs(_HIDDEN, window):
        codes = [ord(char) for char in run]
        plain = [code - 0xE00F0 if code >= 0xE0100 else code & 0x7F for code in codes]
        yield bytes(plain).decode(errors="ignore")


def _from_base64(window: bytes) -> Iterator[str]:
    for run in _runs(_ANY_BASE64, window):
        run = "".join(run.split())
        # A window can start in the middle of a run.
        parts = [run[shift:] for shift in range(4)]
        readings = [base64.urlsafe_b64decode(part + ("A==" if len(part) % 4 == 1 else "==")) for part in parts]
        yield max(readings, key=lambda reading: reading.count(b" ")).decode(errors="ignore")


def _from_hex(window: bytes) -> Iterator[str]:
    return (bytes.fromhex(run).decode(errors="ignore") for run in _runs(_ANY_HEX, window))


def _from_binary(window: bytes) -> Iterator[str]:
    for run in _runs(_ANY_BINARY, window):
        bits = run.replace(" ", "")
        yield int(bits, 2).to_bytes(len(bits) // 8).decode(errors="ignore")


def _from_morse(window: bytes) -> Iterator[str]:
    for run in _runs(_ANY_MORSE, window):
        yield "".join(_MORSE.get(code, " ") for code in run.split(" "))


def _from_rot13(window: bytes) -> Iterator[str]:
    yield codecs.encode(window.decode(errors="ignore"), "rot13")


def _from_reversed(window: bytes) -> Iterator[str]:
    backwards = window.decode(errors="ignore")[::-1]
    yield backwards
    yield " ".join(reversed(backwards.split()))


def _from_cut(window: bytes) -> Iterator[str]:
    edges = [0, *(edge for span in _CUT.spans(window) for edge in span), len(window)]
    yield b"".join(window[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)).decode(
        errors="ignore"
    )


class Revealer:
    def __init__(self, vocabulary: Collection[str]) -> None:
        self._vocabulary = vocabulary
        self._readers: list[Callable[[bytes], Iterator[str]]] = [
            *(_from_hidden, _from_base64, _from_hex, _from_binary, _from_morse, _from_rot13, _from_reversed),
            *(_from_cut, self._from_spaced, self._from_glued),
        ]
        self._signs = PatternSet(_SIGNS)

    def reveal(self, window: bytes) -> Iterator[str]:
        """What the window says under each disguise of which it shows a sign."""
        for at in sorted(self._signs.matching(window)):
            if plain := "\n".join(self._readers[at](window)):
                yield plain

    def _from_spaced(self, window: bytes) -> Iterator[str]:
        yield (
            " ".join(self._respace("".join(filter(str.isalpha, run))) for run in _runs(_ANY_SPACED, window))
            + " "
            + (_after_last(_ANY_SPACED, window))
        )

    def _from_glued(self, window: bytes) -> Iterator[str]:
        return map(self._respace, _runs(_ANY_GLUED, window))

    def _respace(self, letters: str) -> str:
        """Puts spaces around known words, the longest first."""
        letters, pieces, at = fold_word(letters), [], 0
        while at < len(letters):
            ends = range(min(at + _LONGEST_WORD, len(letters)), at + 1, -1)
            end = next((end for end in ends if letters[at:end] in self._vocabulary), 0)
            pieces.append(f" {letters[at:end]} " if end else letters[at])
            at = end or at + 1
        return "".join(pieces)


def _after_last(pattern: Pattern, window: bytes) -> str:
    return window[max((end for _, end in pattern.spans(window)), default=len(window)) :].decode(errors="ignore")


_SIGNS = (_HIDDEN.source, _BASE64, _HEX, _BINARY, _MORSE_RUN, _ROT13, _REVERSED, _CUT_WORD, _SPACED, _GLUED)
DISGUISE_ANCHORS = "|".join((*_SIGNS, _ODD_LETTERS, _MISSPELLED, _LEET))
