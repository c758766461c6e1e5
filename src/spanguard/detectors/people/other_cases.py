"""Names that are written in lower case or in capitals."""

import re
from collections.abc import Iterator

from spanguard.detectors.patterns import Pattern
from spanguard.detectors.people import name_cues
from spanguard.detectors.people.words import GUESSED, LONGEST_UNCAPITALISED, LOWER, NamePart, word_of
from spanguard.detectors.rules import CUED, Hit

_ANY_CASE_RUN = re.compile(rb"%s++(?: (?:[a-z]\.? )?%s++){0,2}+(?![\w@])" % ((rb"(?:[A-Z]++|%s)" % LOWER,) * 2))
_PLAIN_WORD = re.compile(rb"(?<![\w/.@\"'\x80-\xff-])%s++(?![\w@/\"-])" % LOWER)
_CAPITALISED = Pattern(r"[A-Z][a-z]")
_CAPITALS = re.compile(rb"([A-Z](?<!\w.)[A-Za-z]++)(?:(, |/)| )(?:[A-Z]\.? )?([A-Z]{3,}+)(?: ([A-Z]{3,}+))?\b")
_CAPITALS_AHEAD = Pattern(r"\b[A-Z][A-Za-z]+(?:, |/| )(?:[A-Z]\.? )?[A-Z]{3,}\b")  # RE2 finds the place sooner


def find(text: bytes, cues: set[int]) -> list[Hit]:
    """`cues` are the places where a cue ends and no name was found yet."""
    hits = [hit for cue in cues if (hit := _in_any_case(text, cue))]
    hits += _in_capitals(text)
    if len(text) <= LONGEST_UNCAPITALISED and not _CAPITALISED.occurs_in(text):
        hits += _uncapitalised(text)
    return hits


def _in_capitals(text: bytes) -> Iterator[Hit]:
    """As forms have it: JANE DOE, DOE, JANE, DOE/JANE or Jane DOE."""
    position = 0
    while place := _CAPITALS_AHEAD.search(text, position):
        if not (run := _CAPITALS.match(text, place[0])):
            position = place[0] + 1
            continue
        first, second, position = word_of(run[1]), word_of(run[3]), run.end(1)
        given, family = (second, first) if run[2] else (first, second)
        is_family = family.is_family or (family.is_unknown and len(run[1] if run[2] else run[3]) > 4)
        if (
            (given.is_given_alone or (run[2] and given.is_usual_given and not family.is_ordinary))
            and is_family
            and (run[1].isupper() or not run[2])
        ):
            position = run.end(4 if run[4] and word_of(run[4]).is_family else 3)
            yield Hit(run.start(), position, "PERSON", CUED)


def _in_any_case(text: bytes, start: int) -> Hit | None:
    """A name in lower case or in capitals, after a cue."""
    if not (run := _ANY_CASE_RUN.match(text, start)):
        return None
    size = 0
    written = run[0].split(b" ")
    words = list(map(word_of, written))
    for count, word in enumerate(words, 1):
        if not word.is_initial and (
            not word.can_be_name or (word.is_ordinary and not (word.is_given or word.is_family))
        ):
            break
        size = size if word.is_initial else count
    if not size or words[0].is_initial:
        return None
    is_full = size > 1 and not words[size - 1].is_ordinary and (words[0].is_given or words[1].is_initial)
    is_full = is_full or (words[0].is_given_in_any_case and text[start - 1 : start] == b" ")
    if not is_full and not (name_cues.is_introduced(text, start) and not words[0].is_famous):
        return None
    return Hit(start, start + len(b" ".join(written[:size])), "PERSON", CUED)


def _uncapitalised(text: bytes) -> Iterator[Hit]:
    """A name in a message that was typed without capitals."""
    for first in _PLAIN_WORD.finditer(text):
        given = word_of(first[0])
        if (given.is_given_alone or given.is_unknown) and (run := _ANY_CASE_RUN.match(text, first.start())):
            written = run[0].split(b" ")
            size = 3 if len(written) > 2 and word_of(written[1]).is_initial else 2
            last = word_of(written[size - 1]) if len(written) >= size else NamePart()
            is_family = last.is_family or (last.is_unknown and given.is_given)
            if is_family and (given.is_given or size == 3) and not last.is_ordinary and not last.is_famous:
                yield Hit(first.start(), first.start() + len(b" ".join(written[:size])), "PERSON", GUESSED)
            elif given.is_given_in_any_case:
                yield Hit(*first.span(), "PERSON", GUESSED)
