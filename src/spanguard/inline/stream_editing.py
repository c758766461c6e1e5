"""Reads an app's stream chunk by chunk, and rewrites the chunks that hold a part of a value."""

import codecs
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from msgspec import Struct
from pydantic import BaseModel

from spanguard.genai.shapes.chunks import (
    LABELS,
    LANGCHAIN_CALLS,
    REPEATS_ANSWER,
    TEXT,
    Channel,
    Piece,
    messages_of,
    pieces_of,
)
from spanguard.genai.shapes.framing import Framing, framing_of, reframed, unframed
from spanguard.inline.masks import TOKEN_FIELDS, Splice, UnmaskableError
from spanguard.inline.rewriting import rewritten
from spanguard.inline.values import Mapper, mapped_value, plain
from spanguard.model.interaction import Message

_FRAME_ENDS = {"events": ("\n\n", "\r\n\r\n"), "json_lines": ("\n",)}


class Chunk(Struct):
    """What the caller is to get, and the text that it holds."""

    value: Any
    pieces: list[Piece]
    framing: Framing = "none"


class ChunkReader:
    """Bytes and framed text are regrouped, so that each chunk holds whole characters and events."""

    def __init__(self, mapper: Mapper | None = None) -> None:
        self._mapper = mapper
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._is_bytes = False
        self._framing: Framing | None = None
        self._held: list[str] = []
        self._numbers = count()

    def read(self, value: Any) -> list[Chunk]:
        if self._mapper and (mapped := mapped_value(value, self._mapper)) is not None:
            return [*self.end(), Chunk(value, pieces_of(mapped, next(self._numbers)))]
        if not isinstance(value, str | bytes):
            chunk = Chunk(value, pieces_of(_as_json(value), next(self._numbers)))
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

    def rewritten(self, chunk: Chunk, texts: Sequence[str], so_far: str | None) -> Any:
        """The chunk with these texts in the place of its own. `so_far` is all that their channel has spelled."""
        if isinstance(chunk.value, str | bytes) and not self._mapper and chunk.framing == "none":
            return self._encoded(texts[0])
        changes = {old: new for (_, old), new in zip(chunk.pieces, texts, strict=True) if old != new}
        labels = LABELS - {channel.key[-1] for channel, old in chunk.pieces if channel.key and old in changes}

        def edit(text: str, name: Any) -> str:
            return text if name is None or name in labels else changes.get(text, text)

        # These spell the value once more.
        names = _names(chunk)
        fields: dict[str, Any] = {**TOKEN_FIELDS, "snapshot": so_far} if "snapshot" not in names else {}
        if LANGCHAIN_CALLS in names:
            fields |= {"tool_calls": [], "invalid_tool_calls": []}  # the sum of the chunks has them again
        if REPEATS_ANSWER in chunk.pieces:
            fields["message"] = {"role": "assistant", "content": ""}
        if chunk.framing == "none":
            value = rewritten(chunk.value, edit, fields=fields, any_object=self._mapper is not None)
            mapped = mapped_value(value, self._mapper)
            pieces = pieces_of(_as_json(value) if mapped is None else mapped)
        else:
            frame = chunk.value if isinstance(chunk.value, str) else chunk.value.decode(errors="surrogateescape")
            events = rewritten(unframed(frame, chunk.framing), edit, fields=fields)
            reread = self._chunk(reframed(frame, chunk.framing, events), chunk.framing)
            value, pieces = reread.value, reread.pieces
        if [text for _, text in pieces if text] != [text for text in texts if text]:
            raise UnmaskableError
        return value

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
        pieces = [piece for event in unframed(text, framing) for piece in pieces_of(event, next(self._numbers))]
        return Chunk(self._encoded(text), pieces, framing)

    def _encoded(self, text: str) -> str | bytes:
        return text.encode(errors="surrogateescape") if self._is_bytes else text


class ChannelEditor:
    """Applies splices, which count from the start of a channel's whole text, to its pieces in turn."""

    def __init__(self, splices: Iterable[Splice] = ()) -> None:
        self.splices = deque(splices)
        self.position = 0
        self.is_changed = False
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
                position = splice.end - start
                if splice.end > end:
                    break
                splices.popleft()
            piece, self.is_changed = "".join(parts) + piece[position:], True
        self.written.append(piece)
        return piece


def edited(chunk: Chunk, reader: ChunkReader, editors: Mapping[Channel, ChannelEditor]) -> Any:
    """What the caller gets for a chunk."""
    texts = [editors[channel].edit(text) for channel, text in chunk.pieces]
    if not any(editors[channel].is_changed for channel, _ in chunk.pieces):
        return chunk.value
    snapshot = getattr(chunk.value, "snapshot", None) or (isinstance(chunk.value, dict) and chunk.value.get("snapshot"))
    if not (snapshot or REPEATS_ANSWER in chunk.pieces) and texts == [text for _, text in chunk.pieces]:
        return chunk.value
    so_far = "".join(editors[chunk.pieces[0][0]].written) if isinstance(snapshot, str) else None
    return reader.rewritten(chunk, texts, so_far)


def edited_stream(values: Sequence[Any], mapper: Mapper | None, splices: Callable[[str], list[Splice]]) -> list[Any]:
    """A whole stream, changed as `splices` says for each of its texts."""
    reader = ChunkReader(mapper)
    chunks = _read_all(reader, values)
    editors = {channel: ChannelEditor(splices(text)) for channel, text in _spelled(chunks).items()}
    if not any(editor.splices for editor in editors.values()):
        return list(values)
    return [edited(chunk, reader, editors) for chunk in chunks]


def streamed_messages(values: Sequence[Any], mapper: Mapper | None) -> list[Message]:
    """What the chunks spell together. A value is often split over several."""
    if mapper:
        values = [value if (mapped := mapped_value(value, mapper)) is None else mapped for value in values]
    return messages_of(_spelled(_read_all(ChunkReader(), values)))


def _read_all(reader: ChunkReader, values: Sequence[Any]) -> list[Chunk]:
    return [chunk for value in values for chunk in reader.read(value)] + reader.end()


def _spelled(chunks: Iterable[Chunk]) -> dict[Channel, str]:
    texts: dict[Channel, list[str]] = defaultdict(list)
    for chunk in chunks:
        for channel, text in chunk.pieces:
            texts[channel].append(text)
    return {channel: "".join(each) for channel, each in texts.items()}


def _names(chunk: Chunk) -> set[Any]:
    return {name for channel, _ in chunk.pieces for name in channel.key}


def _as_json(value: Any) -> Any:
    # Most of what providers' chunks have is unset, and would cost more than the check.
    return plain(value.model_dump(exclude_none=True, warnings=False) if isinstance(value, BaseModel) else value)
