"""Phone numbers. A telling form is enough; any other needs a word that announces it."""

from functools import cache

from spanguard.detectors.context import before, is_cut_among_groups
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.pii import phone_cues
from spanguard.detectors.pii.numbers import (
    NOT_DIGITS,
    SEPARATOR,
    SEVEN_DIGITS,
    among_numbers,
    labelled_otherwise,
    rows_beside,
    stands_alone,
)
from spanguard.detectors.rules import CUED, CUT, LIKELY, Found, NearCueRule, Rule
from spanguard.detectors.tables import ColumnRule

_EXTENSION = Pattern(r"\A(?:,? ?(?i:x|ext\.?|extension|poste|доб\.) ?|;ext=)\d{1,6}\b")
_EXTENSION_STARTS = frozenset(b"xXeE, ;")
_INTERNATIONAL = rf"\(?\+ ?\(?[1-9](?:{SEPARATOR}?\d){{6,}}"
_NORTH_AMERICAN = r"(?:\b(?:00)?1[ .-]?)?(?:\(\d{3}\)[ .+-]?|\d{3}[ ./-])\d{3}[ .-]\d{4}"
_NATIONAL = (
    r"\(\d{2,5}\)[ -]?\d{2,5}(?:[ .-]?\d){3,}"  # an area code in brackets
    r"|\b8[ -]?\(?\d{3}[) -]{1,2}\d{3}[ -]?\d\d[ -]\d\d\b"  # Russia
    r"|\b0\d{1,4}(?:[ ./-]| [/-] )\d(?:[ .-]?\d){4,}"  # a trunk prefix
    r"|\b1[3-9]\d[ -]\d{4}[ -]\d{4}|\b0(?:7[1-9]|[1789]0)\d{8}\b"  # mobiles in China, Britain, Japan and Korea
    r"|\b[1-9][1-9] 9?[2-9]\d{3}-\d{4}\b"  # Brazil
)
_ANY_FORM = rf"\(?\d(?:{SEPARATOR}?\d){{6,}}"

# Dates, times, years, round amounts, decimals, IP addresses, SSNs, ZIP+4 codes, lists of digits, ISBNs and sums.
_DAY, _YEAR = r"[0-3]?\d", r"(?:19|20)\d\d"
_OTHER_NUMBER = Pattern(
    rf"\A(?:(?:{_YEAR}[./-]{_DAY}[./-]{_DAY}|{_DAY}[./ -]{_DAY}[./ -]{_YEAR}|{_DAY}/{_DAY}/\d\d)(?:\z|[ -])"
    rf"|\d\d[.-]\d\d[.-]\d\d \d\d(?:\.\d\d)*\z|0\d\d\d ?- ?[012]\d[0-5]\d\z|\d\d?\.\d\d ?- ?\d\d?\.\d\d\z"
    rf"|\(?{_YEAR}\)?(?: ?[/-]? ?{_YEAR})+\z|\({_YEAR}\)|\d{{1,3}}(?:[ .]\d{{3}})*[ .]000\z|\d+0000\z|\d+\.\d+\z"
    r"|(?:[012]\d\.[0-5]\d )+[012]\d\.[0-5]\d\z|20[0-4]\d[01]\d[0-3]\d\z|\d+\.\d\.|\d\.\d\d\.\d"
    r"|\d{1,3}(?:\.\d{1,3}){3}\z|\d{3}-\d\d-\d{4}\z|\d{5}-\d{4}\z|(?:\d\d? )+\d \d|[01 ]+\z|97[89]-|\d+ - \d+\z|.*\+)"
)
# Forms that other numbers have too, but that a word such as "phone" settles.
_PHONE_AFTER_ALL = Pattern(
    r"\A(?:\d{3,4}\.\d{4}|0\d+\.\d{5,}|\d{6,8}0000|\d{5}-\d{4}|\d{3}[ .]\d{3}[ .]000|0\d+ - \d{5,}|\d+(?:\+\d+)+)\z"
)
_TIMESTAMP = Pattern(r"\A(?:1[4-9]\d{8}|1[4-9]\d{11}|20[0-4]\d[01]\d[0-3]\d(?:\d{4}|\d{6})?)\z")
# A plus sign that begins a signed number, a term of a sum or a line of a diff.
_ARITHMETIC = Pattern(
    r"\A\(?\+(?:\d+\.\d+(?:\z|[ +-])| [\d.]+(?:\z| ?[+/-])|\d{1,3}(?:[ .]\d{3})*[ .]000[ .]000\z"
    r"|(?:19|20)\d\d-[01]\d-[0-3]\d(?:\z| \d\d\z))"
)
_UNIT = Pattern(r"\A ?(?:%|€|°|(?i:bytes|[kmg]b|ms|km|kg|usd|eur|dollars|euros|users|people|times|tokens|rows)\b)")
# Forms and records are full of numbers that are written like phone numbers.
_RECORDS = (
    r"account|acct|a/c|mrn|ein|tin|npi|vat|licen[sc]e|passport|part|konto|rekening|kundennummer|compte|cuenta"
    r"|conta|conto"
    r"|(?:record|claim|loan|member|employee|patient|certificate|plan|beneficiary|contract|registration|file|student)"
    r"[ _]?(?:number|no)"
)
# The number is the tail of a code, a time or a formula, or is a record's.
_CODE_PREFIX = Pattern(
    r"(?:[A-Za-z]-|[\d)] ?[*=^]|[A-Za-z\d]_|\d:|#"
    rf"|(?i:(?:\b|_)(?:{_RECORDS})(?:[ _]?(?:number|no|nummer|nr)(?: is)?)? ?[\"'.:*>]*)) ?[\"']?\z"
)


