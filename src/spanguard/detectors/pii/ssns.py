"""US Social Security numbers."""

from spanguard.detectors.context import before, is_cut_among_groups
from spanguard.detectors.patterns import WORD_START, Pattern
from spanguard.detectors.pii.numbers import (
    NOT_DIGITS,
    SEVEN_DIGITS,
    among_numbers,
    labelled_other_than_id,
    labelled_otherwise,
    rows_beside,
    stands_alone,
)
from spanguard.detectors.rules import CUED, CUT, LIKELY, Found, NearCueRule, Rule
from spanguard.detectors.tables import ColumnRule

_SSN_NAME = (
    rf"(?:(?i:{WORD_START}(?:ssns?|tin\b|ss ?#|ss n|social[ _-]?sec|seguro social|my social\b))|[a-z]S(?:sn|SN))"
)
_HEADING_REACH = 2000
_SSN_NAMED = Pattern(_SSN_NAME)


def _can_be_ssn(digits: bytes) -> bool:
    # python-stdnum also refuses the well-known samples, which are worth finding like test cards.
    return digits[:3] not in (b"000", b"666") and digits[:1] != b"9" and digits[3:5] != b"00" and digits[5:] != b"0000"


def _ssn(text: bytes, start: int, end: int) -> Found:
    written = text[start:end]
    if not stands_alone(text, start, end):
        return None
    if len(written) < 11:
        return (start, end, CUT) if is_cut_among_groups(text, start, end) else None
    preceding = before(text, start)
    if not _can_be_ssn(written.translate(None, NOT_DIGITS)) or written[3] != written[6]:
        return None
    if labelled_other_than_id(preceding) or (b" " in written and among_numbers(text, start, end)):
        return None
    is_amounts = b" " in written and (written.endswith(b"00") or rows_beside(text, start, end))
    return (
        None
        if is_amounts and not _SSN_NAMED.occurs_in(text[max(0, start - _HEADING_REACH) : end])
        else (start, end, LIKELY)
    )


def _ssn_in_column(text: bytes, start: int, end: int) -> Found:
    fits = stands_alone(text, start, end) and _can_be_ssn(text[start:end].translate(None, NOT_DIGITS))
    return (start, end, CUED) if fits else None


def _named_ssn(text: bytes, start: int, end: int) -> Found:
    preceding = before(text, start)
    if labelled_otherwise(preceding[-24:]) and not _SSN_NAMED.occurs_in(preceding[-24:]):
        return None
    return _ssn_in_column(text, start, end) if _SSN_NAMED.occurs_in(preceding + text[end : end + 24]) else None


_ANY_SSN = r"\b\d{3}[ .+-]?\d\d[ .+-]?\d{4}\b"
RULES = [
    Rule(
        "US_SSN",
        r"\d{3}-\d\d-\d{2,4}|\d{3} \d\d \d{4}",
        _ssn,
        screen=SEVEN_DIGITS,
        cue=r"(?:\b|_)\d{3}(?:-\d\d-\d\d| \d\d \d{4})",
    ),
    NearCueRule("US_SSN", _ANY_SSN, _named_ssn, screen=SEVEN_DIGITS, cue=_SSN_NAME),
    ColumnRule("US_SSN", _ANY_SSN, _ssn_in_column, screen=SEVEN_DIGITS, cue=_SSN_NAME, heading=_SSN_NAME),
]
