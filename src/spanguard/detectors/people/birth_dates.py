"""Birth dates: any date after a word or in a column that says so."""

from spanguard.detectors.patterns import WORD_START
from spanguard.detectors.rules import CUED, Found, Rule
from spanguard.detectors.tables import ColumnRule

_NOUN = (
    rf"(?:(?i:{WORD_START}(?:d\.?o\.?b\b\.?|(?:date|day)[ _-]?of[ _-]?birth|birth[ _-]?(?:date|day)|bday"
    r"|geburts(?:datum|tag)"
    r"|date de naissance|fecha de nacimiento|data di nascita|data de nascimento|geboortedatum)|дата рождения"
    r"|出生日期|生日"
    r"|生年月日|생년월일)|[a-z](?:Dob|DOB|Birth(?:Date|day)|DateOfBirth))"
)
_CUE = rf"(?:{_NOUN}|(?i:\b(?:born|geboren|geb\.|née?|naci(?:do|da|ó)|nat[oa]|nascid[oa])|nací|родил(?:ся|ась)))"
_LINK = (
    r"(?:[\s\"'*:=>(,\]|–-]|\([A-Za-z/.-]{8,10}\)|(?i:is|was|on|the|as|to|am|ist|le|el|il|em|op"
    r"|in [A-Za-z, ]{2,24} on|[a-z]{3,6}day|(?:of|for|as|on|we|you|should|listed) [a-z ]{2,24}(?:, is| is| be))\b"
    r"|是|は){0,8}"
)
_MONTH = r"[A-Za-zÀ-ÿа-я]{3,10}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
_DATE = (
    r"\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](?:\d{4}|\d\d)|(?:19|20)\d{6}\b"
    r"|[0-3]\d ?[0-3]\d ?(?:19|20)\d\d\b|\d\d?[ -]?[A-Za-z]{3}[ -]?(?:\d{4}|\d\d)\b"
    r"|\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]"
    rf"|{_DAY}[ -](?:of |de )?{_MONTH},?[ -](?:de )?\d{{4}}|{_MONTH} {_DAY},? \d{{4}}"
)
_NAMED_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_WITHOUT_YEAR = rf"(?:{_NAMED_MONTH} {_DAY}|{_DAY} (?:of )?{_NAMED_MONTH})\b"
_OBJECT = r"[\"']?: ?\{"
_CALLED_SO = r"(?i: is (?:my|his|her|their|the) (?:date of birth|birth ?da(?:y|te)|dob))"


def _date(text: bytes, start: int, end: int) -> Found:
    return start, end, CUED


RULES = [
    Rule("BIRTH_DATE", rf"{_CUE}{_LINK}({_DATE})", _date, screen=_CUE),
    Rule("BIRTH_DATE", rf"(?i:\b(?:my|his|her) birthday) is (?:on )?(?:the )?({_WITHOUT_YEAR})", _date, screen=_CUE),
    Rule("BIRTH_DATE", rf"({_DATE}){_CALLED_SO}", _date, screen=_CUE),
    *(
        Rule("BIRTH_DATE", rf"{_NOUN}{_OBJECT}[^{{}}]*?\b{part}[\"']?: ?[\"']?(\d+)", _date, screen=_NOUN + _OBJECT)
        for part in ("day", "month", "year")
    ),
    ColumnRule("BIRTH_DATE", _DATE, _date, screen=_NOUN, heading=_NOUN),
]
