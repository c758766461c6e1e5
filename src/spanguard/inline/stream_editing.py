"""Reads an app's stream chunk by chunk, and rewrites the chunks that hold a part of a value."""

import codecs
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from pydantic import BaseModel

from spanguard.genai.shapes.channels import Channel, Copy, Piece, messages_of, spelled
from spanguard.genai.shapes.chunks import CLOSING, LABELS, LANGCHAIN_CALLS, TEXT
from spanguard.genai.shapes.extra_fields import SMALLEST_NUMBER
from spanguard.genai.shapes.framing import Framing, framing_of, reframed, unframed
from spanguard.genai.shapes.helper_events import DERIVED, TOKENS_SO_FAR, is_helper_event
from spanguard.genai.shapes.streams import StreamReader, texts_in
from spanguard.inline.masks import TOKEN_FIELDS, Splice, UnmaskableError
from spanguard.inline.rewriting import rewritten
from spanguard.inline.values import Mapper, mapped_value, plain
from spanguard.model.interaction import Message

_FRAME_ENDS = {"events": ("\n\n", "\r\n\r\n"), "json_lines": ("\n",)}


class Chunk(Struct):
    """What the caller is to get, and the text that it holds."""

    value: Any
    pieces: list[Piece]
    copies: Sequence[Copy] = ()
    framing: Framing = "none"


class ChunkReader:
    """Bytes and framed text are regrouped, so that each chunk holds whole characters and events."""

    def __init__(self, mapper: Mapper | None = None) -> None:
        self._mapper = mapper
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._is_bytes = False
        self._framing: Framing | None = None
        self._held: list[str] = []
        self._stream = StreamReader()

    def read(self, value: Any) -> list[Chunk]:
        if self._mapper and (mapped := mapped_value(value, self._mapper)) is not None:
            return [*self.end(), Chunk(value, *self._stream.read(mapped))]
        if not isinstance(value, str | bytes):
            chunk = Chunk(value, *self._stream.read(_as_json(value)))
            return [*self.end(), chunk] if self._held else [chunk]
        self._is_bytes = isinstance(value, bytes)
        text = self._decoder.decode(value) if isinstance(value, bytes) else value
        if self._framing == "none":
            return [self._chunk(text, "none")]
        self._held.append(text)
        held = len(self._held)
        if self._framing is None and (held < 8 or held.bit_count() == 1):  # each look reads all that is held
            self._framing = framing_of(self._held, ended=False)
        elif self._framing in _FRAME_ENDS and "\n" not in text:
            return []
        return self._whole_frames() if self._framing else []

    def end(self) -> list[Chunk]:
        if rest := self._decoder.decode(b"", final=True):
            self._held.append(rest)
        if not self._held:
            return []
        self._framing = self._framing or framing_of(self._held, ended=True)
        chunks = self._whole_frames()
        chunks += [self._chunk(text, self._framing or "none") for text in self._held]
        self._held = []
        return chunks

    def rewritten(self, chunk: Chunk, texts: Sequence[tuple[str, str]], so_far: str | None) -> Any:
        """The chunk with each of its texts changed from the first form to the second.

        `so_far` is all that their channel has spelled, for a snapshot that was not read.
        """
        if isinstance(chunk.value, str | bytes) and not self._mapper and chunk.framing == "none":
            return self._encoded(texts[0][1])
        changes = {old: new for old, new in texts if old != new}
        keys = {old for channel, old in chunk.pieces if channel.kind == "field" and channel.key[-1] == "key"}
        names = {name for channel, _ in chunk.pieces for name in channel.key}
        labels = LABELS - {channel.key[-1] for channel, old in chunk.pieces if channel.key and old in changes}

        def edit(text: str, name: Any) -> str:
            return text if name in labels or (name is None and text not in keys) else changes.get(text, text)

        def changed(value: Any, event: Any) -> Any:
            # These spell the value once more.
            fields: dict[str, Any] = dict(TOKEN_FIELDS)
            if is_helper_event(event):
                fields |= DERIVED.get(event["type"], {})
            elif "snapshot" not in names:
                fields |= {"snapshot": so_far} if so_far is None else {"snapshot": so_far, "parsed": None}
            if LANGCHAIN_CALLS in names:
                fields |= {"tool_calls": [], "invalid_tool_calls": []}  # the sum of the chunks has them again
            any_object = self._mapper is not None
            return rewritten(value, edit, fields=fields, any_object=any_object, smallest_number=SMALLEST_NUMBER)

        events = self._events(chunk.value, chunk.framing)
        if chunk.framing == "none":
            value = changed(chunk.value, events[0])
        else:
            value = self._encoded(reframed(_decoded(chunk.value), chunk.framing, list(map(changed, events, events))))
        left = set().union(*map(texts_in, self._events(value, chunk.framing)), [""])
        expected = {new for _, new in texts} | {""}
        is_as_expected = left <= expected if any(map(is_helper_event, events)) else left == expected
        if not (is_as_expected and all(changes.get(old, old) == new for old, new in texts)):
            raise UnmaskableError
        return value

    def _events(self, value: Any, framing: Framing) -> list[Any]:
        if framing != "none":
            return unframed(_decoded(value), framing)
        return [_as_json(value) if (mapped := mapped_value(value, self._mapper)) is None else mapped]

    def _whole_frames(self) -> list[Chunk]:
        assert self._framing
        frames, self._held = self._held, []
        if ends := _FRAME_ENDS.get(self._framing):
            whole = "".join(frames)
            if not all(frame.endswith(ends) for frame in frames):
                cut = max((whole.rfind(end) + len(end) for end in ends if end in whole), default=0)
                frames, self._held = [whole[:cut]] if cut else [], [whole[cut:]] if whole[cut:] else []
        return [self._chunk(frame, self._framing) for frame in frames]

    def _chunk(self, text: str, framing: Framing) -> Chunk:
        if framing == "none":
            return Chunk(self._encoded(text), [(TEXT, text)])
        read = list(map(self._stream.read, unframed(text, framing)))
        pieces, copies = [it for each, _ in read for it in each], [it for _, each in read for it in each]
        return Chunk(self._encoded(text), pieces, copies, framing)

    def _encoded(self, text: str) -> str | bytes:
        return text.encode(errors="surrogateescape") if self._is_bytes else text


