"""Passes a stream on as it comes, holding back only what could still turn out to be part of a match."""

import re
from collections import defaultdict, deque
from typing import Any

from msgspec.structs import replace
from pydantic import BaseModel

from spanguard.detectors.rules import Hit
from spanguard.genai.shapes.channels import Channel, is_parsed, messages_of
from spanguard.genai.shapes.chunks import LABELS, NO_EVENT
from spanguard.guards.partial_text import PartialText
from spanguard.inline.guarded_call import GuardedCall
from spanguard.inline.masks import Splice, UnmaskableError, spliced
from spanguard.inline.stream_editing import ChannelEditor, Chunk, ChunkReader, edited
from spanguard.inline.streams import refuse_too_many
from spanguard.model.interaction import Interaction, Message
from spanguard.model.verdict import Outcome

_STEP = 24  # characters between two looks at a text
_CONTEXT = 320  # characters before a value that can give it away, unless it stands in a table
_IDLE_CHUNKS = 16  # after which a field that is not the answer counts as ended
_SNAPSHOT_DEPTH = 5  # down to the list of a choice's tokens, which themselves do not change
_ROWS = re.compile(r"\n.*\d\d\d")


class _Text(ChannelEditor):
    """One channel of a live stream. All before `decided` may be passed on."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.length = self.decided = 0
        self.next_look = 0
        self.last_chunk = 0
        self._window, self._window_parts = "", 0
        self.window_start = 0

    def whole(self) -> str:
        return "".join(self.parts)

    def window(self) -> str:
        """What is undecided, and as much before it as a scanner needs."""
        window = self._window + "".join(self.parts[self._window_parts :])
        spare = self.decided - self.window_start - _CONTEXT
        if spare > _CONTEXT:
            cut = window.rfind("\n\n", 0, spare) + 1
            if not _ROWS.search(window, cut + 1):  # a column's heading is needed for all its rows
                cut = window.rfind(" ", 0, spare) + 1 or spare
            window, self.window_start = window[cut:], self.window_start + cut
        self._window, self._window_parts = window, len(self.parts)
        return window


class IncrementalStream:
    """Tool calls, and all that follows one, wait for the verdict on the whole answer."""

    def __init__(self, guarded: GuardedCall) -> None:
        self._guarded = guarded
        self._guards = PartialText(guarded.policy)
        self._reader = ChunkReader(guarded.rules.mapper)
        self._texts: dict[Channel, _Text] = defaultdict(_Text)
        self._held: deque[Chunk] = deque()
        self._count = 0
        self._passed_fields: set[str] = set()
        self.passed: list[Any] = []
        self.is_blocked = False
        self._is_unmaskable = self._has_splices = self._has_call = False

    def feed(self, value: Any) -> list[Any]:
        """The chunks that may go out now."""
        has_moved = not self._held
        for chunk in self._reader.read(_detached(value)):
            has_moved |= self._add(chunk)
        return self._release() if (has_moved or not self._count % _IDLE_CHUNKS) and not self.is_blocked else []

    def messages(self) -> list[Message]:
        """The answer, once the stream has ended or was blocked."""
        for chunk in self._reader.end():
            self._add(chunk)
        return self._messages()

    def rest(self) -> list[Any]:
        """The chunks that are still held, after the whole answer has passed."""
        if self._is_unmaskable:
            raise UnmaskableError
        masks, masked = self._guarded.masks, {}
        for channel, text in self._texts.items() if masks else ():
            splices = masks.splices(whole := text.whole())
            masked[channel] = spliced(whole, splices)
            splices = sorted(splices + masks.restorations(whole))
            text.splices += [it._replace(start=max(it.start, text.decided)) for it in splices if it.end > text.decided]
            self._has_splices |= bool(text.splices)
        masks.verify(Interaction(output=messages_of(masked)))
        return list(map(self._edited, self._held))

    def _edited(self, chunk: Chunk) -> Any:
        return edited(chunk, self._reader, self._texts, has_splices=self._has_splices)

    def _messages(self) -> list[Message]:
        return messages_of({channel: text.whole() for channel, text in self._texts.items()})

    def _add(self, chunk: Chunk) -> bool:
        """Whether anything was decided."""
        self._count += 1
        refuse_too_many(self._count)
        self._held.append(chunk)
        has_moved = False
        for channel, piece in chunk.pieces:
            text = self._texts[channel]
            if not piece:
                continue
            text.parts.append(piece)
            text.length += len(piece)
            text.last_chunk = self._count
            self._has_call |= channel.kind in ("name", "arguments")
            if self._has_call or channel.kind == "field" or (channel.kind == "aside" and channel.key[0] != NO_EVENT):
                continue
            if channel.key and channel.key[-1] in LABELS:
                if text.decided == text.length - len(piece) and not self._guards.matches(piece, self._guarded.call):
                    text.decided = text.length
            elif text.length >= text.next_look:
                has_moved |= self._look(channel, has_ended=False)
        for copy in chunk.copies:
            if copy.ends_channel and copy.channel.kind in ("text", "reasoning") and not self._has_call:
                has_moved |= self._look(copy.channel, has_ended=True)
        return has_moved

    def _look_at_field(self, channel: Channel, piece: str) -> None:
        """At its turn, when the values in all that came before it are known."""
        # Some providers repeat their sources in every chunk.
        if piece in self._passed_fields and not self._guarded.masks:
            self._texts[channel].decided = len(piece)
        elif self._look(channel, has_ended=True):
            self._passed_fields.add(piece)

    def _release(self) -> list[Any]:
        released = []
        while self._held and self._is_decided(self._held[0]):
            try:
                released.append(self._edited(self._held.popleft()))
            except UnmaskableError:
                self.is_blocked = self._is_unmaskable = True
                break
        if self.is_blocked:
            return []
        self.passed += released
        return released

    def _is_decided(self, chunk: Chunk) -> bool:
        ends: dict[Channel, int] = {}
        for channel, piece in chunk.pieces:
            text = self._texts[channel]
            ends[channel] = end = ends.get(channel, text.position) + len(piece)
            if end > text.decided and channel.kind == "field" and not is_parsed(channel):
                self._look_at_field(channel, piece)
            elif end > text.decided and self._count - text.last_chunk >= _IDLE_CHUNKS and _may_end_unsaid(channel):
                self._look(channel, has_ended=True)
            if end > text.decided:
                return False
        return True

    def _look(self, channel: Channel, *, has_ended: bool) -> bool:
        """Evaluates what has become final in a channel. Whether there was any."""
        text, guarded = self._texts[channel], self._guarded
        if self._guards.need_whole:
            return False
        if not (self._guards.scanners or guarded.masks):
            text.decided = text.length
            return True
        window = text.window()
        # A long window is looked at less often, which keeps the work in step with the text.
        text.next_look = text.length + max(_STEP, len(window) // 32)
        start = text.decided - text.window_start
        cut = len(window) if has_ended else self._guards.undecided_from(window, start)
        if cut == start:
            return False
        found = [(it.start, it.end) for it in self._guards.matches(window, guarded.call) if it.end > start]
        copies = [(hit.start, hit.end) for hit in guarded.masks.hits(window)] if guarded.masks else []
        cut = max(start, PartialText.outside(cut, found + copies))
        if any(end <= cut for _, end in found) and not self._evaluate(channel, window, start, cut, found):
            return False
        if guarded.masks:
            text.splices += self._splices(text, window, start, cut)
            self._has_splices |= bool(text.splices)
        text.decided = text.window_start + cut
        return cut > start

    def _evaluate(self, channel: Channel, window: str, start: int, cut: int, found: list[tuple[int, int]]) -> bool:
        """Asks the policy what it makes of the matches. False if the text may not go on."""
        is_answer = channel.kind not in ("reasoning", "joined")
        said = Message("assistant", window) if is_answer else Message("assistant", reasoning=window)
        outcome = self._preview([said])
        if self._would_stop(outcome):
            if any(end > cut for _, end in found):
                return False  # perhaps for a match that more text will undo
            if self._would_stop(self._preview(self._messages())):
                self.is_blocked = True
                return False
        decided = [it for it in outcome.to_mask if it.passage.text == window and start < it.end <= cut]
        self._guarded.add_masks(decided, outcome)
        return True

    def _preview(self, output: list[Message]) -> Outcome:
        guarded = self._guarded
        return guarded.policy.preview(replace(guarded.call, output=output), guarded.verdict)

    def _would_stop(self, outcome: Outcome) -> bool:
        return self._guarded.rules.stops_violations and self._guarded.policy.violated(outcome.verdicts[0].guards)

    def _splices(self, text: _Text, window: str, start: int, cut: int) -> list[Splice]:
        masks, offset = self._guarded.masks, text.window_start
        hits = [
            Hit(offset + max(hit.start, start), offset + hit.end, hit.type, hit.score)
            for hit in masks.hits(window)
            if start < hit.end <= cut
        ]
        if not hits and not any(start <= it.start < cut for it in masks.restorations(window)):
            return []
        whole = text.whole()  # only the whole text tells whether it is JSON
        restored = [it for it in masks.restorations(whole) if start <= it.start - offset < cut]
        return sorted(masks.splices(whole, hits) + restored)


def _may_end_unsaid(channel: Channel) -> bool:
    """Reasoning, a chat's asides and the fields of an app's own chunks end with no event that says so."""
    if channel.kind == "text":
        return bool(channel.key) and isinstance(channel.key[0], str) and not channel.is_copy
    return channel.kind in ("reasoning", "joined") or (channel.kind == "aside" and channel.key[0] == NO_EVENT)


def _detached(event: Any) -> Any:
    """OpenAI's stream helper goes on writing to the snapshot of an event, also once that has been passed on."""
    if isinstance(event, BaseModel) and isinstance(snapshot := vars(event).get("snapshot"), BaseModel | list):
        depth = 1 if isinstance(snapshot, list) else _SNAPSHOT_DEPTH
        return event.model_copy(update={"snapshot": _copied(snapshot, depth)})
    return event


def _copied(value: Any, depth: int) -> Any:
    if not depth or not isinstance(value, BaseModel | list):
        return value
    if isinstance(value, list):
        return [_copied(each, depth - 1) for each in value] if depth > 1 else list(value)
    inner = {name: _copied(each, depth - 1) for name, each in vars(value).items() if isinstance(each, BaseModel | list)}
    return value.model_copy(update=inner)
