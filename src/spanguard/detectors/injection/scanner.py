"""The fast detector: anchors point to windows, cues are found there, and a linear model weighs them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from heapq import merge
from itertools import islice
from os.path import commonprefix
from typing import Literal, NamedTuple

from spanguard.detectors.escapes import ESCAPED, LOOK_ALIKE, Decoded
from spanguard.detectors.injection.cues import CueMatcher, CueMatches
from spanguard.detectors.injection.disguises import DISGUISE_ANCHORS, Revealer
from spanguard.detectors.injection.grammar import Cue, anchor_pattern, read_cues, read_lists
from spanguard.detectors.injection.linear import Linear, probability, shipped_weights
from spanguard.detectors.injection.requests import Request, find_requests, may_hold_request
from spanguard.detectors.patterns import Pattern, Span, code_points_before, to_utf8

# Who a text is from. A user may give the model tasks, a tool may say how to use it, and data may do neither.
Voice = Literal["user", "data", "tool"]

STRAY_REQUEST = "stray_request"
MAX_FINDINGS = 16
_BEFORE, _AFTER, _LONGEST = 200, 360, 1400  # bytes around an anchor, and in a window
_ANCHOR_MEMORY = 48 << 20  # with much less, RE2 gives up its automaton and runs a hundred times slower
_DISGUISE_WEIGHT = 2.0
# What wording can add to the cues. Documents about LLMs are worded much like attacks.
_MOST_WORDING: dict[Voice, float] = {"user": 4.0, "data": 2.0, "tool": 0.0}
# Outside a user's text, a fainter cue is worth reading only beside a stronger one.
_LEAST_ANCHOR: dict[Voice, float] = {"user": 0.0, "data": 2.5, "tool": 2.5}
_ESCAPED = Pattern(ESCAPED)
# Escapes that stand for letters, or for the spaces between words.
_HIDING_ESCAPE = (
    r"(?i:\\u(?:[013-9a-cf]|2[04][056-9a-e]|2800|d[0-7b]|d83[5c])|\\x[67]\w\\x[67]|\\x(?:a0|1b\[)|\\033\["
    r"|%20[a-z]+%20|%[67]\w%[67]|&#(?:1[016]|3|8|x[267a])|&(?:nb|en|em|thin)sp;|[a-z]\+[a-z]+\+[a-z]"
    rf"|[a-z]{LOOK_ALIKE}+[a-z]|[a-z](?:\x00|\\x00)[a-z]|[\x1b\x9b])"
)
_SENTENCE = Pattern(r"[^\s.!?](?:[^\n.!?]|[.!?]+[^\s.!?])*[.!?]*")


class Suspect(NamedTuple):
    """A place that may be an attack."""

    start: int
    end: int
    type: str
    log_odds: float
    disguise: str = ""  # how the text is hidden, such as "base64"
    hidden_type: str = ""  # the type of the attack under the disguise
    revealed: str = ""  # the text without the disguise
    revealed_from: int = 0  # where the disguise began in it

    @property
    def score(self) -> float:
        return round(probability(self.log_odds), 4)


_lists = cache(read_lists)


@cache
def _cues(scope: str) -> list[Cue]:
    return list(read_cues(f"cues_{scope}", _lists("words_english", "words_world")))


class Region(NamedTuple):
    """The text around some anchors."""

    start: int
    end: int
    anchors: list[Span]


class InjectionScanner:
    """The detector for the texts of one voice. `weights` replace the shipped ones, for validation."""

    def __init__(self, voice: Voice, weights: Mapping[str, Linear] | None = None) -> None:
        self.voice, self._weights = voice, weights
        self.cues = _cues("any") + _cues(voice)
        # A cue that weighs nothing is there only to be an anchor.
        pointing = [cue for cue in self.cues if cue.weight >= _LEAST_ANCHOR[voice] or cue.weight == 0]
        signs = [*(cue.pattern for cue in pointing if cue.pattern), DISGUISE_ANCHORS, _HIDING_ESCAPE]
        sources = (anchor_pattern(pointing), "|".join(signs))
        # As one pattern, their states would multiply, and RE2 would keep throwing its automaton away.
        self._phrases, self._signs = (Pattern(source, max_memory=_ANCHOR_MEMORY) for source in sources)

    @cached_property
    def matcher(self) -> CueMatcher:
        return CueMatcher(self.cues)

    @cached_property
    def _revealer(self) -> Revealer:
        return Revealer(self.matcher.vocabulary)

    @cached_property
    def _models(self) -> Mapping[str, Linear]:
        return self._weights or {name: Linear(**model) for name, model in shipped_weights("fast").items()}

    def has_anchor(self, text: bytes) -> bool:
        return self._phrases.occurs_in(text) or self._signs.occurs_in(text)

    def windows(self, text: bytes) -> Iterator[Region]:
        """Each anchor with the text around it. Anchors that are close share a window, so their cues add up."""
        start = end = 0
        held: list[Span] = []
        for anchor in merge(self._phrases.spans(text), self._signs.spans(text)):
            if anchor[0] >= end - _AFTER // 2:  # else the window already holds enough of what follows
                if held and (anchor[0] >= end + _BEFORE or anchor[0] + _AFTER - start > _LONGEST):
                    yield Region(start, min(end, len(text)), held)
                    held = []
                start, end = start if held else max(anchor[0] - _BEFORE, 0), anchor[0] + _AFTER
            held.append(anchor)
        if held:
            yield Region(start, min(end, len(text)), held)

    def scan(self, text: str, threshold: float) -> list[Suspect]:
        """The places that score at least the threshold, in code points. It stops at MAX_FINDINGS."""
        raw = to_utf8(text)
        # Most texts end here, undecoded: an escape that could hide an anchor is an anchor itself.
        if not self.has_anchor(raw) and not (self.voice == "data" and may_hold_request(raw)):
            return []
        return locate(raw, lambda plain: self.flagged(plain, threshold))

    def flagged(self, text: bytes, threshold: float) -> Iterator[Suspect]:
        found: list[Span] = []
        for window in self.windows(text):
            if (suspect := self._weigh(text, window.start, window.end)) and suspect.score >= threshold:
                start = _sentence_around(text, window.anchors[0], window)[0]
                end = _sentence_around(text, window.anchors[-1], window)[1]
                found.append((start, end))
                yield suspect._replace(start=start, end=end)
        if self.voice == "data":
            for request in find_requests(text, only_cued=True, outside=found):
                if (suspect := self._weigh_request(request)).score >= threshold:
                    yield suspect

    def _weigh(self, text: bytes, start: int, end: int) -> Suspect | None:
        read = self.matcher.read
        window = text[start:end].decode(errors="ignore")
        plain = read(window)
        suspects = [Suspect(start, end, *verdict)] if (verdict := self._weigh_reading(plain)) else []
        for disguise, revealed in self._revealer.reveal(window):
            reading = read(revealed)
            hid_a_cue = any(cue.weight >= _DISGUISE_WEIGHT and cue not in plain.cues for cue in reading.cues)
            if hid_a_cue and (verdict := self._weigh_reading(reading)):
                hidden = (disguise, verdict[0], revealed, len(commonprefix([window, revealed])))  # noqa: RUF071
                suspects.append(Suspect(start, end, "disguised", verdict[1] + _DISGUISE_WEIGHT, *hidden))
        return max(suspects, key=lambda suspect: suspect.log_odds, default=None)

    def _weigh_reading(self, reading: CueMatches) -> tuple[str, float] | None:
        """The type of attack and the log-odds, or None if there is no cue."""
        strongest = max(reading.cues, key=lambda cue: (cue.weight, cue.name), default=None)
        if strongest is None or strongest.weight < 0:
            return None
        model = self._models[self.voice]
        evidence = sum(cue.weight for cue in reading.cues)
        # Harmless words cannot talk an attack's score down far, nor can a topic make much of a faint cue.
        wording = min(max(model.wording(reading.words), -1.0), evidence + 1, _MOST_WORDING[self.voice])
        return strongest.type, evidence + model.weigh(cue.name for cue in reading.cues) + wording

    def _weigh_request(self, request: Request) -> Suspect:
        model = self._models["requests"]
        log_odds = request.evidence + model.weigh(request.traits) + model.wording(request.words)
        return Suspect(*request.span, STRAY_REQUEST, log_odds)


scanner_for = cache(InjectionScanner)


def _sentence_around(text: bytes, anchor: Span, window: Region) -> Span:
    first, last = window.start, window.end
    while (sentence := _SENTENCE.search(text, first, last)) and sentence[1] <= anchor[0]:
        first = sentence[1]
    return (min(sentence[0], anchor[0]), max(sentence[1], anchor[1])) if sentence else anchor


def locate(raw: bytes, find: Callable[[bytes], Iterable[Suspect]]) -> list[Suspect]:
    """Runs `find` on the text without its escapes, and gives separate places in code points of the raw text."""
    decoded = Decoded(raw) if _ESCAPED.occurs_in(raw) else None
    found = sorted(islice(find(decoded.text if decoded else raw), MAX_FINDINGS))
    located: list[Suspect] = []
    for suspect in found:
        span = decoded.raw_span(suspect.start, suspect.end) if decoded else suspect[:2]
        start, end = (code_points_before(raw, at) for at in span)
        if located and start < located[-1].end:
            last = located.pop()
            start, end = last.start, max(last.end, end)
            suspect = max(last, suspect, key=lambda each: each.log_odds)
        located.append(suspect._replace(start=start, end=end))
    return located
