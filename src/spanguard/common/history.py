"""The cache of work done on a conversation's history, which each call resends with a little more at its end."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

from spanguard.common.cache import CACHE

Result = TypeVar("Result")

_MOST_TRIES = 256
_MARK_BYTES = 256


def _last_bytes(text: bytes, end: int) -> bytes:
    return text[max(0, end - _MARK_BYTES) : end]


class HistoryCache:
    """Finds the result for the longest prefix of `items` that an earlier call had, so that only the rest is new work.

    `name` holds the tenant, the work and all else that a result depends on. `mark(items, end)` tells most prefixes of
    one length apart. It only has to be quick, as a prefix that is found is compared whole.
    """

    def __init__(self, name: Hashable, items: Sequence[Any], mark: Callable[[Any, int], Hashable] = _last_bytes):
        self._name, self._items, self._mark = name, items, mark
        self._resumed: Hashable = None

    def resume(self, ends: Iterable[int], empty: Result) -> tuple[int, Result]:
        """The first of `ends`, latest first, up to which a result is known, and that result. Or else 0 and `empty`."""
        items = self._items
        for end in islice(ends, _MOST_TRIES):
            key = self._name, end, self._mark(items, end)
            if (entry := CACHE.get(key)) is not None:
                prefix, result = entry
                # Resent messages and passages are the same objects, which makes lists of them quick to compare.
                if items.startswith(prefix) if isinstance(items, bytes) else items[:end] == prefix:
                    self._resumed = key
                    return end, result
        return 0, empty

    def keep(self, end: int, result: object, size: int) -> None:
        """Keeps the result for `items[:end]` in place of the one that was resumed. `size` is the bytes of both."""
        items = self._items
        prefix = memoryview(items)[:end] if isinstance(items, bytes) else items[:end]
        CACHE.discard(self._resumed)
        CACHE.put((self._name, end, self._mark(items, end)), (prefix, result), size)
