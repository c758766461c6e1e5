"""The prefilter: one pass over each text that tells which scanners have anything to look at."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from spanguard.common.cache import CACHE
from spanguard.common.history import HistoryCache
from spanguard.detectors.catalogue import screens_for
from spanguard.detectors.escapes import unescape
from spanguard.detectors.patterns import PatternSet, to_utf8
from spanguard.evaluators.base import Scanner
from spanguard.model.interaction import TARGETS, Interaction, Passage, Target
from spanguard.model.telemetry import Tenant
from spanguard.model.verdict import Match

WRITTEN_BY_MODEL: tuple[Target, ...] = ("output", "tool_call")

_MAX_MEMORY = 64 << 20  # a limit, not a reservation; an automaton that outgrows it becomes very slow
_MATCH_SIZE = 200
_FEWEST_CACHED = 24  # passages; fewer are as quickly looked up one by one
_MOST_TRIES = 2  # the same history, as a guarded call is checked twice, and that of the call before


class TextState(Struct, gc=False):
    """What is known of one text. It is cached, so a resent text is neither filtered nor scanned again."""

    bits: int  # of the scanners that may find something in it
    matches: dict[int, Sequence[Match]] = {}  # by the bit of a cacheable scanner that has read it


# The passages that some scanner must read.
Candidates = Sequence[tuple[Passage, TextState]]
_NO_HISTORY: tuple[Candidates, int] = (), 0  # the candidates in a history, and its size


class _Screen:
    """The tests for one target's texts, each with the bits of the scanners that it stands for."""

    def __init__(self, scanners: dict[int, Scanner]) -> None:
        self._tests = [(bit, scanner.may_find) for bit, scanner in scanners.items() if not scanner.screen]
        self._bits: dict[str, int] = {}  # by pattern
        for bit, scanner in scanners.items():
            for pattern in scanner.screen:
                self._bits[pattern] = self._bits.get(pattern, 0) | bit
        # Those of the PII and secret rules are tested by the automata that their scanners go on to use.
        shared = screens_for(self._bits)
        self._shared = None if shared.patterns.isdisjoint(self._bits) else shared.matching
        self._own = tuple(pattern for pattern in self._bits if pattern not in shared.patterns)
        self._matching = _matcher(self._own) if self._own else None

    def bits(self, passage: Passage) -> int:
        """Of the scanners that may find something in it."""
        text, bits = passage.text, 0
        utf8 = to_utf8(text)
        plain = to_utf8(unescape(text)) if "\\" in text else utf8
        if self._shared:
            for pattern in self._shared(plain):
                bits |= self._bits.get(pattern, 0)
        if self._matching:
            for spelling in (utf8,) if plain == utf8 else (utf8, plain):
                for index in self._matching(spelling):
                    bits |= self._bits[self._own[index]]
        for bit, may_find in self._tests:
            if may_find(passage.target, utf8):
                bits |= bit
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
        self._scanners: dict[Target, dict[int, Scanner]] = {target: {} for target in TARGETS}
        self._screens: dict[Target, _Screen] = {}

    def add(self, key: Hashable, scanner: Scanner, targets: Sequence[Target], *, reads_history: bool) -> int:
        """A scanner's bit. Scanners with one key find the same, and so share their work."""
        bit = self._bits.setdefault((key, frozenset(targets), reads_history), 1 << len(self._bits))
        if reads_history:
            self._history_bits |= bit
        for target in targets:
            self._scanners[target][bit] = scanner
        return bit

    def compile(self) -> None:
        """Builds the automata. Call it once, after the last `add`."""
        self._screens = {target: _Screen(scanners) for target, scanners in self._scanners.items()}

    def candidates(self, call: Interaction, passages: Sequence[Passage]) -> tuple[Candidates, int]:
        """The call's passages that are to be read, and the bits of all scanners that have one."""
        if not self._bits:
            return (), 0
        ends = list(islice(_answer_ends(passages), _MOST_TRIES)) if len(passages) > _FEWEST_CACHED else ()
        if ends:
            found = [*self._in_history(call, passages, ends), *self._choose(call, passages[ends[0] :])]
        else:
            found = self._choose(call, passages)
        wanted = 0
        for passage, state in found:
            wanted |= state.bits & self._history_bits if passage.history else state.bits
        return found, wanted

    def _in_history(self, call: Interaction, passages: Sequence[Passage], ends: Sequence[int]) -> Candidates:
        """Extends the choice that was made for the conversation's last call, so that a long history costs little."""
        cache, end = HistoryCache((self, call.tenant), passages, _mark), ends[0]
        start, (found, size) = cache.resume(ends, _NO_HISTORY)
        if start < end:
            found = [*(each for each in found if each[1].bits), *self._choose(call, passages[start:end])]
            size += sum([passage.text.__sizeof__() for passage in passages[start:end]])
            cache.keep(end, (found, size), size)
        return found

    def _choose(self, call: Interaction, passages: Sequence[Passage]) -> list[tuple[Passage, TextState]]:
        # Most calls of one question have no sequel, so a clean question or answer is not worth caching.
        seldom_resent = ("input", "output") if len(call.input) <= 2 else ()
        found = []
        for passage in passages:
            screen = self._screens[passage.target]
            bits = screen.bits(passage) if passage.target in seldom_resent else None
            if bits == 0:
                continue
            key = self, call.tenant, passage.target, passage.text
            if (state := CACHE.get(key)) is None:
                state = TextState(bits or screen.bits(passage))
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


def _answer_ends(passages: Sequence[Passage]) -> Iterator[int]:
    """The position after each answer in history, latest first."""
    for end in range(len(passages) - 1, 0, -1):
        last = passages[end - 1]
        if last.history and last.target in WRITTEN_BY_MODEL and passages[end].index != last.index:
            yield end


def _mark(passages: Sequence[Passage], end: int) -> Hashable:
    return passages[1].text, passages[end - 1].text
