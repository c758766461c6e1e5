"""Masks a request's GenAI spans and log records, whose content may also hold names and streamed chunks."""

from dataclasses import dataclass, field
from functools import lru_cache, partial

from spanguard.common.cache import CACHE
from spanguard.detectors.secrets.names import LONGEST_NAME
from spanguard.masking import streams
from spanguard.masking.attributes import KeyFilter, KeyValue, clean_value, is_small_integer, key_of, mask_piece
from spanguard.masking.copies import Copies, Original
from spanguard.masking.metadata import genai_items, holds, is_metadata, may_hold_genai_items
from spanguard.masking.pieces import ITEMS, Kind, Place, map_pieces, taken_apart, with_items
from spanguard.masking.texts import TextMasker
from spanguard.model.telemetry import Signal, Tenant

_LONGEST_KEPT = 1 << 20
_LONGEST_CACHED_PIECE = 512  # bytes; a longer one is cached message by message


@dataclass
class Calls:
    """A request's GenAI items, with each value masked where it gives itself away."""

    items: dict[Place, tuple[bytes, bytes]] = field(default_factory=dict)  # each with its trace id
    found: dict[bytes, list[Original]] = field(default_factory=dict)  # by trace id
    is_changed: bool = False


class CallMasker:
    """Masks content with `content`, and metadata with `plain`."""

    def __init__(self, plain: TextMasker, content: TextMasker, is_kept: KeyFilter) -> None:
        self._plain, self._content, self._is_kept = plain, content, is_kept
        self._is_plain_key = lru_cache(4096)(self._says_nothing)

    def take_out(self, signal: Signal, body: bytes, tenant: Tenant) -> tuple[Calls, bytes]:
        """The request's GenAI items, and the rest of it with an empty item in the place of each."""
        calls = Calls()
        if signal == "metrics" or not may_hold_genai_items(signal, body):
            return calls, body
        request, lists = taken_apart(signal, body)
        if not (items := dict(genai_items(signal, lists))):
            return calls, body
        # An item with nothing to mask keeps its bytes, unless a copy of them is too dear to hold on to.
        received = {}
        for number, index in items:
            if len(lists[number][index]) <= _LONGEST_KEPT:
                received[number, index] = lists[number][index]
            lists[number][index] = b""
        rest = with_items(request, lists)
        del request, lists  # each holds a copy of the request
        streamed = streams.mask_items(signal, items, self._content.masker)
        for place in list(items):
            item = items.pop(place)
            masked = map_pieces(item, partial(self._mask, tenant, calls.found.setdefault(item.trace_id, [])))
            if masked or place in streamed:
                calls.is_changed = True
                received.pop(place, b"")
            calls.items[place] = item.trace_id, masked or received.pop(place, b"") or item.SerializeToString()
        return calls, rest

    def put_back(self, signal: Signal, calls: Calls, lists: list[list[bytes]], secrets: Copies, tenant: Tenant) -> None:
        """Moves the items into their places, with the copies of these secrets and of each trace's names masked."""
        by_trace = {trace_id: Copies([*secrets.originals, *found]) for trace_id, found in calls.found.items()}
        for number, index in list(calls.items):  # in order, since a call goes on from the one before it
            trace_id, serialized = calls.items.pop((number, index))
            if copies := by_trace[trace_id].within(serialized):
                mask = partial(self._mask_copies, tenant, copies)
                if masked := map_pieces(ITEMS[signal].FromString(serialized), mask):
                    serialized, calls.is_changed = masked, True
            lists[number][index] = serialized

    def _mask(self, tenant: Tenant, found: list[Original], kind: Kind, piece: bytes) -> bytes:
        if len(piece) > _LONGEST_CACHED_PIECE:
            return self._masked(tenant, found, kind, piece)
        if (known := CACHE.get(name := (tenant, self, kind, piece))) is None:
            own: list[Original] = []
            is_clean = kind == "attribute" and self._is_id_or_count(piece)
            known = piece if is_clean else self._masked(tenant, own, kind, piece), tuple(own)
            CACHE.put(name, known, 2 * len(piece) + 200 * len(own))
        found += known[1]
        return bytes(known[0])

    def _is_id_or_count(self, attribute: bytes) -> bool:
        """Each call brings new ones, and they need no search for names."""
        if (key := key_of(attribute)).endswith((b"tokens", b"Tokens")):  # the screens take this for a secret's name
            return self._is_plain_key(key) and is_small_integer(attribute)
        text = clean_value(attribute, self._plain.masker.rules)
        return bool(text) and is_metadata(holds(key), text)

    def _says_nothing(self, key: bytes) -> bool:
        return len(key) <= LONGEST_NAME and not self._plain.masker.find(key)

    def _masked(self, tenant: Tenant, found: list[Original], kind: Kind, piece: bytes) -> bytes:
        own_key = key_of(piece) if kind == "attribute" else b""

        def mask(text: bytes, key: bytes) -> bytes:
            if not key and own_key and text == own_key and self._is_plain_key(text):
                return text
            texts = self._content if _is_content(kind, key, text) else self._plain
            return texts.mask(tenant, found, streams.mask_recorded_stream(text, texts.masker), key)

        if _names_stream(own_key[:LONGEST_NAME]) and not self._is_kept(own_key):
            attribute = KeyValue.FromString(piece)
            if streams.mask_values(attribute.value.array_value.values, self._content.masker):
                piece = attribute.SerializeToString()
        return mask_piece(kind, piece, mask, self._is_kept)

    def _mask_copies(self, tenant: Tenant, copies: Copies, kind: Kind, piece: bytes) -> bytes:
        if not (present := copies.within(piece)):
            return piece
        # A model or an agent may share a word with someone's name.
        secrets = Copies(each for each in present.originals if each.type in self._plain.masker.types)

        def mask(text: bytes, key: bytes) -> bytes:
            return self._content.mask_copies(tenant, present if _is_content(kind, key, text) else secrets, text)

        return mask_piece(kind, piece, mask, self._is_kept)


_names_stream = lru_cache(4096)(streams.STREAM_NAME.occurs_in)


def _is_content(kind: Kind, key: bytes, text: bytes) -> bool:
    if key:
        return not is_metadata(holds(key), text)
    # A short name, such as `Ask Claude`, names a step.
    return kind in ("body", "status") or (kind == "string" and text.count(b" ") >= 3)
