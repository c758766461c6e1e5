"""Masks a conversation message by message, since each call resends all but its last ones."""

import re
from collections.abc import Callable, Hashable, Iterator
from itertools import chain
from typing import NamedTuple

from stringzilla import contains

from spanguard.common.history import HistoryCache
from spanguard.detectors.patterns import Span
from spanguard.masking.copies import Original
from spanguard.masking.splicing import Splice, spliced

# Where one message of a list ends and the next begins. No JSON string can hold this, and `re` needs no backtracking.
_FIRST_KEYS = rb"(?:role|content|parts|type|id|lc|call_id|arguments|tool_calls|tool_call_id|message)"
_BETWEEN_MESSAGES = {quote: re.compile(rb"\},(?= ?\{%s%s%s)" % (quote, _FIRST_KEYS, quote)) for quote in (b'"', b"'")}
_FINISH_REASON = re.compile(rb', ?"finish_reason": ?"[a-z_]{1,16}"\}\Z')
_LONGEST_FINISH_REASON = 40
_CALL_ID = re.compile(rb'id": ?"(?:call|toolu)_([A-Za-z0-9]{1,32})"')
_CALL_ID_REACH = 160
_SHORTEST_CONVERSATION = 512  # bytes


class Masked(NamedTuple):
    """A masked text, with the values whose copies must be masked too."""

    text: bytes | None  # None if it is unchanged
    originals: tuple[Original, ...]

    @property
    def size(self) -> int:
        return len(self.text or b"") + 200 * len(self.originals)


UNCHANGED = Masked(None, ())


def is_conversation(text: bytes) -> bool:
    if len(text) < _SHORTEST_CONVERSATION:
        return text.startswith(b'[{"role"')
    return bool(contains(text, b"role") or contains(text, b'"human"'))


def by_message(text: bytes, mask: Callable[[bytes], Masked], name: Hashable) -> Masked:
    """`name` holds all that `mask` depends on. The next call's history then costs one comparison."""
    between = _BETWEEN_MESSAGES[b"'" if text.startswith(b"[{'") else b'"']
    # Without the list's brackets, a message has the same bytes wherever it stands.
    start = 1 if text.startswith(b"[{") else 0
    end = len(text) - 1 if text.endswith(b"}]") else len(text)
    is_long_list = end < len(text) and len(text) >= _SHORTEST_CONVERSATION

    history = HistoryCache(name, text)
    done, earlier = history.resume(_ends(text, end, between), UNCHANGED) if is_long_list else (0, UNCHANGED)
    if done == end:
        return earlier
    found = dict.fromkeys(earlier.originals)
    edits: list[Splice] = [] if earlier.text is None else [(0, done, earlier.text[:-1])]
    for first, last in _messages(text, done + 1 if done else start, end, between):
        masked = _masked_message(text[first:last], mask)
        if masked.text is not None:
            edits.append((first, last, masked.text))
            found.update(dict.fromkeys(masked.originals))
    result = Masked(spliced(text, edits), tuple(found)) if edits else UNCHANGED
    if is_long_list:
        history.keep(end, result, len(text) + result.size)
    return result


def _ends(text: bytes, end: int, between: re.Pattern[bytes]) -> Iterator[int]:
    """Where the messages end, from the last to the first."""
    yield end
    while (end := text.rfind(b"},", 0, end)) >= 0:
        if between.match(text, end):
            yield end + 1


def _messages(text: bytes, start: int, end: int, between: re.Pattern[bytes]) -> Iterator[Span]:
    for last in chain((boundary.start() + 1 for boundary in between.finditer(text, start)), [end]):
        yield start + 1 if text.startswith(b" ", start) else start, last
        start = last + 1


def _masked_message(message: bytes, mask: Callable[[bytes], Masked]) -> Masked:
    """An answer comes back as history without its finish reason, so it is read that way the first time too."""
    if not (reason := _FINISH_REASON.search(message, max(0, len(message) - _LONGEST_FINISH_REASON))):
        return _without_call_id(message, mask)
    masked = _without_call_id(message[: reason.start()] + b"}", mask)
    return masked if masked.text is None else Masked(masked.text.removesuffix(b"}") + reason[0], masked.originals)


def _without_call_id(message: bytes, mask: Callable[[bytes], Masked]) -> Masked:
    """Many runs get the same result from a tool, each under an id that the provider made up."""
    if not (call_id := _CALL_ID.search(message, 0, _CALL_ID_REACH)):
        return mask(message)
    start, end = call_id.span(1)
    if (masked := mask(message[:start] + message[end:])).text is None:
        return masked
    if not masked.text.startswith(message[:start]):
        return mask(message)
    return Masked(message[:end] + masked.text[start:], masked.originals)
