"""IBANs, whole or in groups, in either letter case."""

from functools import cache
from string import ascii_uppercase

from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CERTAIN, CUT, Hit, Rule, is_cut_at

# "in 2019 and" begins like an IBAN, so only capitals may have a space after the country.
_START = r"(?:[A-Za-z]{2}|[A-Z]{2} )\d\d[ .+-]?(?:[A-Za-z]{4}[ .+-]?[A-Za-z\d]{2}|[A-Za-z]?\d(?:[ .+-]?\d){2})"
_REST = Pattern(r"\A[A-Za-z\d](?:[ .+-]?[A-Za-z\d])*")
_GAPS = b" .+-"
_LETTER_VALUES = {ord(letter): str(value) for value, letter in enumerate(ascii_uppercase, 10)}


@cache
def _length(country: str) -> int:
    """The length of the country's IBANs in the registry, or 0."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban")  # such as 4!a6!n8!n
    return 4 + sum(int(part.lstrip("nac")) for part in layout.split("!")[:-1]) if layout else 0


class _Ibans(Rule):
    """The country decides where an IBAN ends, since words after it look like more groups."""

    def find(self, text: bytes) -> list[Hit]:
        hits = []
        for start, _ in self.pattern.spans(text):
            window = text[start : start + 72]
            length = _length(window[:2].decode().upper())
            if not length or not (rest := _REST.search(window)):
                continue
            compact = window[: rest[1]].translate(None, _GAPS).decode().upper()
            if len(compact) < length:
                if len(compact) >= 10 and window[:2].isupper() and is_cut_at(text, start + rest[1]):
                    hits.append(Hit(start, start + rest[1], self.type, CUT))
            elif int((compact[4:length] + compact[:4]).translate(_LETTER_VALUES)) % 97 == 1:
                end = length
                while missing := length - len(window[:end].translate(None, _GAPS)):
                    end += missing
                if not window[end : end + 1].isalnum():
                    hits.append(Hit(start, start + end, self.type, CERTAIN))
        return hits


RULES = [_Ibans("IBAN", rf"(?:\b|_|IBAN)({_START})", screen=_START)]
