"""The prefilter: one pass over each text that tells which scanners have anything to look at."""

from collections import defaultdict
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

    bits: int = -1  # of the scanners that may find something in it; all of them until it is screened
    matches: dict[int, Sequence[Match]] = {}  # by the bit of a cacheable scanner that has read it


# The passages that some scanner may have to read.
Candidates = Sequence[tuple[Passage, TextState]]
_Unscreened = dict[Target, list[tuple[Passage, TextState]]]
_NO_HISTORY: tuple[Candidates, int] = (), 0  # the candidates in a history, and its size


class _Screen:
    """The tests for one target's texts, each with the bits of the scanners that it stands for."""

    def __init__(self, target: Target, scanners: dict[int, Scanner]) -> None:
        self._target = target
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

    def narrow(self, texts: Candidates) -> None:
        """Leaves each text the bits of the scanners that may find something in it."""
        found = [0] * len(texts)
        written = [to_utf8(passage.text) for passage, _ in texts]
        plain = [to_utf8(unescape(it.text)) if "\\" in it.text else written[at] for at, (it, _) in enumerate(texts)]
        # One test at a time, so that its automaton stays in the CPU's cache.
        if self._shared:
            for at, utf8 in enumerate(plain):
                for pattern in self._shared(utf8):
                    found[at] |= self._bits.get(pattern, 0)
        if self._matching:
            for at, utf8 in enumerate(written):
                for index in self._matching(utf8) + (self._matching(plain[at]) if plain[at] != utf8 else []):
                    found[at] |= self._bits[self._own[index]]
        for bit, may_find in self._tests:
            for at, utf8 in enumerate(written):
                if may_find(self._target, utf8):
                    found[at] |= bit
        for (_, state), bits in zip(texts, found, strict=True):
            state.bits &= bits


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
        self._screens = {target: _Screen(target, scanners) for target, scanners in self._scanners.items()}

    def candidates(self, calls: Sequence[tuple[Interaction, Sequence[Passage]]]) -> list[tuple[Candidates, int]]:
        """For each call, the passages that are to be read, and the bits of all scanners that have one."""
        if not self._bits:
            return [((), 0)] * len(calls)
        unscreened: _Unscreened = defaultdict(list)
        of_calls = [self._of_call(call, passages, unscreened) for call, passages in calls]
        for target, texts in unscreened.items():
            self._screens[target].narrow(texts)
        return list(map(self._wanted, of_calls))

    def _wanted(self, texts: Candidates) -> tuple[Candidates, int]:
        found, wanted = [], 0
        for passage, state in texts:
            if bits := state.bits & self._history_bits if passage.history else state.bits:
                found.append((passage, state))
                wanted |= bits
        return found, wanted

    def _of_call(self, call: Interaction, passages: Sequence[Passage], unscreened: _Unscreened) -> Candidates:
        ends = list(islice(_answer_ends(passages), _MOST_TRIES)) if len(passages) > _FEWEST_CACHED else ()
        if not ends:
            return self._looked_up(call, passages, unscreened)
        # It extends the choice that was made for the conversation's last call, so that a long history costs little.
        cache, end = HistoryCache((self, call.tenant), passages, _mark), ends[0]
        start, (found, size) = cache.resume(ends, _NO_HISTORY)
        if start < end:
            found = self._wanted([*found, *self._looked_up(call, passages[start:end], unscreened)])[0]
            size += sum([passage.text.__sizeof__() for passage in passages[start:end]])
            cache.keep(end, (found, size), size)
        return [*found, *self._looked_up(call, passages[end:], unscreened)]

    def _looked_up(self, call: Interaction, passages: Sequence[Passage], unscreened: _Unscreened) -> Candidates:
        # Most calls of one question have no sequel, so its question and answer are cached only if they are scanned.
        seldom_resent = ("input", "output") if len(call.input) <= 2 else ()
        found = []
        for passage in passages:
            key = self, call.tenant, passage.target, passage.text
            if (state := CACHE.get(key)) is None:
                unscreened[passage.target].append((passage, state := TextState()))
                if passage.target not in seldom_resent:
                    CACHE.put(key, state, passage.text.__sizeof__())
            if state.bits:
                found.append((passage, state))
        return found

    def remember(self, tenant: Tenant, passage: Passage, state: TextState, bit: int, matches: Sequence[Match]) -> None:
        """Keeps what a cacheable scanner found in a text."""
        if matches:
            state.matches[bit] = matches
        else:
            state.bits &= ~bit
        size = passage.text.__sizeof__() + _MATCH_SIZE * sum(map(len, list(state.matches.values())))
        CACHE.put((self, tenant, passage.target, passage.text), state, size)


def _answer_ends(passages: Sequence[Passage]) -> Iterator[int]:
    """The position after each answer in history, latest first."""
    for end in range(len(passages) - 1, 0, -1):
        last = passages[end - 1]
        if last.history and last.target in WRITTEN_BY_MODEL and passages[end].index != last.index:
            yield end


def _mark(passages: Sequence[Passage], end: int) -> Hashable:
    return passages[1].text, passages[end - 1].text
