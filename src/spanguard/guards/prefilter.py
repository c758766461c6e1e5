"""The prefilter: one pass over each text that tells which scanners have anything to look at."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from spanguard.common.cache import CACHE
from spanguard.detectors.catalogue import screens_for
from spanguard.detectors.escapes import unescape
from spanguard.detectors.patterns import PatternSet, to_utf8
from spanguard.model.interaction import TARGETS, Passage, Target
from spanguard.model.telemetry import Tenant
from spanguard.model.verdict import Match

WRITTEN_BY_MODEL: tuple[Target, ...] = ("output", "tool_call")

_MAX_MEMORY = 64 << 20  # a limit, not a reservation; an automaton that outgrows it becomes very slow
_MATCH_SIZE = 200
_FEWEST_CACHED = 24  # passages; fewer are as quickly looked up one by one


class TextState(Struct, gc=False):
    """What is known of one text. It is cached, so a resent text is neither filtered nor scanned again."""

    bits: int  # of the scanners that may find something in it
    matches: dict[int, Sequence[Match]] = {}  # by the bit of a cacheable scanner that has read it


# The passages that some scanner must read.
Candidates = Sequence[tuple[Passage, TextState]]


class _History(Struct):
    """A conversation's first passages, and the candidates among them."""

    passages: Sequence[Passage]
    candidates: Candidates
    size: int


def _history_end(passages: Sequence[Passage], before: int) -> int:
    """The position after the last answer in history that ends at or before `before`."""
    for end in range(min(before, len(passages) - 1), 0, -1):
        last, following = passages[end - 1], passages[end]
        if last.history and last.target in WRITTEN_BY_MODEL and following.index != last.index:
            return end
    return 0


class _TargetScreens:
    """The patterns for one target, with the bits of the scanners that each stands for."""

    def __init__(self, bits: Mapping[str, int]) -> None:
        # Those of the PII and secret rules are tested by the automata that their scanners go on to use.
        shared = screens_for(bits)
        self._bits = bits
        self._shared = None if shared.patterns.isdisjoint(bits) else shared.matching
        own = {pattern: each for pattern, each in bits.items() if pattern not in shared.patterns}
        self._own_bits = list(own.values())
        self._matching = _matcher(tuple(own)) if own else None

    def bits(self, text: str) -> int:
        raw, bits = to_utf8(text), 0
        unescaped = to_utf8(unescape(text)) if "\\" in text else None
        for pattern in self._shared(unescaped or raw) if self._shared else ():
            bits |= self._bits.get(pattern, 0)
        if self._matching:
            for index in self._matching(raw) + (self._matching(unescaped) if unescaped else []):
                bits |= self._own_bits[index]
        return bits


@lru_cache(maxsize=16)
def _matcher(patterns: tuple[str, ...]) -> Callable[[bytes], list[int]]:
    """Targets with the same patterns share an automaton."""
    return PatternSet(patterns, max_memory=_MAX_MEMORY).matching


class Prefilter:
    """The screens of all scanners of some policies. Each distinct scanner is one bit."""

    def __init__(self) -> None:
        self._bits: dict[Hashable, int] = {}
        self._history_bits = 0
        self._pattern_bits: dict[Target, dict[str, int]] = {target: {} for target in TARGETS}
        self._tests: dict[Target, dict[int, Callable[[Passage], bool]]] = {target: {} for target in TARGETS}
        self._screened: dict[Target, _TargetScreens] = {}

    def add(
        self,
        scanner: Hashable,
        patterns: Mapping[Target, Sequence[str]],
        may_find: Callable[[Passage], bool],
        *,
        reads_history: bool = True,
    ) -> int:
        """A scanner's bit. For a target without patterns, `may_find` tells which texts it reads."""
        bit = self._bits.setdefault((scanner, frozenset(patterns), reads_history), 1 << len(self._bits))
        if reads_history:
            self._history_bits |= bit
        for target, each in patterns.items():
            if not each:
                self._tests[target][bit] = may_find
            bits = self._pattern_bits[target]
            for pattern in each:
                bits[pattern] = bits.get(pattern, 0) | bit
        return bit

    def compile(self) -> None:
        """Builds the automata. Call it once, after the last `add`."""
        self._screened = {target: _TargetScreens(bits) for target, bits in self._pattern_bits.items() if bits}

    def candidates(self, tenant: Tenant, passages: Sequence[Passage]) -> tuple[Candidates, int]:
        """The passages to read, and the bits of all scanners that have one."""
        if not self._bits:
            return (), 0
        end = _history_end(passages, len(passages)) if len(passages) > _FEWEST_CACHED else 0
        found = [*(self._in_history(tenant, passages, end) if end else ()), *self._choose(tenant, passages[end:])]
        wanted = 0
        for passage, state in found:
            wanted |= state.bits & self._history_bits if passage.history else state.bits
        return found, wanted

    def _in_history(self, tenant: Tenant, passages: Sequence[Passage], end: int) -> Candidates:
        """Extends the choice that was made for the conversation's last call, so that a long history costs little."""

        def key(end: int) -> Hashable:
            return self, tenant, end, passages[1].text, passages[end - 1].text

        # A guarded call is checked twice with the same history: before and after its answer.
        known: _History | None = CACHE.get(key(end))
        if known is not None and known.passages == passages[:end]:
            return known.candidates
        start = _history_end(passages, end - 1)
        known = CACHE.get(key(start)) if start else None
        if known is not None and known.passages == passages[:start]:
            CACHE.discard(key(start))
        else:
            known, start = _History((), (), 0), 0
        new = passages[start:end]
        found = [*(each for each in known.candidates if each[1].bits), *self._choose(tenant, new)]
        size = known.size + sum([passage.text.__sizeof__() for passage in new])
        CACHE.put(key(end), _History(passages[:end], found, size), size)
        return found

    def _choose(self, tenant: Tenant, passages: Sequence[Passage]) -> Candidates:
        found = []
        for passage in passages:
            key = self, tenant, passage.target, passage.text
            if (state := CACHE.get(key)) is None:
                state = TextState(self._screen(passage))
                CACHE.put(key, state, passage.text.__sizeof__())
            if state.bits & self._history_bits if passage.history else state.bits:
                found.append((passage, state))
        return found

    def remember(self, tenant: Tenant, passage: Passage, state: TextState, bit: int, matches: Sequence[Match]) -> None:
        """Keeps what a cacheable scanner found in a text."""
        if matches:
            state.matches[bit] = matches
            size = passage.text.__sizeof__() + _MATCH_SIZE * sum(map(len, list(state.matches.values())))
            CACHE.put((self, tenant, passage.target, passage.text), state, size)
        else:
            state.bits &= ~bit

    def _screen(self, passage: Passage) -> int:
        screens = self._screened.get(passage.target)
        bits = screens.bits(passage.text) if screens else 0
        for bit, may_find in self._tests[passage.target].items():
            if may_find(passage):
                bits |= bit
        return bits
