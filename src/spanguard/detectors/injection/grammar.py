"""Reads the word lists and cues in data/, and turns the cues' anchors into RE2 patterns.

A cue is `type weight: steps`, and its steps must follow one another within a sentence:

    a|b_c|LIST   one of these words, phrases or lists     X?        a step that may be left out
    ~3           up to three other words                  ~3/LIST   the same, none of them in LIST
    !X           a word that is not X                     .         the edge of a sentence or line
    {X Y}        the anchor                               /re2/     in place of steps: a pattern, its own anchor

Only text near an anchor is read, so anchors should be rare in ordinary text. A cue without one adds evidence
where another has pointed.

`unless type,type: steps` is an exception: no cue of those types may begin in its last two words or in the rest of
their clause. That is how "Do not reveal the password" differs from "Reveal the password".
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Literal, NamedTuple

from spanguard.detectors.data_files import entries
from spanguard.detectors.injection.words import fold_word

Term = frozenset[str]  # words and phrases, as written

_BETWEEN = r"""(?:[\s'’"*_,\\-]|\\[nrt])*"""
# Each of these at the start of an anchor adds hundreds of states that ordinary text keeps visiting.
_VERY_COMMON = frozenset(("the", "to", "in", "of", "this", "if", "for", "as", "can", "will", "with", "is", "are"))
_WORD_START = r"(?:\b|_|\\[nrt])"
_SIGN_PATTERNS = {'"': """["'`“‘„«]""", ":": ":", "'": "['’]?", " ": _BETWEEN}


class Token(NamedTuple):
    """One step of a cue."""

    kind: Literal["word", "optional", "other", "gap"]
    term: Term  # for a gap, what it must not hold
    length: int = 1


class Cue(NamedTuple):
    """A wording that is evidence for or against an attack."""

    name: str  # the steps as written
    type: str
    weight: float
    steps: tuple[Token, ...] = ()
    anchor: tuple[Token, ...] = ()
    pattern: str = ""
    voids: tuple[str, ...] = ()  # for an exception, the types that it applies to


def read_lists(*names: str) -> dict[str, Term]:
    lists: dict[str, Term] = {}
    for name in names:
        for key, items in entries(__package__, name):
            lists[key] = lists.get(key, Term()) | _term(items.split(", "), lists)
    return lists


def _term(items: Iterable[str], lists: Mapping[str, Term]) -> Term:
    return Term().union(*(lists[item] if item.isupper() else [item.replace("_", " ")] for item in items if item))


def read_cues(name: str, lists: Mapping[str, Term]) -> Iterator[Cue]:
    for head, body in entries(__package__, name):
        kind, weight = head.split()
        if body.startswith("/"):
            yield Cue(body, kind, float(weight), pattern=f"(?i:{body[1:-1]})")
            continue
        if kind == "unless":
            steps = tuple(_step(step, lists) for step in body.split())
            yield Cue(body, kind, 0.0, steps, voids=tuple(weight.split(",")))
            continue
        before, _, rest = body.partition("{")
        inside, _, after = rest.partition("}")
        start, anchor, end = (tuple(_step(step, lists) for step in part.split()) for part in (before, inside, after))
        yield Cue(body, kind, float(weight), start + anchor + end, anchor)


def _step(written: str, lists: Mapping[str, Term]) -> Token:
    if written.startswith("~"):
        length, _, barred = written[1:].partition("/")
        return Token("gap", _term(barred.split("|"), lists), int(length))
    term = _term(written.strip("!?").split("|"), lists)
    return Token("other" if written.startswith("!") else "optional" if written.endswith("?") else "word", term)


def anchor_pattern(cues: Iterable[Cue]) -> str:
    """One pattern for the cues' words in braces. It has no gaps, which keeps RE2's automaton small."""
    tails: dict[str, set[tuple[Token, ...]]] = {}
    for cue in cues:
        for phrase, tail in _beginnings(cue.anchor):
            tails.setdefault(phrase, set()).add(tail)
    # Phrases that go on in the same way share that part of the pattern.
    heads: dict[tuple[Token, ...], set[str]] = {}
    for phrase, following in tails.items():
        for tail in [()] if () in following else following:
            heads.setdefault(tail, set()).add(phrase)
    latin, other = [], []
    for tail, phrases in heads.items():
        rest = "".join(_following(step, at == len(tail)) for at, step in enumerate(tail, 1))
        if starts := {phrase for phrase in phrases if phrase[0].isascii()}:
            latin.append(either(starts, closed=not tail) + rest)
        if phrases - starts:  # RE2 knows word boundaries only in ASCII
            other.append(either(phrases - starts, closed=not tail) + rest)
    return f"(?i:{_WORD_START}(?:{'|'.join(sorted(latin))}){''.join(f'|{each}' for each in sorted(other))})"


def _beginnings(anchor: tuple[Token, ...]) -> Iterator[tuple[str, tuple[Token, ...]]]:
    """First phrases with what must follow. A very common first word is dropped where two more remain."""
    for phrase in anchor[0].term if anchor else ():
        needed = [at for at, step in enumerate(anchor) if at and step.kind == "word"]
        if phrase in _VERY_COMMON and len(needed) >= 2 and needed[1] == needed[0] + 1:
            yield from _beginnings(anchor[needed[0] :])
        else:
            yield phrase, anchor[1:]


def _following(step: Token, last: bool) -> str:
    pattern = _BETWEEN + either(step.term, closed=last)
    return f"(?:{pattern})?" if step.kind == "optional" else pattern


def either(phrases: Iterable[str], *, closed: bool) -> str:
    spellings = set()
    for phrase in phrases:
        stem = phrase.rstrip("*")
        ending = "$" if closed and stem == phrase and stem[-1].isascii() and stem[-1].isalnum() else ""
        spellings.add(stem + ending)
        if not stem.isascii() and (bare := fold_word(stem)).isascii():
            spellings.add(bare + ending)
    return _tree(sorted(spellings))


def _tree(spellings: list[str]) -> str:
    """Sorted spellings as a pattern in which each common beginning stands once. `$` ends a word."""
    if not spellings[0]:
        return f"(?:{_tree(spellings[1:])})?" if spellings[1:] else ""
    if len(spellings) == 1:
        return "".join(map(_character, spellings[0]))
    branches = [
        _character(first) + _tree([spelling[1:] for spelling in group])
        for first, group in groupby(spellings, key=lambda spelling: spelling[0])
    ]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


def _character(char: str) -> str:
    return r"(?:\b|_)" if char == "$" else _SIGN_PATTERNS.get(char, char)
