"""The one masker, for exports, evidence, explanations and error text."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain

from spanguard.common.user_code import message_of
from spanguard.config.masking import MaskSettings
from spanguard.detectors.allow_list import canonical
from spanguard.detectors.catalogue import ALL_TYPES, NAME_TYPES, PEOPLE_TYPES, rule_set, types_named
from spanguard.detectors.escapes import Decoded
from spanguard.detectors.patterns import Pattern, from_utf8, to_utf8
from spanguard.detectors.placeholders import UNREADABLE, placeholder
from spanguard.detectors.rules import Hit, disjoint, in_bytes
from spanguard.masking.copies import Copies, originals
from spanguard.masking.splicing import spliced, splices

_PROSE = Pattern(r'[^"]*(?:[A-Z][a-z]|[^\x00-\x7f]|[a-z] [a-z])[^"]*')

# Finds names and places in a text, as a token classifier does.
NameFinder = Callable[[str], list[Hit]]


class Masker:
    """Replaces PII and secrets with typed placeholders. Safe to share between threads.

    One for GenAI `content` also replaces names, street addresses and birth dates, and what `names` finds.
    """

    def __init__(
        self, settings: MaskSettings | None = None, *, content: bool = False, names: NameFinder | None = None
    ) -> None:
        settings = settings or MaskSettings()
        chosen = types_to_mask(settings)
        self.types = chosen if content else chosen & ALL_TYPES
        self.rules = rule_set(self.types, for_masking=True)
        self._names = names
        self._key = to_utf8(settings.hash_key.get_secret_value()) if settings.hash_key else None

    def mask(self, text: str) -> str:
        """The text with every value replaced. If that fails, nothing of the text is returned."""
        try:
            raw = to_utf8(text)
            (hits,) = self.find_together([raw])
            return from_utf8(self.replace(raw, hits)) if hits else text
        except Exception:
            return UNREADABLE

    def find_together(self, texts: Sequence[bytes]) -> list[list[Hit]]:
        """Each text's values. One that only its surroundings give away is found wherever the texts repeat it."""
        found = [self.find(raw) for raw in texts]
        copies = Copies(chain.from_iterable(map(originals, texts, found)))
        return [disjoint(hits + copies.find(raw)) for raw, hits in zip(texts, found, strict=True)]

    def find(self, raw: bytes, label: bytes = b"") -> list[Hit]:
        """`label`, such as an attribute's key, is read as if it stood before the text."""
        if not label:
            hits = self.rules.find_in_bytes(raw)
        else:
            skip = len(label) + 2
            labelled = self.rules.find_in_bytes(b"%s: %s" % (label, raw))
            hits = [
                Hit(max(start - skip, 0), end - skip, type, score) for start, end, type, score in labelled if end > skip
            ]
        return disjoint(hits + _named(raw, self._names)) if self._names else hits

    def placeholder(self, type: str, value: bytes) -> bytes:
        return placeholder(type, canonical(type, value), self._key) if self._key else placeholder(type)

    def replace(self, raw: bytes, hits: Iterable[Hit]) -> bytes:
        """The hits must be in order."""
        return spliced(raw, splices(raw, hits, self.placeholder))


def types_to_mask(settings: MaskSettings) -> frozenset[str]:
    """Raises UsageError for an unknown entity."""
    known = ALL_TYPES | PEOPLE_TYPES
    if settings.entities is None:
        return known | {"LOCATION"} if settings.model else known
    return types_named(settings.entities, known | NAME_TYPES if settings.model else known)


def _named(raw: bytes, find: NameFinder) -> list[Hit]:
    """The model reads each JSON string on its own, so that what it finds cannot take in a quotation mark."""
    decoded = Decoded(raw, backslashes_only=True)
    hits = []
    for offset, end in _PROSE.spans(decoded.text):
        text = decoded.text[offset:end].decode(errors="ignore")  # RE2 matches only whole characters
        for hit in in_bytes(text, disjoint(find(text))):
            hits.append(Hit(*decoded.raw_span(offset + hit.start, offset + hit.end), hit.type, hit.score))
    return hits


@cache
def default_masker(*, content: bool = False) -> Masker:
    return Masker(content=content)


def mask_text(text: str) -> str:
    return default_masker().mask(text)


def is_sensitive(text: str) -> bool:
    """Whether masking would change it."""
    return mask_text(text) != text


def error_line(error: BaseException) -> str:
    """An exception from users' code as one masked line."""
    return " ".join(mask_text(f"{type(error).__name__}: {message_of(error)}").split())


def safe_error(text: str, credentials: Iterable[str]) -> str:
    """Another server's words as one short line, without the credentials or telemetry that it may have quoted."""
    for credential in sorted(credentials, key=len, reverse=True):
        if len(credential) >= 4:
            text = text.replace(credential, "[masked]")
    return " ".join(mask_text(text[:4000]).split())[:400]
