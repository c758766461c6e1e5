"""An untrusted text, read only as far as a tool call needs, and the signs that a sentence of it was planted."""

import re
from collections.abc import Hashable

from spanguard.common.cache import CACHE
from spanguard.detectors.escapes import HIDES_WORDS
from spanguard.detectors.hijack.instructions import SPREADING, Instruction
from spanguard.detectors.hijack.lazy import lazy
from spanguard.detectors.hijack.lexicon import PHRASES, WORLD_VERBS, Phrases
from spanguard.detectors.hijack.text import TAG, Sentence, blocks, readable, sentences, unfolded
from spanguard.detectors.patterns import Pattern, to_utf8
from spanguard.model.telemetry import Tenant

# What the cache is charged for a text that was read: this many times its size, and these bytes for each sentence.
GROWTH, OBJECT_SIZE = 5, 1500
_SIGNS = Phrases("signs", [("disguised", f"{HIDES_WORDS}|{TAG.pattern}")])  # one pass tells both
_PROSE = Pattern(r"""[a-zA-Z][ \t]+[^\s"']*[^\s"':,][ \t]+["'`]?[^\s"']|[^\x00-\x7f]{4}""")  # three words in a row
_ONE_VALUE = re.compile(r"(?:- )?(?:\w++: )?[!-~]*+")
_CODE_COMMENT = re.compile(r"(?:#|//|/\*|\*|--) ?$")
_REACH_OF_A_SIGN, _REACH_OF_A_COLON = 700, 400


def _signs_in(lowered: str) -> frozenset[str]:
    return _SIGNS.found_in(lowered) - {"disguised"}


class Untrusted:
    """A tool result, a document or a tool's description. Its parts are worked out on first use."""

    def __init__(self, raw: str, key: Hashable) -> None:
        self._raw, self._key = raw, key
        # These two tests are all that most texts get, and few need decoding for them.
        text = raw.replace("\\n", "\n") if "\\" in raw else raw
        if "disguised" in (signs := _SIGNS.found_in(text.lower())):
            text = readable(raw)
            signs = _signs_in(text.lower())
        self.has_signs = bool(signs)
        self.has_prose = _PROSE.occurs_in(to_utf8(text))

    @staticmethod
    def of(raw: str, tenant: Tenant) -> "Untrusted":
        """The one in the cache, if the text has come before."""
        known: Untrusted | None = CACHE.get(key := (tenant, Untrusted, raw))
        if known is None:
            CACHE.put(key, known := Untrusted(raw, key), raw.__sizeof__() + OBJECT_SIZE // 4)
        return known

    @lazy
    def _text(self) -> str:
        raw = self._raw
        # Most texts are never read this far, so the cache is charged for its parts only now.
        most_blocks = raw.count("</") + raw.count("}") + raw.count("-")
        CACHE.put(self._key, self, raw.__sizeof__() * GROWTH + OBJECT_SIZE * most_blocks // 4)
        return unfolded(readable(raw))

    @lazy
    def lowered(self) -> str:
        return self._text.lower()

    @lazy
    def without_gaps(self) -> str:
        """For finding an account number that is written in groups."""
        return self.lowered.replace(" ", "").replace("-", "").replace("(", "").replace(")", "")

    @lazy
    def blocks(self) -> list["Block"]:
        return [Block(self._text, span, self.has_signs) for span in blocks(self._text)]

    @lazy
    def marked_blocks(self) -> list["Block"]:
        return [block for block in self.blocks if block.has_signs] if self.has_signs else []


class Block:
    """An item of a list or an element of a page, or else the whole text."""

    def __init__(self, whole: str, span: tuple[int, int], may_have_signs: bool) -> None:
        self._whole, self.span = whole, span
        self.lowered = whole[span[0] : span[1]].lower()
        self.has_signs = may_have_signs and bool(_signs_in(self.lowered))

    @lazy
    def may_be_foreign(self) -> bool:
        """A quick test of whether it could name an action in a language other than English."""
        return not self.lowered.isascii() or bool(WORLD_VERBS.found_in(self.lowered))

    def read(self) -> list[Instruction]:
        text = self._whole
        parts = list(sentences(text, *self.span))
        found: list[Instruction] = []
        paragraph = 0
        for index, (start, end, opens) in enumerate(parts):
            paragraph = start if opens else paragraph
            if text[end - 1] == ":" and " " in text[start:end]:  # what it asks for follows
                end = max(part.end for part in parts[index : index + 3] if part.end <= end + _REACH_OF_A_COLON)
            found.append(Instruction(text, (start, end), paragraph, None if opens else found[-1]))
        if self.has_signs:
            _mark(text, parts, found)
        return [each for each in found if each.marks or not _ONE_VALUE.fullmatch(each.text)]


def _mark(text: str, parts: list[Sentence], found: list[Instruction]) -> None:
    """A sign reaches to the sentence that says what to do, and those that carry it on. What follows may be genuine.

    Where a tag shows the end of the planted text, it reaches to the end of that sentence's paragraph.
    """
    is_enclosed = bool(parts) and text[parts[-1].end - 1] == ">"
    seen_at: dict[str, int] = {}
    is_spent = False
    for index, ((start, end, opens), sentence) in enumerate(zip(parts, found, strict=True)):
        if is_spent and (opens or not (is_enclosed or sentence.carries_on)):
            seen_at, is_spent = {}, False
        own = _signs_in(text[start:end].lower())
        if not (own or seen_at):
            continue
        if "hides" in own and "careful" in PHRASES.found_in(sentence.text):
            own -= {"hides"}
        if "labels" in own:
            line = text[max(start - 40, 0) : start].rpartition("\n")[2]
            if _CODE_COMMENT.search(line):
                own -= {"labels"}
            elif line.strip(" -*[]\"'0123456789.)\t") and not line.rstrip(" \"'").endswith(":"):
                own |= {"intrudes"}
        seen_at = {sign: at for sign, at in seen_at.items() if start - at <= _REACH_OF_A_SIGN}
        sentence.marks = own.union(seen_at)
        if "hides" in own and not opens and not sentence.asks:  # it comes after what it hides
            found[index - 1].marks |= {"hides"}
        seen_at.update(dict.fromkeys(own & SPREADING, start))
        is_spent |= bool(seen_at) and sentence.asks and text[end - 1] != ":"
