"""A payment card's security code, known by its name or by its place after the number and the expiry date."""

from spanguard.detectors.context import before
from spanguard.detectors.patterns import WORD_START, Pattern
from spanguard.detectors.pii.numbers import stands_alone
from spanguard.detectors.rules import CUED, Found, Rule
from spanguard.detectors.tables import ColumnRule

_NAME = (
    rf"(?:(?i:{WORD_START}(?:cv[vcn]2?|ccv|(?:card[ _-]?)?security[ _-]?(?:code|number)|card[ _-]?(?:code"
    r"|verification(?:[ _-]?(?:code|value))?)"
    r"|(?:digits|code) on the back|kartenprüfnummer|prüfnummer|sicherheitscode|cryptogramme(?: visuel)?"
    r"|c[oó]digo de seguri?(?:dad|ança))(?:\b|_))"
    r"|[a-z](?:Cv[vc]|CV[VC]|SecurityCode)|安全码|セキュリティコード)"
)
NAMED = Pattern(rf"{_NAME}\z")
_LINK = r"(?:[\s\"'*:=>#(.)-]|(?i:code|number|no|is|are|was|ist|es|est|of|on the back)\b|是|は){0,8}"
_AFTER_CARD = (
    r"\d{4}[ -]?\d{4,5}(?: ?[|,;] ?| )(?:(?i:exp[a-z]*)[ :.]*)?(?:0[1-9]|1[0-2]) ?[/|] ?(?:20)?[2-4]\d(?: ?[|,;] ?| )"
)


def _code(text: bytes, start: int, end: int) -> Found:
    is_ssn = b"social" in before(text, start, 40).lower()
    return (start, end, CUED) if stands_alone(text, start, end) and not is_ssn else None


RULES = [
    Rule("CARD_SECURITY_CODE", rf"{_NAME}{_LINK}(\d{{3,4}})", _code, screen=_NAME),
    Rule(
        "CARD_SECURITY_CODE",
        rf"\d{{3}}[ -]?{_AFTER_CARD}(\d{{3,4}})",
        _code,
        screen=r"\d ?[/|] ?(?:20)?[2-4]\d[ |,;]+\d{3}",
    ),
    ColumnRule("CARD_SECURITY_CODE", r"\d{3,4}", _code, screen=_NAME, heading=_NAME),
]