@cache
def _lengths(country_code: int) -> frozenset[int]:
    """How many digits may follow a country code."""
    import phonenumbers

    plans = (
        phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(country_code, region)
        for region in phonenumbers.COUNTRY_CODE_TO_REGION_CODE.get(country_code, ())
    )
    return frozenset(size for plan in plans if plan and plan.general_desc for size in plan.general_desc.possible_length)


def _is_possible(international: bytes) -> bool:
    digits = international.replace(b"(0)", b"").translate(None, NOT_DIGITS)
    for size in (1, 2, 3):
        if lengths := _lengths(int(digits[:size] or 0)):
            national = digits[size:]
            return len(digits) >= 8 and (len(national) in lengths or len(national.removeprefix(b"0")) in lengths)
    return False


def _whole(text: bytes, start: int, end: int, score: float) -> Found:
    """The number with its extension and without a stray bracket, unless it is a part of something longer."""
    if text.startswith(b"(", start) and b")" not in text[start:end]:
        start += 1
    if end < len(text) and text[end] in _EXTENSION_STARTS and (extension := _EXTENSION.search(text[end : end + 24])):
        end += extension[1]
    return (start, end, score) if stands_alone(text, start, end) else None


def _international(text: bytes, start: int, end: int) -> Found:
    written = text[start:end]
    preceding = before(text, start)
    if _ARITHMETIC.occurs_in(written) and not phone_cues.DIRECT.occurs_in(preceding):
        return None
    # Drop what follows the number, such as the start of "24 hours", until the length fits the country.
    part = written[:32]
    while part:
        if _is_possible(part) and (found := _whole(text, start, start + len(part), LIKELY)):
            return None if _UNIT.occurs_in(text[found[1] : found[1] + 10]) else found
        part = part[: max(part.rfind(b" "), part.rfind(b"/"), 0)].rstrip(b" -/")
        if len(written) - len(part) > 3 and len(written.translate(None, NOT_DIGITS)) <= 13:
            break
    groups = len(written.replace(b"-", b" ").replace(b".", b" ").split())
    if 9 <= len(written.translate(None, NOT_DIGITS)) <= 15 and groups >= 3 and not written.startswith(b"+ "):
        return _whole(text, start, end, CUED)
    if len(written) < 24 and phone_cues.NEAR.occurs_in(preceding):
        return _whole(text, start, end, CUED)
    return (start, end, CUT) if len(written) < 20 and is_cut_among_groups(text, start, end) else None


def _unannounced(text: bytes, start: int, end: int) -> Found:
    preceding = before(text, start)
    if not text.startswith(b"(", start) and (labelled_otherwise(preceding) or _CODE_PREFIX.occurs_in(preceding)):
        return None
    return _whole(text, start, end, LIKELY)


