"""Replaces matched values with numbered placeholders in the caller's own structure, and puts them back."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from spanguard.detectors.rules import CERTAIN, Hit, disjoint
from spanguard.genai.shapes.json_text import as_text
from spanguard.guards.decision import CheckResult
from spanguard.guards.policy import Policy
from spanguard.inline.rewriting import rewritten
from spanguard.inline.values import plain
from spanguard.masking.masker import default_masker
from spanguard.masking.numbering import Numbering, placeholders_in
from spanguard.masking.splicing import splices
from spanguard.model.interaction import Interaction, Passage
from spanguard.model.verdict import Match, Outcome

Value = TypeVar("Value")

# They spell an answer token by token, so they go when it is masked.
TOKEN_FIELDS = dict.fromkeys(("logprobs", "logprobs_result", "logprobsResult"))

_SHORTEST_DISTINCT = 7  # a shorter value, or a plain word, counts only as a word of its own
_FEW_VALUES = 64
_RARE = re.compile(r"[^a-z\s.,'-]")
_JSON_START = re.compile(r'\s*(?:```json\s*)?(?:\{|\[\s*["\[{](?!masked:))')
_TOKEN = re.compile(r"[A-Za-z0-9]+|[^\W\x00-\x7f]")
# A password may well be "user". Replacing these would break the message.
_PROTOCOL_WORDS = frozenset(
    {"role", "content", "type", "text", "name", "function", "arguments", "input", "output", "message"}
    | {"system", "developer", "user", "assistant", "tool", "human"}
)


class Splice(NamedTuple):
    """A part of a text, and what takes its place."""

    start: int
    end: int
    text: str


class UnmaskableError(ValueError):
    """A value is still there after masking, as when it is split over several fields."""

    def __init__(self) -> None:
        super().__init__("a value could not be replaced where it stands")


class Masks:
    """The values to replace in one call. It lives as long as the call does, and nothing of it is stored.

    With `any_object`, the caller's value may be of any class, as one that a mapper reads is.
    """

    def __init__(self, *, any_object: bool = False) -> None:
        self._any_object = any_object
        self._numbering = Numbering()
        self._placeholders: dict[str, str] = {}  # by each spelling of a value
        self._whole_words: set[str] = set()
        self._by_rare_character: dict[str, set[str]] = {}
        self._longest = 0
        self._by_first_token: dict[str, set[tuple[int, int]]] = {}  # the token's offset, and the value's length
        self._places: dict[str, list[Hit]] = {}  # by text; a hit's type is its placeholder
        self._clean: set[str] = set()  # texts that hold none of the values
        self.restorable: dict[str, str] = {}  # values by placeholder

    def __bool__(self) -> bool:
        return bool(self._placeholders)

    def add(self, matches: Iterable[Match], call: Interaction) -> None:
        """Numbers follow the conversation's order, so they stay the same as it grows."""
        self._clean.clear()
        for text in texts_of(call):
            self._numbering.reserve(text)
        for match in sorted(matches, key=_position):
            text, value = match.passage.text, match.value
            placeholder = self._placeholders.get(value) or self._numbering.placeholder(match.type, _unescaped(value))
            self._places.setdefault(text, []).append(Hit(match.start, match.end, placeholder, CERTAIN))
            is_word = (len(value) < _SHORTEST_DISTINCT or value.isalpha()) and _is_word(text, match.start, match.end)
            self._longest = max(self._longest, len(value))
            for spelling in {value, _unescaped(value)}:
                self._placeholders.setdefault(spelling, placeholder)
                self._by_rare_character.setdefault(max(_RARE.findall(spelling), default=""), set()).add(spelling)
                if is_word:
                    self._whole_words.add(spelling)
                if token := _TOKEN.search(spelling):
                    self._by_first_token.setdefault(token[0], set()).add((token.start(), len(spelling)))

    def allow_restoring(self, matches: Iterable[Match]) -> None:
        for match in matches:
            placeholder = self._placeholders[match.value]
            self.restorable[placeholder] = self._numbering.originals[placeholder]

    def masked(self, value: Value, read: Callable[[Value], Interaction]) -> Value:
        """`read` makes a call of the result, to prove that no value is left. Otherwise it raises UnmaskableError."""
        result: Value = self.applied(value)
        self.verify(read(result))
        return result

    def applied(self, value: Any) -> Any:
        is_changed = has_tokens = False

        def edit(text: str, name: Any) -> str:
            nonlocal is_changed, has_tokens
            has_tokens |= name in ("token", "tokens")
            if text in _PROTOCOL_WORDS or not (hits := self.hits(text)):
                return text
            is_changed = True
            return spliced(text, self.splices(text, hits))

        result = rewritten(value, edit, any_object=self._any_object)
        if is_changed and has_tokens:
            return rewritten(result, lambda text, _: text, fields=TOKEN_FIELDS, any_object=self._any_object)
        return result

    def verify(self, call: Interaction) -> None:
        if any(self.hits(text) for text in texts_of(call) if text not in self._clean):
            raise UnmaskableError

    def restored(self, value: Any) -> Any:
        if not self.restorable:
            return value
        return rewritten(value, lambda text, _: spliced(text, self.restorations(text)), any_object=self._any_object)

    def hits(self, text: str) -> list[Hit]:
        """The matches in a text, and the copies of all values."""
        if not (copies := self._copies(text)) and text not in self._places:
            self._clean.add(text)
            return []
        hits = list(self._places.get(text, ()))
        for start, end in copies:
            value = text[start:end]
            if value not in self._whole_words or _is_word(text, start, end):
                hits.append(Hit(start, end, self._placeholders[value], CERTAIN))
        if hits and (taken := placeholders_in(text)):
            inside = {position for each in taken for position in range(*each.span())}
            hits = [hit for hit in hits if hit.start not in inside or hit.end - 1 not in inside]
        return disjoint(hits)

    def splices(self, text: str, hits: list[Hit] | None = None) -> list[Splice]:
        """In order. A placeholder for a JSON number gets quotes."""
        if not (hits := self.hits(text) if hits is None else hits):
            return []
        raw = text.encode("ascii", "replace")  # a byte for each character, so that the offsets hold
        found = splices(raw, hits, lambda placeholder, _: placeholder.encode())
        return [Splice(start, end, replacement.decode()) for start, end, replacement in found]

    def restorations(self, text: str) -> list[Splice]:
        found = []
        for each in placeholders_in(text) if self.restorable else ():
            if (value := self.restorable.get(each[0])) is not None:
                is_json = _JSON_START.match(text)
                found.append(Splice(*each.span(), json.dumps(value, ensure_ascii=False)[1:-1] if is_json else value))
        return found

    def _copies(self, text: str) -> list[tuple[int, int]]:
        found, searched = [], 0
        for character, values in self._by_rare_character.items():
            if character not in text:
                continue
            if (searched := searched + len(values)) > _FEW_VALUES:
                return list(self._copies_by_token(text))
            left = max(0, text.find(character) - self._longest)
            part = text[left : text.rfind(character) + self._longest]
            for value in filter(part.__contains__, values):
                start = -1
                while (start := part.find(value, start + 1)) >= 0:
                    found.append((left + start, left + start + len(value)))
        return found

    def _copies_by_token(self, text: str) -> Iterator[tuple[int, int]]:
        """One search for each of many values would take time in step with the square of the text."""
        for token in _TOKEN.finditer(text):
            for offset, length in self._by_first_token.get(token[0], ()):
                start = token.start() - offset
                if start >= 0 and start + length <= len(text) and text[start : start + length] in self._placeholders:
                    yield start, start + length


