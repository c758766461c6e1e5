"""People's names, known by their field, by the words around them, or by their own words."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from spanguard.detectors.context import before
from spanguard.detectors.patterns import Pattern, Span
from spanguard.detectors.people import languages, name_cues, other_cases
from spanguard.detectors.people.words import GUESSED, LOWER, PARTICLES, UPPER, NamePart, is_well_known, word_of
from spanguard.detectors.rules import CUED, Hit, Rule

_PART = rb"(?:(?:Ma?c|D[aei]|L[ae]|Van|Fitz)(?=[A-Z])|[OD](?:'|\xe2\x80\x99))?%s%s++" % (UPPER, LOWER)
_WORD = rb"%s(?:-%s|-[a-z]{2,5}(?= [A-Z]))?+(?![\w@])" % (_PART, _PART)
_LINK = rb"(?:%s\.?|%s) " % (UPPER, "|".join(sorted(PARTICLES)).encode())
_WORDS = rb"(?:[A-Z]\. )?%s(?: (?:%s){0,3}+(?:[ae]l-)?%s){0,7}+" % (_WORD, _LINK, _WORD)
# `re` skips fast only to a class that a pattern begins with, so the run is read from behind its first byte.
_RUN = re.compile(
    rb"[A-Z\xc3-\xd0](?=[a-z\x80-\xff.'])(?<![\w/\\.@#$\xc3-\xd1-].)(?<![\xc3-\xd1]..)(?<=(?=(%s)).)" % _WORDS,
    re.DOTALL,
)
_LISTED_BEFORE = re.compile(rb"(?<![\w\x80-\xff])(?<![A-Z][a-z] )(%s)(?:,| and| &) \Z" % _PART)
_LISTED_AFTER = re.compile(rb"(?:,? (?:and|&)|,(?= \S+(?:,| and) [A-Z])) (%s)(?![\w@]| [A-Z])" % _PART)
_SUFFIX = re.compile(rb",? (?:Jr|Sr|II|III|IV|MD|PhD|DDS|DVM|Esq)\b")
_BESIDE_THING = Pattern(r"(?:\b(?i:the|an?|in|at|of|near|visit) |[A-Z]\w* )\x00|\x00(?: [A-Z&]|-)")
_NAMES_A_THING = Pattern(
    r"(?:(?i:city|town|state|country|region|location|origin|destination|brand|colou?r|product|model|font"
    r"|voice)[\"']?: ?[\"']?"
    r"|\b(?:St|Mt|Ft)\. |\b(?:import|class|new|El|La) )\z"
)
_SPEAKS = Pattern(
    r"\A(?:: ?[\"“][A-Z]| (?:had|spent|began|thinks|wants|feels|told"
    r"|[a-z]{3,}ed (?:at|me|us|to)|will|has|needs|called) )"
)
_OF_A_WORK = Pattern(r"\A (?:novel|family|household|residence|estate)\b")
_NUMBERED = Pattern(r"\A (?:[XV][IV]+|II+)\b")  # as kings are
# Examples and stories are full of these, and alone they single nobody out.
_STOCK_NAMES = (b"John", b"Jane", b"Alice", b"Bob")
_PEOPLE = Pattern(r"\b(?i:he|she|his|her|him|who|whose|founders?|were|friends?)\b")
_LONGEST_REMARK = 320  # bytes; in a longer text, a word about people says little of one capitalised word
_LONGEST_NAME = 4  # words, besides initials and particles


class _Names(Rule):
    def find(self, text: bytes, settled: set[Span]) -> list[Hit]:
        cues = {end for _, end in name_cues.ANY.spans(text)}
        hits: list[Hit] = []
        position = 0
        while run := _RUN.search(text, position):
            written, (start, position) = run[1], run.span(1)
            if start in cues or not _is_ordinary(written):
                hits += _in_run(text, start, written.split(b" "), cues)
        hits += [other for hit in hits for other in _listed_with(text, hit)]
        hits += other_cases.find(text, cues - {hit.start for hit in hits})
        return [hit for hit in hits if _is_name_in_its_language(text, hit.start, hit.end, cues)]


def _is_name_in_its_language(text: bytes, start: int, end: int, cues: set[int]) -> bool:
    if _is_name_in_any_language(text[start:end]) or not languages.is_foreign_around(text, start, end):
        return True
    return start in cues and (not text[start:end].islower() or name_cues.is_introduced(text, start))


@lru_cache(maxsize=1 << 12)
def _is_name_in_any_language(name: bytes) -> bool:
    """That the lexicon lacks a word, or has it as a rare name, says something only in English."""
    written = name.split(b" ")
    first, last = word_of(written[0]), word_of(written[-1])
    if not languages.FUNCTION_WORDS.isdisjoint(name.decode(errors="replace").lower().split()[:: len(written) - 1 or 1]):
        return False
    if len(written) == 1:
        return first.is_usual_given and not name.islower()
    if name.islower():
        return first.is_usual_given and last.is_family
    return first.is_given or (last.is_family and not last.is_ordinary)


def _listed_with(text: bytes, name: Hit) -> Iterator[Hit]:
    """A word that stands in a list with a name is one too, as in "Rajesh and Emily"."""
    follows_one = text.endswith((b", ", b" and ", b" & "), 0, name.start)
    previous = _LISTED_BEFORE.search(text, max(0, name.start - 32), name.start) if follows_one else None
    for other in filter(None, (previous, _LISTED_AFTER.match(text, name.end))):
        word = word_of(other[1])
        is_joined = b"," not in other[0]  # before a comma, any word may begin a sentence
        if word.is_unknown or word.is_given_alone or (is_joined and (word.is_family or word.is_given)):
            yield Hit(*other.span(1), "PERSON", GUESSED)


@lru_cache(maxsize=1 << 13)
def _is_ordinary(run: bytes) -> bool:
    """Whether no name can begin in this run, as in most headings and products."""
    if b" " not in run:
        return word_of(run).is_ordinary and not word_of(run).is_given
    return not name_cues.ANY.occurs_in(run) and all(
        word.is_ordinary and not word.may_be_given for word in map(word_of, run.split(b" "))
    )


def _in_run(text: bytes, start: int, written: list[bytes], cues: set[int]) -> Iterator[Hit]:
    """The names in a run of capitalised words."""
    words = list(map(word_of, written))
    index = 0
    while index < len(words):
        size, score = 1, 0.0
        if words[index].can_be_name or words[index].is_initial:
            size = _length(words, index)
            end = start + len(b" ".join(written[index : index + size]))
            if size > 1 and is_well_known(text[start:end]) and not name_cues.is_introduced(text, start):
                return
            parts = words[index : index + size]
            if name := [part for part in parts if part.can_be_name]:
                score = _cued_score(text, start, end, name, start in cues)
                if not score and _is_name(parts, name, text, start, end) and not _is_thing(words, written, index):
                    score = CUED if len(name) > 1 else GUESSED
        if score:
            suffix = _SUFFIX.match(text, end)
            yield Hit(start, suffix.end() if suffix else end, "PERSON", score)
            start, index = end + 1, index + size
        else:
            start, index = start + len(written[index]) + 1, index + 1


def _is_thing(words: Sequence[NamePart], written: Sequence[bytes], index: int) -> bool:
    """Whether the words around this one make it a part of a place or a firm."""
    follows_thing = index > 0 and words[index - 1].starts_thing and written[index - 1] != b"The"
    return follows_thing or any(word.ends_thing for word in words[index + 1 : index + 5])


def _length(words: Sequence[NamePart], first: int) -> int:
    """How many words from here on may belong to one name."""
    last, count = first, 1
    for index in range(first + 1, len(words)):
        word, previous = words[index], words[index - 1]
        if word.is_initial or (word.is_particle and index + 1 < len(words)):
            continue
        is_second = count == 1 and (previous.is_initial or words[first].is_given_alone) and index + 1 == len(words)
        is_second = is_second or (count == 1 and words[first].may_be_given and word.may_be_family)
        is_second = is_second or (word.may_be_family and not previous.is_ordinary and index + 1 == len(words))
        if not word.can_be_name or word.ends_thing or (word.is_ordinary and not word.is_family and not is_second):
            break
        last, count = index, count + 1
        if count == _LONGEST_NAME:
            break
    return last - first + 1


def _cued_score(text: bytes, start: int, end: int, name: list[NamePart], is_cued: bool) -> float:
    first = name[0]
    has_name = any(word.is_given or word.is_family for word in name)
    is_unusual = not any(word.is_ordinary or word.is_famous for word in name)
    if is_cued:
        if name_cues.is_introduced(text, start):
            return CUED
        is_likely = name_cues.LIKELY.occurs_in(before(text, start, name_cues.REACH))
        if is_likely and (is_unusual or first.is_given) and (has_name or first.is_unknown):
            return CUED
        if is_unusual and len(name) > 1 and has_name and not name[-1].is_famous:
            return CUED
        if len(name) > 1 and first.may_be_given and (name[-1].may_be_family or name[-1].is_unknown):
            return CUED
    return CUED if (is_unusual or first.is_given) and name_cues.AFTER.occurs_in(text[end : end + 40]) else 0


def _acts(text: bytes, end: int) -> bool:
    return _SPEAKS.occurs_in(text[end : end + 24])


def _is_name(words: Sequence[NamePart], name: list[NamePart], text: bytes, start: int, end: int) -> bool:
    """Whether its words alone say so. Public figures, whom a dictionary knows, are nobody's personal data."""
    first, last = name[0], name[-1]
    if len(name) == 1:
        if words[0].is_initial:
            return last.is_family and not last.is_ordinary
        if text[end : end + 1] in (b"(", b"=") or _NAMES_A_THING.occurs_in(before(text, start, 24)):
            return False
        if _NUMBERED.occurs_in(text[end : end + 6]):
            return False
        if first.is_given_alone and before(text, start, 4).lower() != b"the ":
            is_telling = (first.is_usual_given or _acts(text, end)) and text[start:end] not in _STOCK_NAMES
            return is_telling or len(text) <= _LONGEST_REMARK
        # A family name with no other word beside it names a firm or a thing more often than a person.
        is_strange = end - start > 4 and (first.is_unknown or (first.is_family and not first.is_ordinary))
        is_personal = _acts(text, end) or (len(text) <= _LONGEST_REMARK and _PEOPLE.occurs_in(text))
        is_alone = not _BESIDE_THING.occurs_in(before(text, start, 24) + b"\0" + text[end : end + 3])
        is_attribute = _OF_A_WORK.occurs_in(text[end : end + 12])
        return (is_alone and (first.is_family_alone or (is_strange and is_personal))) or (is_strange and is_attribute)
    if last.is_famous:
        return False
    if words[1].is_initial and not first.is_ordinary:
        return not last.is_ordinary or last.is_family or first.is_given
    if first.is_given:
        is_plain_given = not first.is_ordinary and (first.is_usual_given or last.may_be_family or not last.is_ordinary)
        return last.is_family or last.is_unknown or is_plain_given
    if first.is_ordinary or first.is_famous:
        return first.may_be_given and (last.is_frequent_family or (last.is_family and not last.is_ordinary))
    return (last.is_family and not last.is_ordinary) or (last.is_unknown and (first.is_unknown or first.is_family))


RULES = [_Names("PERSON", "", screen=r"\A")]  # any text may have one
