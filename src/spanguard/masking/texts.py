"""Masks the texts of a request's pieces, at the cost of only those messages that it has not seen before."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from spanguard.common.cache import CACHE
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CUED, Hit
from spanguard.detectors.secrets.names import secret_type, stem
from spanguard.masking.conversations import UNCHANGED, Masked, by_message, is_conversation
from spanguard.masking.copies import MOST_VALUES, Copies, Original, originals
from spanguard.masking.masker import Masker
from spanguard.masking.windows import hits_in_batches
from spanguard.model.telemetry import Tenant

# An APM builds its service map from these, and a version can look like an address. A client's is a person's.
_NETWORK_KEY = Pattern(
    r"\A(?:(?:server|source|destination|network|net)\.(?:[\w.]+\.)?(?:address|addr|ip)|net\.(?:peer|host)\.name"
    r"|host\.(?:ip|name)|k8s\.(?:pod|node)\.ip|peer\.(?:ipv[46]|address|hostname|service)|http\.(?:host|server_name"
    r"|user_agent)|user_agent\.original|(?:.*[._])?version|(?:os|process\.runtime)\.\w+|service\.instance\.id)\z"
)
# Scanning fewer bytes costs about as much as remembering them, and two more copies of more would cost too much.
_CACHED_SIZES = range(16, 1 << 20)
_LONG_CONVERSATION, _CACHED_SIZES_IN_LONG = 1 << 19, range(256, _CACHED_SIZES.stop)
_SHORTEST_IN_BINARY = 12  # bytes; random ones make a shorter address now and then


class TextMasker:
    """What it finds in a message depends on that message alone, so the cache changes only the cost."""

    def __init__(self, masker: Masker) -> None:
        self.masker = masker

    def mask(self, tenant: Tenant, found: list[Original], text: bytes, key: bytes) -> bytes:
        """Adds to `found` the values whose copies must be masked too."""
        if (type := secret_type(key, text)) in self.masker.types:
            hits = [Hit(0, len(text), type, CUED)]
            found += originals(text, hits)
            return self.masker.replace(text, hits)
        if is_conversation(text):
            masked = by_message(text, partial(self._cached, tenant, b"", _cached_sizes(text)), (tenant, self))
        else:
            masked = self._cached(tenant, stem(key), _CACHED_SIZES, text)
        found += masked.originals
        return text if masked.text is None else masked.text

    def mask_copies(self, tenant: Tenant, copies: Copies, text: bytes) -> bytes:
        if not copies:
            return text
        mask = partial(self._without_copies, tenant, copies, _cached_sizes(text))
        masked = by_message(text, mask, (tenant, self, copies.originals)) if is_conversation(text) else mask(text)
        return text if masked.text is None else masked.text

    def _without_copies(self, tenant: Tenant, copies: Copies, sizes: range, text: bytes) -> Masked:
        if not (present := copies.within(text)):
            return UNCHANGED
        masked: Masked | None = CACHE.get(name := (tenant, self, present.originals, text))
        if masked is None:
            replaced = self.masker.replace(text, chain.from_iterable(hits_in_batches(text, present.find)))
            masked = UNCHANGED if replaced == text else Masked(replaced, ())
            if len(text) in sizes:
                CACHE.put(name, masked, len(text) + masked.size + 200 * len(present.originals))
        return masked

    def _cached(self, tenant: Tenant, key: bytes, sizes: range, text: bytes) -> Masked:
        if len(text) not in sizes:
            return self._masked(text, key)
        masked: Masked | None = CACHE.get(name := (tenant, self, key, text))
        if masked is None:
            masked = self._masked(text, key)
            CACHE.put(name, masked, len(text) + masked.size)
        return masked

    def _masked(self, text: bytes, key: bytes) -> Masked:
        batches = filter(None, hits_in_batches(text, partial(self._find, key)))
        if not (first := next(batches, None)):
            return UNCHANGED
        found: list[Original] = []

        def hits() -> Iterator[Hit]:
            for batch in chain([first], batches):
                if len(found) < MOST_VALUES:
                    found.extend(originals(text, batch))
                yield from batch

        masked = self.masker.replace(text, hits())
        return Masked(masked, tuple(found))

    def _find(self, key: bytes, text: bytes) -> list[Hit]:
        hits = self.masker.find(text, key)
        if hits and key and _NETWORK_KEY.occurs_in(key):
            hits = [hit for hit in hits if hit.type != "IP_ADDRESS"]
        if hits and b"\0" in text and not _is_text(text):
            hits = [
                hit for hit in hits if hit.type not in ("EMAIL", "PERSON") or hit.end - hit.start >= _SHORTEST_IN_BINARY
            ]
        return hits


def _cached_sizes(text: bytes) -> range:
    """Of a text's messages. Thousands of tiny ones would take ten times their size in the cache."""
    return _CACHED_SIZES if len(text) < _LONG_CONVERSATION else _CACHED_SIZES_IN_LONG


def _is_text(raw: bytes) -> bool:
    """Whether it is not an image or the like, of which much is no UTF-8."""
    sample = raw[:4096]
    return len(sample.decode(errors="ignore").encode()) * 8 >= len(sample) * 7 or len(raw) < 256
