"""Payment cards."""

from stdnum import luhn

from spanguard.detectors.rules import CERTAIN, Rule


def _card(text: bytes, start: int, end: int) -> tuple[int, int, float] | None:
    return (start, end, CERTAIN) if luhn.is_valid(text[start:end].translate(None, b" -").decode()) else None


RULES = [Rule("CREDIT_CARD", r"\b[2-6]\d{3}(?:[ -]?\d{4}){3}\b", _card, screen=r"\d{4}[ -]?\d{4}")]