class ChannelEditor:
    """Applies splices, which count from the start of a channel's whole text, to its pieces in turn."""

    def __init__(self, splices: Iterable[Splice] = (), position: int = 0) -> None:
        self.splices = deque(splices)
        self.position = position
        self.applied: list[Splice] = []
        self.written: list[str] = []

    def edit(self, piece: str) -> str:
        start, splices = self.position, self.splices
        end = self.position = start + len(piece)
        if splices and splices[0].start < end:
            parts: list[str] = []
            position = 0
            while splices and (splice := splices[0]).start < end:
                if splice.start >= start:
                    parts += piece[position : splice.start - start], splice.text
                    self.applied.append(splice)
                position = splice.end - start
                if splice.end > end:
                    break
                splices.popleft()
            piece = "".join(parts) + piece[position:]
        self.written.append(piece)
        return piece

    def edit_again(self, start: int, text: str) -> str:
        """What became of a part that was edited earlier."""
        first = bisect_right(self.applied, start, key=lambda splice: splice.end)
        return ChannelEditor(self.applied[first:], start).edit(text)


def edited(chunk: Chunk, reader: ChunkReader, editors: Mapping[Channel, ChannelEditor], *, has_splices: bool) -> Any:
    """What the caller gets for a chunk. `has_splices` is whether any text of its stream has had one."""
    new = [editors[channel].edit(piece) for channel, piece in chunk.pieces]
    if not has_splices:
        return chunk.value
    pieces = [(channel, old, text) for (channel, old), text in zip(chunk.pieces, new, strict=True)]
    joined = {old: text for channel, old, text in pieces if channel.kind == "joined" and old != text}
    texts = [
        (old, joined.get(old, text)) for (kind, _, is_copy), old, text in pieces if kind != "joined" and not is_copy
    ]
    texts += [(copy.text, editors[copy.channel].edit_again(copy.start, copy.text)) for copy in chunk.copies]
    snapshot = chunk.value.get("snapshot") if isinstance(chunk.value, dict) else getattr(chunk.value, "snapshot", None)
    is_stale = snapshot and any(editors[channel].applied for channel, _ in chunk.pieces)
    if not (is_stale or chunk.copies or any(old != text for old, text in texts)):
        return chunk.value
    so_far = "".join(editors[chunk.pieces[0][0]].written) if is_stale and isinstance(snapshot, str) else None
    return reader.rewritten(chunk, texts, so_far)


def edited_stream(values: Sequence[Any], mapper: Mapper | None, splices: Callable[[str], list[Splice]]) -> list[Any]:
    """A whole stream, changed as `splices` says for each of its texts."""
    reader = ChunkReader(mapper)
    chunks = _read_all(reader, values)
    texts = spelled(chunk.pieces for chunk in chunks)
    editors = {channel: ChannelEditor(splices(text)) for channel, text in texts.items()}
    if not any(editor.splices for editor in editors.values()):
        return list(values)
    return [edited(chunk, reader, editors, has_splices=True) for chunk in chunks]


def streamed_messages(values: Sequence[Any], mapper: Mapper | None) -> list[Message]:
    """What the chunks spell together. A value is often split over several."""
    if mapper:
        values = [value if (mapped := mapped_value(value, mapper)) is None else mapped for value in values]
    return messages_of(spelled(chunk.pieces for chunk in _read_all(ChunkReader(), values)))


def _read_all(reader: ChunkReader, values: Sequence[Any]) -> list[Chunk]:
    return [chunk for value in values for chunk in reader.read(value)] + reader.end()


def _decoded(frame: str | bytes) -> str:
    return frame if isinstance(frame, str) else frame.decode(errors="surrogateescape")


def _as_json(value: Any) -> Any:
    if type(value) is dict or not isinstance(value, BaseModel):
        return plain(value)
    if (event := str(vars(value).get("type"))).endswith(CLOSING):
        return plain(_all_fields(value))
    # Most of what providers' chunks have is unset, and would cost more than the check.
    return plain(value.model_dump(exclude=TOKENS_SO_FAR.get(event), exclude_none=True, warnings=False))


def _all_fields(value: Any) -> Any:
    """Anthropic leaves `parsed_output` out of a dump."""
    if isinstance(value, BaseModel):
        return {name: _all_fields(each) for name, each in value if each is not None}
    return list(map(_all_fields, value)) if isinstance(value, list) else value
