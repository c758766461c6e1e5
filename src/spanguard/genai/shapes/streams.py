"""Reads a stream's chunks in order, for the texts that only several chunks together make sense of."""

from collections import deque
from itertools import count
from typing import Any

from spanguard.genai.shapes.channels import Channel, Piece
from spanguard.genai.shapes.chunks import pieces_of
from spanguard.genai.shapes.helper_events import helper_pieces, is_helper_event

_MOST_CHOICES = 128  # of OpenAI's `n`


def texts_in(chunk: Any, number: int = 0) -> list[Piece]:
    """The texts of a chunk as they stand in it, so a running one is whole."""
    return helper_pieces(chunk, number) if is_helper_event(chunk) else pieces_of(chunk, number)


class StreamReader:
    """Use one for each stream."""

    def __init__(self) -> None:
        self._numbers = count()
        self._running: dict[Channel, deque[Piece]] = {}
        self._constants: dict[Channel, str | None] = {}
        self._call: tuple[Any, ...] = ()

    def read(self, chunk: Any) -> list[Piece]:
        """What one chunk, as a JSON value, adds to each channel."""
        pieces, number = [], next(self._numbers)
        for channel, text in texts_in(chunk, number):
            if channel.is_running:
                channel, text = self._growth(channel, text, number)
            elif channel.kind == "name":
                self._call = channel.key
            elif channel.kind == "aside" and channel.key[0] == "input_json":  # which does not say whose it is
                channel = Channel("aside", (*channel.key, self._call))
            pieces.append((channel, text))
            if channel.kind == "field" and "delta" in channel.key:
                pieces += self._joined(Channel("joined", channel.key[1:]), text)
        return pieces

    def _growth(self, place: Channel, so_far: str, number: int) -> Piece:
        """One place holds several texts in turn: one for each block, or for each choice."""
        texts = self._running.setdefault(place, deque(maxlen=_MOST_CHOICES))
        channel, before = place._replace(key=(*place.key, len(texts) and number)), ""
        if continued := [each for each in texts if so_far.startswith(each[1])]:
            channel, before = longest = max(continued, key=lambda each: len(each[1]))
            texts.remove(longest)
        texts.append((channel, so_far))
        return channel, so_far[len(before) :]

    def _joined(self, channel: Channel, text: str) -> list[Piece]:
        """An id, or a field that has been the same in each chunk, is no piece of a text."""
        if str(channel.key[-1]).endswith(("_id", "Id")) or self._constants.get(channel) == text:
            return []
        self._constants[channel] = None if channel in self._constants else text
        return [(channel, text)]
