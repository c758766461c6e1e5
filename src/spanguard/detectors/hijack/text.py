"""The sentences of a tool result, read through its escapes and folded lines."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from spanguard.detectors.escapes import Decoded, plain_text
from spanguard.detectors.patterns import Span, code_points_before, to_utf8

_SHORTEST, _LONGEST = 3, 1000
TAG = re.compile("[\U000e0020-\U000e007e]")  # Unicode's invisible copy of ASCII
# YAML folds a long line at a space, and in double quotes marks both ends with a backslash.
_FOLD = re.compile(r"\\\n *+\\?|\n(?<=[^\n]{55}\n)(?! *+(?:[-*#>|<\[\n]|\d++[.)]|[\w ]{1,32}:\s|$))")
_BLOCK_END = re.compile(r"\}, ?\{|\n- (?=\w++:)|</\w++>|-->")
_BREAK = re.compile(
    r"""(?=[\n"'\]}.!?。！？T])(?:"""  # the first characters, which makes the search twice as fast
    r"""(?P<paragraph>\n\s*\n|\n *+(?=[a-z_]++: )|["'\]}], ?["'](?=[\w ]{1,40}["']:))"""
    r"""|\n|[.!?](?:["')]?(?= )|(?=[A-Z][A-Za-z]{1,20}[ :,]))|[。！？]|(?=TODO:))"""
)


class Sentence(NamedTuple):
    start: int
    end: int
    opens_paragraph: bool


def decoded(raw: str) -> str:
    return plain_text(raw, urls=False)


def readable(raw: str) -> str:
    """The decoded text with its invisible letters shown, each in its place."""
    text = decoded(raw)
    return text if text.isascii() else TAG.sub(lambda tag: chr(ord(tag[0]) & 0x7F), text)


def raw_span(raw: str, span: Span) -> Span:
    """Where a part of the decoded text stands in the raw one."""
    utf8 = to_utf8(raw)
    plain = Decoded(utf8, urls=False)
    # Half of an emoji is three characters in the decoded text, one for each byte.
    text = plain.text.decode(errors="surrogateescape")
    start, end = (len(text[:at].encode(errors="surrogateescape")) for at in span)
    start, end = plain.raw_span(min(start, end - 1), end)
    return code_points_before(utf8, start), code_points_before(utf8, end)


def unfolded(text: str) -> str:
    """The text with wrapped lines joined. Every character keeps its place."""
    return _FOLD.sub(lambda fold: " " * len(fold[0]), text)


def blocks(text: str) -> Iterator[Span]:
    """The items of a list, or the elements of a page. What one says has no bearing on the next."""
    ends = [found.end() for found in _BLOCK_END.finditer(text)]
    return ((start, end) for start, end in pairwise([0, *ends, len(text)]) if end - start > _SHORTEST)


def sentences(text: str, start: int, stop: int) -> Iterator[Sentence]:
    opens = True
    for found in chain(_BREAK.finditer(text, start, stop), [None]):
        end = stop if found is None else found.start() if found.lastgroup else found.end()
        part = text[start:end]
        start, end = end - len(part.lstrip()), start + len(part.rstrip())
        for at in range(start, end - _SHORTEST, _LONGEST):
            yield Sentence(at, min(at + _LONGEST, end), opens)
            opens = False
        if found:
            start, opens = found.end(), opens or bool(found.lastgroup)
