"""The screens of rules: short patterns that tell in a pass or a few which rules could match a text."""

from collections.abc import Iterable
from functools import cached_property

from spanguard.detectors.escapes import WORTH_REMEMBERING
from spanguard.detectors.patterns import PatternSet

_AUTOMATON_SIZE = 48 << 20  # a cap, of which RE2 gives a part to states. An automaton that outgrows it becomes slow


class Screens:
    """Groups of patterns, each with an automaton, since one for two groups needs a state for each pair of theirs."""

    def __init__(self, *groups: Iterable[str]) -> None:
        self.patterns: set[str] = set()
        self._groups: list[list[str]] = []
        for group in groups:
            self._groups.append([pattern for pattern in dict.fromkeys(group) if pattern not in self.patterns])
            self.patterns.update(self._groups[-1])
        self._last: tuple[bytes | None, tuple[str, ...]] = None, ()

    @cached_property
    def _automata(self) -> list[tuple[list[str], PatternSet]]:
        return [(group, PatternSet(group, max_memory=_AUTOMATON_SIZE)) for group in self._groups]

    def matching(self, text: bytes) -> tuple[str, ...]:
        """The patterns that occur in a text. The prefilter, a detector and the redactor ask about one text in turn."""
        last_text, found = self._last
        if text != last_text:
            found = ()
            for group, automaton in self._automata:
                if indexes := automaton.matching(text):
                    found += tuple(map(group.__getitem__, indexes))
            if len(text) in WORTH_REMEMBERING:
                self._last = text, found
        return found
