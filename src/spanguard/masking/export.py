"""Masks an OTLP request on its way to a destination.

Most of a request's ordinary pieces repeat, within it and from one request to the next, so each is scanned once.
"""

import hmac
import os
from collections.abc import Iterator
from functools import partial
from itertools import chain

from pydantic import SecretStr

from spanguard.config.masking import MaskSettings
from spanguard.detectors.catalogue import NAME_TYPES, PEOPLE_TYPES
from spanguard.masking.attributes import MaskText, clean_value, key_filter, mask_piece
from spanguard.masking.calls import CallMasker
from spanguard.masking.copies import Copies, Original
from spanguard.masking.masker import Masker, NameFinder
from spanguard.masking.pieces import KINDS, Kind, Pieces, apply_changes, pieces_of, taken_apart, with_items
from spanguard.masking.texts import TextMasker
from spanguard.model.telemetry import Signal, Tenant

# What tells one instance from another. Like a metric's attributes, these must stay distinct once masked.
_INSTANCE_KEYS = frozenset({b"service.instance.id", b"service.name", b"host.name", b"host.id", b"container.name"})

_PERSONAL_TYPES = PEOPLE_TYPES | NAME_TYPES
_LONGEST_REMEMBERED = 256  # bytes
_MOST_REMEMBERED = 10_000


class RequestMasker:
    """Raises UsageError for an unknown entity. Use one for each thread.

    Where the settings have no hash key, `key` keeps series and instances distinct.
    """

    def __init__(self, settings: MaskSettings, key: bytes = b"", names: NameFinder | None = None) -> None:
        series_key = SecretStr(hmac.digest(key or os.urandom(32), b"series", "sha256").hex())
        self._plain = TextMasker(Masker(settings))
        self._distinct = TextMasker(Masker(settings.model_copy(update={"hash_key": settings.hash_key or series_key})))
        self._is_kept = key_filter(settings.keep_attributes)
        self._calls = CallMasker(self._plain, TextMasker(Masker(settings, content=True, names=names)), self._is_kept)
        self._clean: Pieces = {kind: set() for kind in KINDS}

    def mask(self, signal: Signal, body: bytes, tenant: Tenant = ()) -> bytes:
        """`body` itself if there is nothing to mask. Raises DecodeError if it is not a request."""
        calls, rest = self._calls.take_out(signal, body, tenant)
        pieces = pieces_of(signal, rest)
        found: list[Original] = []

        def mask(kind: Kind, text: bytes, key: bytes) -> bytes:
            return self._texts_for(signal, kind, key).mask(tenant, found, text, key)

        changes = {kind: self._changes(kind, each, partial(mask, kind)) for kind, each in pieces.items()}
        # A name means the same person only within its trace. Any other value is a secret everywhere.
        found += (each for each in chain.from_iterable(calls.found.values()) if each.type not in _PERSONAL_TYPES)
        if secrets := Copies(found):
            for kind, changed in changes.items():
                current = {piece: changed.get(piece, piece) for piece in pieces[kind]}
                changed.update(self._without_copies(signal, kind, current, secrets, tenant))
        is_changed = any(changes.values())
        if not is_changed and not calls.items:
            return body
        request, lists = taken_apart(signal, rest)
        if is_changed:
            apply_changes(signal, request, lists, changes)
        self._calls.put_back(signal, calls, lists, secrets, tenant)
        return with_items(request, lists) if is_changed or calls.is_changed else body

    def _texts_for(self, signal: Signal, kind: Kind, key: bytes) -> TextMasker:
        is_identity = kind == "attribute" and (signal == "metrics" or key in _INSTANCE_KEYS)
        return self._distinct if is_identity else self._plain

    def _changes(self, kind: Kind, pieces: set[bytes], mask: MaskText) -> dict[bytes, bytes]:
        clean, rules, changes = self._clean[kind], self._plain.masker.rules, {}
        for piece in pieces - clean:
            is_clean = kind == "attribute" and clean_value(piece, rules)
            if not is_clean and (masked := mask_piece(kind, piece, mask, self._is_kept)) != piece:
                changes[piece] = masked
            elif len(piece) <= _LONGEST_REMEMBERED:
                clean.add(piece)
        if len(clean) > _MOST_REMEMBERED:
            clean.clear()
        return changes

    def _without_copies(
        self, signal: Signal, kind: Kind, current: dict[bytes, bytes], secrets: Copies, tenant: Tenant
    ) -> Iterator[tuple[bytes, bytes]]:
        """The pieces that hold a copy, each with its masked form. `current` has their forms so far."""
        present = secrets.within(b"\0".join(current.values()))

        def mask(text: bytes, key: bytes) -> bytes:
            return self._texts_for(signal, kind, key).mask_copies(tenant, present, text)

        for piece, text in current.items() if present else ():
            if present.within(text) and (masked := mask_piece(kind, text, mask, self._is_kept)) != text:
                yield piece, masked
