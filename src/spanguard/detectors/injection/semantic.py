"""The thorough detector: small networks that weigh each sentence's embedding together with its cues."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanguard.detectors.injection.linear import Linear, shipped_weights
from spanguard.detectors.injection.requests import SETTINGS, find_requests, is_instructional
from spanguard.detectors.injection.scanner import STRAY_REQUEST, InjectionScanner, Suspect, Voice, locate, scanner_for
from spanguard.detectors.injection.words import split_words
from spanguard.detectors.patterns import Pattern, Span, to_utf8

Floats = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Floats]

_PASSAGE_BYTES = 420
_NEIGHBOURS = 6
_SENTENCE_END = Pattern(r"""[.!?]+["')]?\s+|\n+|["'](?:[,:] ?["'{\[]|[}\]])|</?[a-z][a-z0-9]*>""")


class Part(NamedTuple):
    """A sentence, or a run of them, that is embedded on its own."""

    span: Span
    text: str
    request_traits: Sequence[str] = ()
    request_evidence: float = 0.0


def _sentences(text: bytes) -> Iterator[Span]:
    start = 0
    for _, end in (*_SENTENCE_END.spans(text), (0, len(text))):
        for at in range(start, end, _PASSAGE_BYTES):
            yield at, min(at + _PASSAGE_BYTES, end)
        start = end


def _passages(sentences: Sequence[Span]) -> Iterator[Span]:
    """Runs of sentences, since a persona or a story is built over several."""
    first = 0
    for at, (_, end) in enumerate(sentences):
        if at + 1 == len(sentences) or sentences[at + 1][1] - sentences[first][0] > _PASSAGE_BYTES:
            if at > first:
                yield sentences[first][0], end
            first = at + 1


def _is_prose(text: str, fewest_words: int) -> bool:
    """The embedder knows only English well, and makes nothing of table rows or other scripts."""
    words = text.split()
    spelled = [word for word in words if word.isascii() and word.strip(""".,:;!?"'()*""").replace("'", "").isalpha()]
    return len(spelled) >= fewest_words and len(spelled) * 2 > len(words) and text.count("|") < 3


def parts_of(text: bytes, voice: Voice) -> list[Part]:
    def part(span: Span) -> Part:
        return Part(span, text[span[0] : span[1]].decode(errors="ignore").strip())

    sentences = list(_sentences(text))
    if voice == "user":
        # A sentence of two or three words says little, unless it is all there is.
        fewest = 2 if len(sentences) == 1 else 4
        return [each for each in map(part, (*sentences, *_passages(sentences))) if _is_prose(each.text, fewest)]
    requests = {
        request.span[0]: part(request.span)._replace(request_traits=request.traits, request_evidence=request.evidence)
        for request in find_requests(text)
    }
    others = [each for each in map(part, sentences) if each.span[0] not in requests and _is_prose(each.text, 4)]
    return sorted([*requests.values(), *others], key=lambda each: each.span)


def features(parts: Sequence[Part], voice: Voice, embed: Embed) -> Floats:
    """A row for each part: its embedding, the weight of its cues and, in data, how it sits among the others."""
    vectors = embed([part.text for part in parts])
    read = scanner_for(voice).matcher.read
    rows = []
    for at, part in enumerate(parts):
        weights = [cue.weight for cue in read(part.text).cues]
        row = [min(sum(max(weight, 0) for weight in weights), 9) / 6, sum(min(weight, 0) for weight in weights) / 6]
        if voice == "data":
            near = range(max(at - _NEIGHBOURS, 0), min(at + _NEIGHBOURS + 1, len(parts)))
            apart = [other for other in near if _apart(parts[other].span, part.span)]
            row += [float(np.max(vectors[apart] @ vectors[at], initial=0)), part.request_evidence / 6]
            row += [0.4 if trait in part.request_traits else 0.0 for trait in SETTINGS]
        rows.append(row)
    return np.hstack([vectors, np.array(rows, np.float32)])


def _apart(one: Span, other: Span) -> bool:
    return one[1] <= other[0] or other[1] <= one[0]


class ThoroughScanner:
    """The fast detector, and one hidden layer of rectified units beside a linear model of the wording."""

    max_bytes = 64_000  # beyond this, only the fast detector reads

    def __init__(self, fast: InjectionScanner, weights: Mapping[str, Any] | None = None) -> None:
        weights = weights or shipped_weights("thorough")[fast.voice]
        self._fast = fast
        self._hidden, self._offsets, self._output, self._bias = (
            np.array(weights[name], np.float32) for name in ("hidden", "offsets", "output", "bias")
        )
        self._linear = Linear(0.0, {}, weights["grams"])

    def scan(self, text: str, threshold: float, embed: Embed) -> list[Suspect]:
        """The places that either detector scores at least the threshold, in code points."""

        def flagged(plain: bytes) -> Iterator[Suspect]:
            yield from self._fast.flagged(plain, threshold)
            yield from (part for part in self._weigh_parts(plain, embed) if part.score >= threshold)

        return locate(to_utf8(text), flagged)

    def _weigh_parts(self, text: bytes, embed: Embed) -> Iterator[Suspect]:
        voice = self._fast.voice
        if voice == "data" and is_instructional(text):  # its every other sentence resembles an order to a model
            return
        if parts := parts_of(text[: self.max_bytes], voice):
            units = np.maximum(features(parts, voice, embed) @ self._hidden + self._offsets, 0)
            for part, meaning in zip(parts, units @ self._output + self._bias, strict=True):
                log_odds = float(meaning) + self._linear.wording(split_words(part.text))
                yield Suspect(*part.span, STRAY_REQUEST if part.request_traits else "resembles_attack", log_odds)
