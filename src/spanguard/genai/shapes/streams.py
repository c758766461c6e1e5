"""Reads a stream's chunks in order, for the texts that only several chunks together make sense of."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from spanguard.genai.shapes.channels import Channel, Copy, Piece
from spanguard.genai.shapes.chunks import CLOSING, pieces_of
from spanguard.genai.shapes.helper_events import OF_ANY_CHOICE, delta_of, helper_pieces, is_helper_event

_MOST_CHOICES = 128  # of OpenAI's `n`
_LONGEST_TOKEN = 8  # a longer text that comes twice in a row is a constant
_WHOLE_FIELDS = frozenset({"citation", "url"})


def texts_in(chunk: Any) -> set[str]:
    """The texts that stand in a chunk."""
    return {text for _, text in (helper_pieces(chunk, 0) if is_helper_event(chunk) else pieces_of(chunk))}


def _may_go_on(path: tuple[Any, ...]) -> bool:
    """The SDKs join a delta's fields to those of the delta before, but for the items of a list that have no index."""
    return "delta" in path and all(isinstance(name, str) and name not in _WHOLE_FIELDS for name in path)


class _Spelled(list[str]):
    """The pieces of a channel."""

    length = 0

    def add(self, piece: str) -> None:
        self.append(piece)
        self.length += len(piece)

    def ends_with(self, text: str) -> bool:
        """In time that depends on `text` alone."""
        if len(text) > self.length:
            return False
        first, size = len(self), 0
        while first and size + len(self[first - 1]) <= len(text):
            first -= 1
            size += len(self[first])
        if size:
            self[first:] = ["".join(self[first:])]
        return (not size or text.endswith(self[-1])) and (
            not first or self[first - 1].endswith(text[: len(text) - size])
        )


class StreamReader:
    """Use one for each stream."""

    def __init__(self) -> None:
        self._numbers = count()
        self._spelled: dict[Channel, _Spelled] = defaultdict(_Spelled)
        self._latest = Channel("text")
        self._closed: dict[str, Copy] = {}
        self._snapshots: dict[Channel, deque[Piece]] = {}  # the last ones of each place that copied nothing

    def read(self, chunk: Any) -> tuple[list[Piece], list[Copy]]:
        """What one chunk, as a JSON value, adds to each channel, and what it only repeats."""
        number, is_helper = next(self._numbers), is_helper_event(chunk)
        found = helper_pieces(chunk, number) if is_helper else pieces_of(chunk, number)
        pieces: list[Piece] = []
        copies: list[Copy] = []
        for channel, text in found:
            if not channel.is_copy:
                self._add(pieces, channel, text)
            elif not text:
                continue
            elif not self._is_original(channel) and (copy := self._copy(channel, text)):
                copies.append(copy)
            elif channel.kind == "aside":
                self._add(pieces, Channel("aside", channel.key), text)
            else:
                delta = delta_of(chunk) if is_helper and channel.kind != "name" else ""
                channel, growth = self._growth(channel, text, delta, number)
                self._add(pieces, channel, growth)
                copies.append(Copy(channel, self._spelled[channel].length - len(text), text))
        # A delta's field that stands beside a known text describes that text. Otherwise it may be a text itself.
        if pieces and pieces[0][0].kind in ("field", "aside"):
            for channel, text in pieces[:]:
                if channel.kind == "field" and _may_go_on(channel.key[1:]):
                    joined = Channel("joined", channel.key[1:])
                    if len(text) <= _LONGEST_TOKEN or not self._spelled[joined].ends_with(text):
                        self._add(pieces, joined, text)
        return pieces, copies

    def _add(self, pieces: list[Piece], channel: Channel, text: str) -> None:
        pieces.append((channel, text))
        if channel.kind != "field":
            self._spelled[channel].add(text)
            self._latest = channel

    def _is_original(self, place: Channel) -> bool:
        """Once a place has had a text that copied nothing, a likeness to another channel is by chance."""
        return place in self._snapshots or (place.kind == "aside" and Channel("aside", place.key) in self._spelled)

    def _copy(self, place: Channel, text: str) -> Copy | None:
        event = place.key[0] if place.kind == "aside" else ""
        for channel in self._sources():
            is_source = place.kind == "aside" or not channel.is_copy
            if is_source and (spelled := self._spelled[channel]).ends_with(text):
                # After a block of text, the answer goes on in the next one.
                may_end = event.endswith(".done") or (event == "content_block_stop" and channel.kind == "reasoning")
                ends_item = event == "response.output_item.done" and tuple(map(str, channel.key)) == place.key[1:2]
                start = spelled.length - len(text)
                copy = Copy(channel, start, text, ends_item or (may_end and not start))
                if event.endswith(CLOSING):
                    self._closed[text] = copy._replace(ends_channel=False)
                self._latest = channel
                return copy
        return self._closed.get(text) if event.endswith(CLOSING) else None

    def _sources(self) -> Iterator[Channel]:
        yield self._latest  # which it nearly always is
        yield from islice(reversed(self._spelled), _MOST_CHOICES)

    def _growth(self, place: Channel, so_far: str, delta: str, number: int) -> Piece:
        """The channel that a snapshot goes on with, and its new part. Blocks share a channel, and choices do not."""
        earlier = self._snapshots.setdefault(place, deque(maxlen=_MOST_CHOICES))
        before = so_far.removesuffix(delta) if delta else None
        if before and (last := next((each for each in earlier if each[1].endswith(before)), None)):
            channel, growth = last[0], delta
        elif before != "" and (begun := [each for each in earlier if so_far.startswith(each[1])]):
            last = max(begun, key=lambda each: len(each[1]))
            channel, growth = last[0], so_far[len(last[1]) :]
        elif place.key[0] in OF_ANY_CHOICE and earlier:
            last, channel, growth = None, place._replace(key=(*place.key, number)), so_far
        else:
            last, channel, growth = earlier[0] if earlier else None, place, so_far
        if last:
            earlier.remove(last)
        earlier.append((channel, so_far))
        return channel, growth
