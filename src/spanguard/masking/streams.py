"""Masks a value that is split over the chunks of a stream, so that no chunk alone gives it away."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from stringzilla import contains

from spanguard.detectors.patterns import Pattern
from spanguard.masking.attributes import KeyValue
from spanguard.masking.masker import Masker
from spanguard.masking.metadata import event_names, holds, is_metadata
from spanguard.masking.pieces import AnyValue, Place
from spanguard.masking.splicing import Splice, spliced
from spanguard.model.telemetry import Signal

# Where providers put a chunk's text, when the chunk is JSON.
_DELTA = Pattern(
    r'"(?:content|text|delta|textDelta|arguments|partial_json|token|response|thinking)": ?"((?:[^"\\]|\\.)+)"'
)
_IS_STREAM = Pattern(r'"(?:delta|textDelta)": ?["{]|chunk"|"done": ?false')
STREAM_NAME = Pattern(r"(?i)chunk|delta|stream|token")
_LONGEST_CHUNK = 4096


def _fragments(chunks: Sequence[bytes]) -> Iterator[tuple[int, int, int]]:
    """Where the stream's text stands: in which chunk, and from where to where."""
    for index, chunk in enumerate(chunks):
        is_json = chunk.startswith((b"{", b"[", b"data:", b"event:")) and chunk.rstrip().endswith((b"}", b"]"))
        if is_json and b'":' in chunk:
            yield from ((index, start, end) for start, end in _DELTA.spans(chunk))
        elif chunk:
            yield index, 0, len(chunk)


def _masked_chunks(chunks: Sequence[bytes], masker: Masker) -> list[bytes]:
    """The chunks, with each value in their joined text replaced where it begins and removed where it goes on."""
    fragments = list(_fragments(chunks))
    texts = [chunks[index][start:end] for index, start, end in fragments]
    starts, joined = [0, *accumulate(map(len, texts))], b"".join(texts)
    cuts: dict[int, list[Splice]] = {}
    hits = masker.find_together([joined])[0] if len(fragments) > 1 else []
    for hit in hits:
        replacement = masker.placeholder(hit.type, joined[hit.start : hit.end])
        for at in range(bisect_right(starts, hit.start) - 1, bisect_right(starts, hit.end - 1)):
            index, start, end = fragments[at]
            shift = start - starts[at]
            cuts.setdefault(index, []).append((max(hit.start + shift, start), min(hit.end + shift, end), replacement))
            replacement = b""
    return [spliced(chunk, cuts.get(index, ())) for index, chunk in enumerate(chunks)]


def mask_recorded_stream(text: bytes, masker: Masker) -> bytes:
    """A whole stream in one text, as server-sent events or as a JSON list."""
    if not text.startswith((b"data:", b"event:", b"[", b"{")):
        return text
    head = text[:_LONGEST_CHUNK]
    may_be_stream = contains(head, b'elta"') or contains(head, b'chunk"') or contains(head, b'"done"')
    if not may_be_stream or not _IS_STREAM.occurs_in(head):
        return text
    body = text.rstrip().removesuffix(b"data: [DONE]")
    (masked,) = _masked_chunks([body], masker)
    return text if masked == body else masked + text[len(body) :]


def mask_values(values: Sequence[Any], masker: Masker) -> bool:
    """Masks the strings of these AnyValues in place, as one stream, and tells whether anything changed."""
    chunks = [value.string_value for value in values]
    changed = False
    if len(chunks) > 1 and max(map(len, chunks)) <= _LONGEST_CHUNK:
        for value, chunk, masked in zip(values, chunks, _masked_chunks(chunks, masker), strict=True):
            if masked != chunk:
                value.string_value, changed = masked, True
    return changed


def mask_items(signal: Signal, items: Mapping[Place, Any], masker: Masker) -> set[Place]:
    """Masks the streams in spans' events or among log records. Returns the places of those that may have changed."""
    if signal == "traces":
        return {
            place
            for place, span in items.items()
            if len(span.events) > 1 and _mask_attributes([(event.name, event) for event in span.events], masker)
        }
    streams: dict[bytes, dict[Place, Any]] = {}
    for place, record in items.items():
        if STREAM_NAME.occurs_in(name := b" ".join(event_names(record))):
            streams.setdefault(record.trace_id + record.span_id + name, {})[place] = record
    changed: set[Place] = set()
    for records in streams.values():
        if _mask_attributes([(b"", record) for record in records.values()], masker):
            changed.update(records)
        bodies = [AnyValue.FromString(record.body) for record in records.values()]
        if mask_values(bodies, masker):
            changed.update(records)
            for record, body in zip(records.values(), bodies, strict=True):
                record.body = body.SerializeToString()
    return changed


def _mask_attributes(holders: Iterable[tuple[bytes, Any]], masker: Masker) -> bool:
    """Masks in place, and tells whether anything changed.

    `holders` are events or log records with their names. One key of those with one name makes a stream.
    """
    streams: dict[tuple[bytes, bytes], list[tuple[Any, int, Any]]] = {}
    for name, holder in holders:
        # Whole messages come as events too.
        for index, serialized in enumerate(() if name.endswith(b".message") else holder.attributes):
            attribute = KeyValue.FromString(serialized)
            if attribute.value.string_value and not is_metadata(holds(attribute.key), attribute.value.string_value):
                streams.setdefault((name, attribute.key), []).append((holder, index, attribute))
    changed = False
    for stream in streams.values():
        if mask_values([attribute.value for _, _, attribute in stream], masker):
            for holder, index, attribute in stream:
                holder.attributes[index] = attribute.SerializeToString()
            changed = True
    return changed
