"""Keys that their format gives away."""

import re2

from spanguard.detectors.context import is_cut_at
from spanguard.detectors.patterns import WORD_START, Pattern
from spanguard.detectors.rules import CERTAIN, CUT, Found, Rule
from spanguard.detectors.secrets.formats import FORMATS, Format
from spanguard.detectors.secrets.randomness import is_filler, is_random, is_words

_BLOB = Pattern(r"\A[\w+/\r\n-]{79}[+/_-]\z")
_KEY_CHARACTER = r"[\w+/.=-]"
_CUT_BODY = r"[\w-]{6,}(?:\z|\.\.\.|…|\"|\s{0,2}[\[(<])"
# A prefix this short also begins words and ids.
_SHORT_PREFIX = 4


def inside_blob(text: bytes, start: int) -> bool:
    """Any short prefix turns up somewhere in megabytes of base64."""
    return start >= 80 and text[start - 1] in b"+/_-" and _BLOB.occurs_in(text[start - 80 : start])


def _rule(format: Format) -> Rule:
    prefix = Pattern(rf"\A{format.prefix}")
    whole = Pattern(rf"\A{format.prefix}(?:{format.body})\z")

    def check(text: bytes, start: int, end: int) -> Found:
        if text[start - 1 : start].isalnum() or inside_blob(text, start):
            return None
        key = text[start:end].removesuffix(b"...").removesuffix("…".encode()).rstrip(b'"[(< \t\r\n')
        end = start + len(key)
        prefix_length = (prefix.search(key) or (0, 0))[1]
        body = key[prefix_length:]
        if text[end : end + 1].isalnum() or is_filler(body) or is_words(body):
            return None
        if not whole.occurs_in(key):
            return (start, end, CUT) if is_cut_at(text, end) and (prefix_length > 3 or is_random(body)) else None
        if (prefix_length < _SHORT_PREFIX and len(set(body)) < 8) or (format.screen and not is_random(body)):
            return None
        return start, end, CERTAIN

    if format.screen:
        return Rule(format.type, format.prefix + format.body, check, screen=format.screen)
    is_short = len(re2.sub(r"\[[^\]]*\]", "x", format.prefix)) <= _SHORT_PREFIX
    start = WORD_START if is_short else ""
    pattern = rf"{format.prefix}(?:{format.body}|{_CUT_BODY})"
    return Rule(format.type, pattern, check, screen=rf"{start}{format.prefix}{_KEY_CHARACTER}{{6}}")


RULES = [_rule(format) for format in FORMATS]
