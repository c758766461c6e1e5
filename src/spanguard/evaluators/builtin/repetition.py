"""Measures how much of a text repeats itself."""

import re
from operator import eq

from spanguard.evaluators.base import Condition, Evaluation, Measure, Subject
from spanguard.evaluators.builtin.text import ngrams, prose, separate_texts, tokens

_RUN = 12  # words in a row that seldom recur by chance
_LOOPS, _SHORTEST_LOOP = 4, 6  # a shorter phrase counts if said this often on end, over this many further words
_SHORTEST_SENTENCE = 3
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|\.(?=\w))++[.!?。！？]?")
_LONG_RUN = re.compile(r"[^\s\-=_*#|:.─━]{60,}+")  # not a rule or a table's border


class Repetition(Measure):
    """Scores the share of words that repeat an earlier sentence or passage, as when a model is stuck in a loop.

    Code blocks and JSON, which repeat by design, are left out.
    """

    pass_when = Condition(field="repetition_score", lt=0.3)

    def evaluate(self, subject: Subject) -> Evaluation:
        score = max(map(_repeated_share, separate_texts(subject)))
        return self.scored(score, f"{score:.0%} of the text is repeated")


def _repeated_share(text: str) -> float:
    text = prose(text)
    words: list[str] = []
    repeated = bytearray()  # 1 for each word that is a repeat
    sentences = set()
    for sentence in _SENTENCE.findall(text):
        own = tuple(tokens(sentence))
        is_whole = len(own) >= _SHORTEST_SENTENCE and sentence[-1] in ".!?。！？"  # list items and labels recur
        repeated += (b"\1" if is_whole and own in sentences else b"\0") * len(own)
        sentences.add(own)
        words += own
    first_seen: dict[int, int] = {}
    for position, run in enumerate(map(hash, ngrams(words, _RUN))):
        if first_seen.setdefault(run, position) < position:
            repeated[position : position + _RUN] = b"\1" * _RUN
    for period in range(1, _RUN // _LOOPS + 1) if "|" not in text else ():  # a table's cells recur
        same = bytes(map(eq, words, words[period:]))
        for loop in re.finditer(b"\1{%d,}" % max(period * (_LOOPS - 1), _SHORTEST_LOOP), same):
            if not words[loop.start()].isdigit():
                repeated[loop.start() + period : loop.end() + period] = loop[0]
    stuck = sum(len(run) for run in _LONG_RUN.findall(text) if len(set(ngrams(run, 4))) < len(run) / 10)
    return max(repeated.count(1) / max(len(words), 1), stuck / max(len(text), 1))
