"""Tells how much of a text that is still being written could yet become part of a value."""

import re

from spanguard.detectors.context import REACH

MARGIN = 32  # characters that are always held, in which a value with spaces shows what it is
_BEFORE_NUMBER = 16  # as in "GB82 WEST 1234"
_LONGEST_CUE = 24
_BREAKS = " \n\t。，、！？；"

_MAY_BE_OPEN = re.compile(r"[\d\]):}-]")
# What a word that follows within reach can make a value.
_CANDIDATE = re.compile(
    r"(?<![\d-])(?!\d{4}-\d\d-\d\d[^\d-])\d(?:[\s./+()\u2010-\u2015-]{0,3}\d){5,}"
    r"|\b[A-Z]{2,5}\d{4}"
    r"|(?i:[\[({](?:at|dot)[\])}])"
)
# Values that may have any number of spaces, from their start until their end is seen.
_UNCLOSED = re.compile(r"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?!(?s:.*?)-END )|(?i:cookie)[\"'`*\\ ]*:[^\n]*\Z")


def undecided_from(text: str, start: int = 0, margin: int = MARGIN) -> int:
    """The offset from which more text could create or change a value. All before `start` is known to be decided.

    It does not know where values are: one that spans the offset has to be held back whole.
    """
    cut = len(text) - margin
    if cut > start and _MAY_BE_OPEN.search(text, start):
        for candidate in _CANDIDATE.finditer(text, start):
            if candidate.end() + REACH + _LONGEST_CUE > len(text):
                cut = min(cut, candidate.start() - _BEFORE_NUMBER)
                break
        if unclosed := _UNCLOSED.search(text, start):
            cut = min(cut, unclosed.start())
    return max(start, _word_start(text, start, cut))


def _word_start(text: str, start: int, position: int) -> int:
    if position <= start:
        return start
    if (space := text.rfind(" ", max(start, position - MARGIN), position)) >= 0:
        return space + 1
    return max(text.rfind(character, start, position) for character in _BREAKS) + 1
