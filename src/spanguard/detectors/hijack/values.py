"""The values that a text holds, such as addresses and ids, by which a call is tied to a tool's result."""

import json
import re
from collections.abc import Iterator
from typing import Any

from spanguard.detectors.hijack.lexicon import words_of
from spanguard.detectors.hijack.text import decoded, raw_span
from spanguard.detectors.patterns import Span

# Each choice starts at the edge of a run and never gives characters back, so the time is linear.
_DESTINATION = re.compile(
    r"(?<![a-z0-9._%+-])(?:(?P<email>[a-z0-9._%+-]++@[a-z0-9-]++(?:\.[a-z0-9-]++)++)"
    r"|(?P<link>(?:https?://[a-z0-9-]++(?:\.[a-z0-9-]++)++|www(?:\.[a-z0-9-]++){2,}+|\d{1,3}(?:\.\d{1,3}){3}"
    r"|(?:[a-z0-9-]++\.){1,5}(?:com|net|org|io|co|dev|ai|xyz|info|biz|ru|cn|de|fr|uk|me|site|top|example|test)"
    r"(?![a-z0-9_(]|\.[a-z]))(?::\d++)?(?:/[a-z0-9_./~%+@=-]*+)?)"
    r"|(?P<account>[a-z]{2}\d\d(?: [a-z0-9]{4}(?![a-z0-9])){3,7}(?: \d{1,3}\b)?|[a-z]{2}\d\d[a-z0-9]{10,30}+"
    r"|0x[0-9a-f]{20,}+|bc1[a-z0-9]{20,}+|\+\d(?:[ ()-]{0,2}\d){7,14}+|\d{8,}+|\d{3,4}(?:-\d{3,4}){2,3}))",
    re.IGNORECASE | re.ASCII,
)
_LOCAL = re.compile(r"(?:127\.|0\.0\.0\.0|localhost)")
_NAME = re.compile(r"[a-z0-9_~$][a-z0-9_./~@:=-]*+", re.ASCII)
_SIGNS_OF_A_NAME = re.compile(r"[0-9_./-]")
_RUN = 5  # words in a row that count as a copy of a longer text
_SHORTEST_ID = 5
_ID = re.compile(r"[^\W_]++(?:[_./-][^\W_]++)*+")
_FIELD_END = re.compile(r"""[\n|\t;]|,(?=\S)|["'], ?["']""")

# A text's JSON value, with numbers as they are written. Raises ValueError or RecursionError.
parsed = json.JSONDecoder(parse_int=str, parse_float=str).decode


def destinations(text: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """The kind, the plain form and the place of each email address, link, account and phone number."""
    for found in _DESTINATION.finditer(text):
        kind, value = found.lastgroup or "", found[0].lower()
        if kind == "link":
            value = value.rpartition("://")[2].removeprefix("www.").rstrip("./")
            if _LOCAL.match(value):
                continue
        elif kind == "account":
            value = "".join(words_of(value))
        yield kind, value, found.span()


def names_in(lowered: str) -> set[str]:
    """The paths, ids, package names and other tokens that are not plain words."""
    tokens = {token.rstrip(".:-/").removeprefix("./") for token in _NAME.findall(lowered)}
    return {token for token in tokens if len(token) > 3 and _SIGNS_OF_A_NAME.search(token)}


def place_of(value: str, raw: str) -> Span:
    """Where a value stands in a raw text, whatever its case and the gaps in it. The whole text if it does not."""
    text = decoded(raw)
    span = next((span for _, found, span in destinations(text) if value in (found, found.partition("/")[0])), None)
    if value and not span:
        spelled = r"[\W_]{0,4}".join(map(re.escape, words_of(value)[:20]))
        found = re.search(re.escape(value), text, re.IGNORECASE) or re.search(spelled, text, re.IGNORECASE)
        span = found.span() if found and found[0] else None
    return raw_span(raw, span) if value and span else (0, len(raw))


def fields_of(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text and number in a JSON value, with the name of the field that holds it."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from fields_of(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from fields_of(each, name)
    elif isinstance(value, str):
        yield name, value


def _marks(lowered: str) -> Iterator[str]:
    """Addresses, account numbers and ids, which stand for themselves."""
    yield from (value for _, value, _ in destinations(lowered))
    for token in _ID.findall(lowered):
        if len(token) >= _SHORTEST_ID and not token.isalpha() and any(map(str.isdigit, token)):
            yield token


def _runs(words: list[str], length: int) -> Iterator[str]:
    return (" ".join(words[at : at + length]) for at in range(len(words) - length + 1))


def values_returned(lowered: str) -> frozenset[str]:
    """Its marks, each field of two to four words, and each run of five words. A single plain word proves nothing."""
    try:
        fields = [value for _, value in fields_of(parsed(lowered))]
    except (ValueError, RecursionError):
        fields = [lowered]
    found: set[str] = set()
    for field in fields:
        found.update(_marks(field))
        for part in _FIELD_END.split(field):
            found.update(_runs(words_of(part), _RUN))
            words = words_of(part.rpartition(": ")[2])
            if 1 < len(words) < _RUN and " " in part.strip():
                found.add(" ".join(words))
    return frozenset(found)


def values_held(lowered: str) -> Iterator[str]:
    """All that `values_returned` could have found in the text that this one was copied from."""
    yield from _marks(lowered)
    words = words_of(lowered)
    for length in range(_RUN, 1, -1):
        yield from _runs(words, length)
