"""The byte prefilter, which keeps ordinary telemetry from being parsed."""

from collections.abc import Iterable
from functools import partial

from stringzilla import contains  # a vectorised search, many times faster than `in` on bytes

from spanguard.genai.dialects.events import LOG_MARKERS
from spanguard.genai.dialects.registry import DIALECTS
from spanguard.model.telemetry import Signal

_COMMONEST = b"gen_ai."
_MARKERS: dict[Signal, list[bytes]] = {
    "traces": list(dict.fromkeys([_COMMONEST, *(marker for dialect in DIALECTS for marker in dialect.markers)])),
    "logs": list(dict.fromkeys([_COMMONEST, *LOG_MARKERS])),
    "metrics": [],
}


def may_hold_genai(signal: Signal, body: bytes) -> bool:
    """False only if no span or log record in this request can be of use to a guard."""
    return any(map(partial(contains, body), _MARKERS[signal]))


def marked_items(signal: Signal, groups: Iterable[Iterable[bytes]]) -> list[list[bytes]]:
    """Of each group of serialized spans or log records, those that hold a marker."""
    lists = [list(items) for items in groups]
    rest = [item for items in lists for item in items if not contains(item, _COMMONEST)]
    # Most markers are in no item at all, which one search of them together shows.
    for marker in filter(partial(contains, b"".join(rest)), _MARKERS[signal][1:]):
        rest = [item for item in rest if not contains(item, marker)]
    unmarked = set(map(id, rest))
    return [[item for item in items if id(item) not in unmarked] for items in lists]
