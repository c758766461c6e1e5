"""IBANs, whole or in groups, in either letter case."""

from functools import cache
from string import ascii_uppercase

from spanguard.detectors.context import before, is_cut_among_groups
from spanguard.detectors.patterns import WORD_START, Pattern
from spanguard.detectors.rules import CERTAIN, CUED, CUT, Found, NearCueRule, Rule

# "in 2019 and" begins like an IBAN, so only capitals may have a space after the country.
_COUNTRY = r"(?:[g-zA-Z][a-zA-Z]|[a-f][g-zA-Z]|a[de]|b[ae]|[de]e|[A-Z]{2} )"  # few hex ids begin so
_START = _COUNTRY + r"\d\d[ .+-]?(?:[A-Za-z]{4}[ .+-]?[A-Za-z\d]{2}|[A-Za-z]?\d(?:[ .+-]?\d){2})"
_REST = Pattern(r"\A[A-Za-z\d](?:[ .+-]?[A-Za-z\d])*")
_GAPS = b" .+-"
_LETTER_VALUES = {ord(letter): str(value) for value, letter in enumerate(ascii_uppercase, 10)}


@cache
def _length(country: str) -> int:
    """The length of the country's IBANs in the registry, or 0."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban")  # such as 4!a6!n8!n
    return 4 + sum(int(part.lstrip("nac")) for part in layout.split("!")[:-1]) if layout else 0


def _has_check_digits(iban: str) -> bool:
    return int((iban[4:] + iban[:4]).translate(_LETTER_VALUES)) % 97 == 1


def _registered(text: bytes, start: int, _: int) -> Found:
    """The country decides where an IBAN ends, since words after it look like more groups."""
    window = text[start : start + 72]
    length = _length(window[:2].decode().upper())
    if not length or not (rest := _REST.search(window)):
        return None
    compact = window[: rest[1]].translate(None, _GAPS).decode().upper()
    if len(compact) < length:
        is_cut = len(compact) >= 10 and window[:2].isupper() and is_cut_among_groups(text, start, start + rest[1])
        return (start, start + rest[1], CUT) if is_cut else None
    if not _has_check_digits(compact[:length]):
        return None
    end = length
    while missing := length - len(window[:end].translate(None, _GAPS)):
        end += missing
    return None if window[end : end + 1].isalnum() else (start, start + end, CERTAIN)


def _named(text: bytes, start: int, end: int) -> Found:
    return _checked(text, start, end) if b"iban" in before(text, start).lower() else None


def _checked(text: bytes, start: int, end: int) -> Found:
    return (start, end, CUED) if _has_check_digits(text[start:end].decode()) else None


_SCREEN = rf"(?:{WORD_START}|IBAN){_START}"
RULES = [
    Rule("IBAN", rf"(?:\b|_|IBAN)({_START})", _registered, screen=_SCREEN),
    # Some countries use IBANs without being in the registry.
    NearCueRule("IBAN", r"\b[A-Z]{2}\d\d[A-Z\d]{10,30}\b", _named, screen=_SCREEN, cue="(?i:iban)"),
    Rule("IBAN", r"\b[A-Z]{2}\d\d[A-Z]{4}\d{10,24}\b", _checked, screen=_SCREEN),
]
