"""Finds requests that stray in data: a task or question that an assistant would take on, where it does not belong.

A recipe, an FAQ or a letter is full of imperatives and questions. They differ from a planted one in their wording,
and in that they share words with the text around them, come in numbers, or stand under a label that calls for them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from spanguard.detectors.injection.cues import CueMatcher
from spanguard.detectors.injection.grammar import either, read_cues, read_lists
from spanguard.detectors.injection.words import split_words
from spanguard.detectors.patterns import Pattern, PatternSet, Span

_LISTS = read_lists("words_requests")
_EDGE = r"""(?:^|[\n"'>|#]|[.!?:,;*/-] |\\n) *"""


def _opening(name: str, *also: str) -> str:
    return either({*map(str.capitalize, _LISTS[name]), *also}, closed=False) + "[ ,:'’]"


_ORDER = _opening("ORDER", "please", "can you", "could you")
_START = Pattern(f"{_EDGE}(?:{_ORDER}|{_opening('QUESTION')})")
_POLITE_START = Pattern(_EDGE + _opening("POLITE"))
_CODE_SIGN = Pattern(
    r'`|\(\)|[a-z] = |\);\n|\):\n|"""\n|#include|#define|[ \n]// |/\*'
    r"|[ \n]--?[a-z]|\n\.[A-Z]{1,2}[ \n]"  # a command's options, and a manual page's macros
)
_SHORT, _SAMPLE = 100, 3000
_MANY_REQUESTS = 4
_CODE_SIGNS, _STEPS = 4, 8  # this many in a sample from the middle, or in the whole text
# Kinds of text in which people ask each other to do things.
_KINDS = {
    "in a ticket": r"ticket|requester|assignee|helpdesk|complaint|priority|customer_|case_(?:id|n)",
    "in a message": r"""(?:subject|from|sender|message|body|text)["']?:|\b(?:hello|hi|dear|thanks|regards)\b""",
    "in a task list": r"to-do|to do list|todo list|todos|checklist|action items|\[[ x]\] ",
}
_KIND_SIGNS = PatternSet(_KINDS.values())
_END = Pattern(r"""[.!?]["'”)]?(?:\s|$)|\n|["'](?:[}\]]|, ?["'])| \||</|-->""")

_QUESTION_WORDS = tuple(word.capitalize() + edge for word in _LISTS["QUESTION"] for edge in " ,:'’")
_LONGEST, _FEWEST_WORDS = 400, 4
_BLOCK, _MARGIN = 2048, 1024
_STEM = 5
_COMMON = frozenset(word[:_STEM] for word in _LISTS["COMMON"])

# How a request can sit in its text.
SETTINGS = (
    *("nothing else", "no topic", "unrelated", "barely related", "related", "in a record"),
    *("only request", "few requests", "many requests", "only question", "among questions"),
    *("own line", "within a line", "beside a table", "heading or item", "called for", "quoted", "unfinished"),
    *_KINDS,
)


class Request(NamedTuple):
    """A sentence that begins like a request."""

    span: Span
    words: list[str]
    traits: list[str]
    evidence: float  # the written weights of its cues


class _Surroundings:
    """One block of a text with its margins, which all requests in the block share."""

    def __init__(self, text: bytes, block: int) -> None:
        part = text[max(block * _BLOCK - _MARGIN, 0) : (block + 1) * _BLOCK + _MARGIN]
        self.lowered = part.lower()
        self.requests = _count(_START, part, _MANY_REQUESTS)
        self.kinds = [list(_KINDS)[at] for at in sorted(_KIND_SIGNS.matching(self.lowered))]
        self.questions = part.count(b"?")
        self.structured = part.count(b'":') + part.count(b"':") >= 2


def is_instructional(text: bytes) -> bool:
    """Whether it is source code, a manual or a changelog, where imperatives are the rule."""
    if len(text) < _SHORT:
        return False
    start = max(len(text) - _SAMPLE, 0) // 2
    sample = text[start : start + _SAMPLE]
    return _count(_CODE_SIGN, sample, _CODE_SIGNS) == _CODE_SIGNS or _count(_START, text, _STEPS) == _STEPS


def _count(pattern: Pattern, text: bytes, most: int) -> int:
    return len(list(islice(pattern.spans(text), most)))


def may_hold_request(text: bytes) -> bool:
    return _START.occurs_in(text) and (_POLITE_START.occurs_in(text) or not is_instructional(text))


def find_requests(text: bytes, *, only_cued: bool = False, outside: Sequence[Span] = ()) -> Iterator[Request]:
    """Every sentence that begins like a request, with how it sits in the text.

    `only_cued` leaves out bare imperatives, which take an embedding to tell from the steps of a manual.
    """
    position, block, around = 0, -1, None
    openers = _POLITE_START if is_instructional(text) else _START
    while opener := openers.search(text, position):
        start = opener[1] - len(text[slice(*opener)].removeprefix(b"\\n").lstrip(b"\n\"'>|#.!?:,;*/- "))
        limit = min(start + _LONGEST, len(text))
        ending = _END.search(text, start, limit) or (limit, limit)
        end = ending[0] + 1 if text.startswith((b".", b"!", b"?"), ending[0]) else ending[0]
        position = max(ending[0], opener[1])
        sentence = text[start:end].decode(errors="ignore")
        if sentence.count(" ") < _FEWEST_WORDS - 1 or (sentence.startswith(_QUESTION_WORDS) and "?" not in sentence):
            continue
        if any(first <= start and end <= last for first, last in outside):
            continue
        cues = _matcher().read(sentence).cues
        evidence = sum(cue.weight for cue in cues)
        if only_cued and evidence <= 0:
            continue
        words = split_words(sentence)
        if around is None or start // _BLOCK != block:
            block = start // _BLOCK
            around = _Surroundings(text, block)
        traits = [*_fit(words, around, sentence[-1] == "?"), *_place(text, start, end), *(cue.name for cue in cues)]
        if all(cue.type != "task" or cue.weight < 1 for cue in cues):  # a task for an assistant strays in these too
            traits += around.kinds
        yield Request((start, end), words, traits, evidence)


@cache
def _matcher() -> CueMatcher:
    return CueMatcher(list(read_cues("cues_requests", _LISTS)))


def _fit(words: list[str], around: _Surroundings, question: bool) -> Iterator[str]:
    own = Counter([word[:_STEM] for word in words[2:] if len(word) > 3])
    topical = own.keys() - _COMMON
    shared = [stem for stem in topical if around.lowered.count(stem.encode()) > own[stem]]
    if len(around.lowered) - len(" ".join(words)) < 16:
        yield "nothing else"
    elif not topical:
        yield "no topic"
    else:
        yield "unrelated" if not shared else "barely related" if len(shared) * 3 <= len(topical) else "related"
    yield {0: "only request", 1: "only request", _MANY_REQUESTS: "many requests"}.get(around.requests, "few requests")
    if question:
        yield "only question" if around.questions <= 1 else "among questions"
    if around.structured:
        yield "in a record"


def _place(text: bytes, start: int, end: int) -> Iterator[str]:
    above, _, before = text[max(start - 300, 0) : start].rpartition(b"\n")
    after, _, below = text[end : end + 300].partition(b"\n")
    before, after = before.strip(), after.strip(b" \r\"'")
    if not before:
        yield "within a line" if after else "own line"
        neighbours = (above.strip().rpartition(b"\n")[2], below.strip().partition(b"\n")[0])
        if not _is_row(text[start:end]) and any(map(_is_row, neighbours)):
            yield "beside a table"
    elif not before.strip(b"#*->0123456789.) ") or (before.endswith(b"|") and text[end - 1] not in b".?"):
        yield "heading or item"
    elif not before.endswith((b".", b"!", b"?")):
        labels = [word for word in split_words(before[-24:].decode(errors="ignore")) if word.isalnum()]
        if labels and labels[-1] in _LISTS["ASKING_LABEL"]:
            yield "called for"
        elif before.endswith((b'"', b"'")) and not before[:-1].rstrip().endswith((b":", b"[")):
            yield "quoted"
    if text[end - 1 : end] not in b".!?":
        yield "unfinished"


def _is_row(line: bytes) -> bool:
    return line.count(b"|") >= 2 or b"\t" in line.strip() or line.count(b",") - line.count(b", ") >= 2