def mask(value: Value) -> Value:
    """A copy of a text, or of any structure of texts, with its PII and secrets replaced by numbered placeholders.

    It raises TypeError for a value that it cannot see into, and ValueError if it cannot replace something.
    """

    def read(each: Any) -> Interaction:
        # As one JSON text, so that a field's name can give its value away.
        return Interaction(documents=[as_text(plain(each))])

    call, masks = read(value), Masks()
    passage = Passage("document", call.documents[0])
    hits = default_masker(content=True).rules.find(passage.text)
    masks.add([Match(passage, hit.start, hit.end, hit.type) for hit in hits], call)
    return masks.masked(value, read) if masks else value


def decided(
    policy: Policy, outcome: Outcome, parts: dict[str, Any], read: Callable[[dict[str, Any]], Interaction]
) -> CheckResult:
    """The result of a check of these parts, with their masked form if it has one."""
    verdict = outcome.verdicts[0]
    if not verdict.would_mask:
        return CheckResult.of(policy, verdict)
    masks = Masks()
    masks.add(outcome.to_mask, outcome.interaction)
    masked = {name: masks.applied(value) for name, value in parts.items()}
    try:
        masks.verify(read(masked))
    except UnmaskableError as error:
        return CheckResult.refused(policy, verdict, str(error))
    return CheckResult.of(policy, verdict, masked=masked)


def spliced(text: str, changes: Iterable[Splice]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, replacement in changes:
        pieces += text[position:start], replacement
        position = end
    return "".join([*pieces, text[position:]]) if pieces else text


def texts_of(call: Interaction) -> list[str]:
    return [*(passage.text for passage in call.passages()), *(call.fields or {}).values()]


def _position(match: Match) -> tuple[bool, bool, int, int]:
    passage = match.passage
    is_answer = passage.target in ("output", "tool_call") and not passage.history
    return is_answer, passage.target in ("document", "tool_definition"), passage.index, match.start


def _unescaped(value: str) -> str:
    """A value from JSON text, as it stands in the structure that the text was made of."""
    if "\\" in value:
        with suppress(ValueError):
            return str(json.loads(f'"{value}"'))
    return value


def _is_word(text: str, start: int, end: int) -> bool:
    return not any(side.isascii() and side.isalnum() for side in (text[max(start - 1, 0) : start], text[end : end + 1]))
