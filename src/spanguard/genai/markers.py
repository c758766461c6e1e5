"""The byte prefilter, which keeps ordinary telemetry from being parsed."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, compress, repeat
from operator import not_, or_

from stringzilla import contains  # a vectorised search, many times faster than `in` on bytes

from spanguard.genai.dialects.events import LOG_MARKERS
from spanguard.genai.dialects.registry import DIALECTS
from spanguard.genai.fragments.fragment import REPORTERS
from spanguard.model.telemetry import Signal

_COMMONEST = b"gen_ai."
_MARKERS: dict[Signal, list[bytes]] = {
    "traces": list(dict.fromkeys([_COMMONEST, *(marker for dialect in DIALECTS for marker in dialect.markers)])),
    "logs": list(dict.fromkeys([_COMMONEST, *LOG_MARKERS, *(reporter.name.encode() for reporter in REPORTERS)])),
    "metrics": [],
}


def names_user(data: bytes) -> bool:
    """Whether a request or a span may have a user's or a conversation's id."""
    # The ends of `user.id`, `enduser.id` and `session.id`, which an app may set only on the root of a trace.
    return bool(contains(data, b"user.id\x12") or contains(data, b"ssion.id\x12"))


def may_hold_genai(signal: Signal, body: bytes) -> bool:
    """False only if no span or log record in this request can be of use to a guard."""
    return any(map(partial(contains, body), _MARKERS[signal]))


def may_concern_window(signal: Signal, body: bytes) -> bool:
    """The window also wants the spans that name the user of a trace with LLM calls."""
    return may_hold_genai(signal, body) or (signal == "traces" and names_user(body))


def item_marks(signal: Signal, lists: Sequence[Sequence[bytes]]) -> list[list[bool]]:
    """For each item in these lists of serialized spans or log records, whether it holds a marker."""
    marks = [list(map(contains, items, repeat(_COMMONEST))) for items in lists]
    rest = b"".join(compress(chain.from_iterable(lists), map(not_, chain.from_iterable(marks))))
    # Most markers are in no other item at all, which one search of them together shows.
    for marker in filter(partial(contains, rest), _MARKERS[signal][1:]) if rest else ():
        for items, marked in zip(lists, marks, strict=True):
            marked[:] = map(or_, marked, map(contains, items, repeat(marker)))
    return marks
