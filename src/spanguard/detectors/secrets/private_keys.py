"""Private keys in PEM, OpenSSH, PGP and PuTTY form."""

from spanguard.detectors.patterns import Pattern, Span
from spanguard.detectors.rules import CERTAIN, Found, Hit, Rule

_KEY_LABEL = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_BEGIN = rf"-{{4,5}} ?BEGIN {_KEY_LABEL}"
_KEY_HEADERS = r"(?:\s+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\"']*)*"
_KEY_LINES = r"\s*[A-Za-z0-9+/=]{16,}(?:\s+[A-Za-z0-9+/=]{16,})*"
_KEY_END = rf"\s*-{{4,5}} ?END {_KEY_LABEL}"
_PRIVATE_KEY = (
    rf"{_KEY_BEGIN}{_KEY_HEADERS}{_KEY_LINES}"
    rf"(?:(?:\s+[A-Za-z0-9+/=]+){{0,2}}{_KEY_END}|\s+[A-Za-z0-9+/=]+\z)?"
)
_LINE = Pattern(r"[A-Za-z0-9+/]{8,}={0,2}|[A-Za-z0-9+/]{2,}==?")
_LONGEST_GAP = 40
_SHORTEST_FULL_LINE = 40


def _private_key(text: bytes, start: int, end: int) -> Found:
    return None if len(set(text[start:end].partition(b"KEY")[2][12:76])) < 4 else (start, end, CERTAIN)


class _KeyLines(Rule):
    """A key whose lines are quoted, numbered or commented out is found line by line."""

    def find(self, text: bytes, settled: set[Span]) -> list[Hit]:
        hits: list[Hit] = []
        for _, position in self.pattern.spans(text):
            while (line := _LINE.search(text, position, position + 256)) and line[0] - position <= _LONGEST_GAP:
                start, position = line
                is_full = position - start >= _SHORTEST_FULL_LINE
                if len(set(text[start:position])) > 3 and (
                    is_full or (hits and b"-END" in text[position : position + _LONGEST_GAP])
                ):
                    hits.append(Hit(start, position, self.type, CERTAIN))
                if not is_full:
                    break
        return hits


RULES = [
    Rule("private_key", _PRIVATE_KEY, _private_key, screen="PRIVATE KEY"),
    _KeyLines("private_key", _KEY_BEGIN, screen="PRIVATE KEY"),
    Rule(
        "private_key", r"Private-Lines: \d+\s+((?:[A-Za-z0-9+/=]{16,}\s+)*[A-Za-z0-9+/=]{4,})", screen="Private-Lines: "
    ),
    # The same PEM block in base64, as in kubeconfig files.
    Rule(
        "private_key",
        r"LS0tLS1CRUdJTiB(?:QUklWQVRFIEtFW|[SE]U0EgUFJJVkFURS|FQyBQUklWQVRF|FTkNSWVBURUQg|PUEVOU1NIIFBSSVZBVE)"
        r"[A-Za-z0-9+/]{40,}={0,2}",
        screen="LS0tLS1CRUdJTiB",
    ),
]
