"""The text around a value: the words before it, and the signs that a length limit has cut it short."""

from spanguard.detectors.patterns import Pattern

REACH = 80  # bytes, within which a word can say what a value is

# How a text ends after the last character that a length limit left of it.
_CUT_END = Pattern(
    r"\A(?:\z|\.?(?:\.\.\.|…)(?:[^\n]{0,40}\z|[^\n\"]{0,40}\"\s*[,\]}])|\.?(?:\.\.\."
    r"|…)?\s{0,2}[\[(<][^\n]{0,24}(?i:truncated))"
)
_STRING_END = Pattern(r"\A\"\s*[,\]}]")
_SHORTEST_LIMIT, _SHORTEST_STRING_LIMIT = 64, 48


def before(text: bytes, start: int, reach: int = REACH) -> bytes:
    """The bytes before a place. The type in a placeholder says nothing of the next value, so it is left out."""
    preceding = text[start - reach if start > reach else 0 : start]
    if preceding.find(b"[masked:") < 0:
        return preceding
    first, *others = preceding.split(b"[masked:")
    return b"[]".join([first, *(each.partition(b"]")[2] for each in others)])


def is_cut_at(text: bytes, end: int) -> bool:
    """Whether a length limit may have ended the text here, or the JSON string that holds it."""
    if end < _SHORTEST_LIMIT:
        return False
    following = text[end : end + 64]
    return _CUT_END.occurs_in(following) or (
        _STRING_END.occurs_in(following) and text.find(b'"', end - _SHORTEST_STRING_LIMIT, end) < 0
    )


def is_cut_among_groups(text: bytes, start: int, end: int) -> bool:
    """The same for a value that is written in groups, which may be cut right after a gap."""
    gaps = (b"-", b" ") if b" " in text[start:end] else (b"-",)
    return is_cut_at(text, end) or (text.startswith(gaps, end) and is_cut_at(text, end + 1))
