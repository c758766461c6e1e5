"""Numbered placeholders, such as `[masked:EMAIL#2]`, with which a model can still tell values apart."""

import re
from collections import Counter
from collections.abc import Mapping

from spanguard.detectors.allow_list import canonical
from spanguard.detectors.patterns import from_utf8, to_utf8
from spanguard.detectors.placeholders import UNREADABLE, numbered_placeholder
from spanguard.detectors.rules import Hit
from spanguard.masking.masker import Masker
from spanguard.masking.splicing import spliced, splices

_NUMBERED = re.compile(r"\[masked:\w+#\d{1,9}\]", re.ASCII)


def placeholders_in(text: str) -> list[re.Match[str]]:
    return list(_NUMBERED.finditer(text)) if "[masked:" in text else []


class Numbering:
    """The placeholders of one call. Each type counts from 1, and equal values get equal numbers."""

    def __init__(self) -> None:
        self.originals: dict[str, str] = {}  # each placeholder's value, as it was first written
        self._placeholders: dict[tuple[str, bytes], str] = {}
        self._counts: Counter[str] = Counter()
        self._reserved: set[str] = set()

    def reserve(self, text: str) -> None:
        """Keeps the placeholders that a text already has from being given to other values."""
        for found in placeholders_in(text):
            self._reserved.add(found[0])

    def placeholder(self, type: str, value: str) -> str:
        key = type, canonical(type, to_utf8(value))
        while key not in self._placeholders:
            self._counts[type] += 1
            if (placeholder := numbered_placeholder(type, self._counts[type])) not in self._reserved:
                self._placeholders[key] = placeholder
                self.originals[placeholder] = value
        return self._placeholders[key]

    def mask(self, texts: Mapping[str, str], masker: Masker) -> dict[str, str]:
        """The texts of one call, with all that the masker finds replaced. If that fails, nothing of them is left."""
        try:
            for text in texts.values():
                self.reserve(text)
            raws = [to_utf8(text) for text in texts.values()]
            return dict(zip(texts, map(self._spliced, raws, masker.find_together(raws)), strict=True))
        except Exception:
            return dict.fromkeys(texts, UNREADABLE)

    def _spliced(self, raw: bytes, hits: list[Hit]) -> str:
        edits = splices(raw, hits, lambda type, value: self.placeholder(type, from_utf8(value)).encode())
        return from_utf8(spliced(raw, edits))
