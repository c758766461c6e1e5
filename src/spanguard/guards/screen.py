"""One pass over a call's texts that tells which scanners have anything to look at."""

from collections.abc import Iterable, Mapping, Sequence

from spanguard.detectors.escapes import unescape
from spanguard.detectors.patterns import PatternSet, to_utf8
from spanguard.model.interaction import TARGETS, Interaction, Passage, Target

# Passages, each with the bits of the scanners that must read it.
Suspects = Sequence[tuple[Passage, int]]


class Screen:
    """The screens of all scanners of all policies. Each scanner is one bit."""

    def __init__(self) -> None:
        self._bits: dict[object, int] = {}
        self._pattern_bits: dict[str, dict[Target, int]] = {}
        self._unscreened: dict[Target, int] = dict.fromkeys(TARGETS, 0)
        self._screened: dict[Target, list[int]] = {}
        self.compile()

    def add(self, patterns: Mapping[Target, Sequence[str]]) -> int:
        """A scanner's bit. It reads every text of a target for which it has no patterns."""
        key = frozenset((target, tuple(each)) for target, each in patterns.items())
        if key not in self._bits:
            bit = self._bits[key] = 1 << len(self._bits)
            for target, each in patterns.items():
                self._add(bit, target, each)
        return self._bits[key]

    def _add(self, bit: int, target: Target, patterns: Iterable[str]) -> None:
        if not patterns:
            self._unscreened[target] |= bit
        for pattern in patterns:
            self._pattern_bits.setdefault(pattern, dict.fromkeys(TARGETS, 0))[target] |= bit

    def compile(self) -> None:
        """Call once, after the last `add`."""
        self._matching = PatternSet(self._pattern_bits).matching
        by_target = {target: [bits[target] for bits in self._pattern_bits.values()] for target in TARGETS}
        self._screened = {target: bits for target, bits in by_target.items() if any(bits)}

    def suspects(self, call: Interaction) -> Suspects:
        found = []
        for passage in call.passages():
            bits = self._unscreened[passage.target]
            if bits_by_pattern := self._screened.get(passage.target):
                text = passage.text
                fired = self._matching(to_utf8(text))
                if "\\" in text:
                    fired += self._matching(to_utf8(unescape(text)))
                for index in fired:
                    bits |= bits_by_pattern[index]
            if bits:
                found.append((passage, bits))
        return found