def _north_american(text: bytes, start: int, end: int) -> Found:
    written = text[start:end]
    if written.replace(b" ", b"").isdigit() and (among_numbers(text, start, end) or written[-12] in b"01"):
        return None
    if written.count(b" ") == 2 and any(len(row) != len(written) for row in rows_beside(text, start, end)):
        return None
    return None if written.endswith(b"000") and written[-12] in b"01" else _unannounced(text, start, end)


def _national(text: bytes, start: int, end: int) -> Found:
    written = text[start:end]
    digits = written.translate(None, NOT_DIGITS)
    if among_numbers(text, start, end if written.startswith(b"1") else start):
        return None
    if written.startswith(b"00"):
        return _unannounced(text, start, end) if digits[2:3] != b"0" and _is_possible(digits[2:]) else None
    if not (8 if written.startswith(b"(") else 9) <= len(digits) <= 12 or _OTHER_NUMBER.occurs_in(written):
        return None
    if text[end : end + 1] == b":" or _is_list(written):
        return None
    return _unannounced(text, start, end)


def _is_list(written: bytes) -> bool:
    """Rising pairs of digits are days, hours or lottery numbers."""
    groups = written.replace(b"-", b" ").split()
    return len(groups) > 4 and groups == sorted(groups) and groups[-1] < b"60" and max(map(len, groups)) == 2


def _announced(text: bytes, start: int, end: int) -> Found:
    written = text[start:end]
    if b" (" in written and b")" not in written:
        written = written.partition(b" (")[0]
        end = start + len(written)
    size = len(written.translate(None, NOT_DIGITS))
    if not 7 <= size <= 15 or (text[end : end + 1] == b":" and text[end + 1 : end + 2].isdigit()):
        return None
    preceding, following = before(text, start), text[end : end + 48]
    if following[:1] == b"-" and size < 10 and not following[2:3].islower():  # 1-800-FLOWERS
        return None
    if phone_cues.DIRECT.occurs_in(preceding):
        if _is_other_number(written):
            return None
    elif _OTHER_NUMBER.occurs_in(written) or _TIMESTAMP.occurs_in(written) or labelled_otherwise(preceding):
        return None
    elif not phone_cues.AFTER.occurs_in(following):
        has_form = 10 <= size <= 11 if written.isdigit() else size <= 12 and not _is_list(written)
        if not has_form or _CODE_PREFIX.occurs_in(preceding) or not _is_hinted(written, preceding, following):
            return None
    return None if _UNIT.occurs_in(following) else _whole(text, start, end, CUED)


def _is_hinted(written: bytes, preceding: bytes, following: bytes) -> bool:
    """Whether its sentence speaks of phoning, or it stands with an email address as contact details do."""
    if phone_cues.NEAR.occurs_in(preceding):
        return not phone_cues.OTHER_CALL.occurs_in(preceding)
    # A row's own id comes before its email address, so there only groups of digits tell.
    return len(written) >= 9 and (
        phone_cues.EMAIL_BEFORE.occurs_in(preceding)
        or (not written.isdigit() and phone_cues.EMAIL_AFTER.occurs_in(following))
    )


def _is_other_number(written: bytes) -> bool:
    return _OTHER_NUMBER.occurs_in(written) and not _PHONE_AFTER_ALL.occurs_in(written)


def _in_column(text: bytes, start: int, end: int) -> Found:
    return _whole(text, start, end, CUED) if end - start < 24 and not _is_other_number(text[start:end]) else None


RULES = [
    Rule("PHONE", _INTERNATIONAL, _international, screen=SEVEN_DIGITS, cue=r"\+ ?\(?[1-9]"),
    Rule("PHONE", _NORTH_AMERICAN, _north_american, screen=SEVEN_DIGITS, cue=r"\d\d[ ./)+-]{1,2}\d{3}[ .-]\d{4}"),
    Rule("PHONE", _NATIONAL, _national, screen=SEVEN_DIGITS, cue=_NATIONAL),
    NearCueRule("PHONE", _ANY_FORM, _announced, screen=SEVEN_DIGITS, cue=phone_cues.ANY),
    ColumnRule("PHONE", _ANY_FORM, _in_column, screen=SEVEN_DIGITS, cue=phone_cues.ANY, heading=phone_cues.NOUN),
]
