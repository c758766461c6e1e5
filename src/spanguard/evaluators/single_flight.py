"""Request coalescing: threads that want the same result at the same time share one computation."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class SingleFlight(Generic[T]):
    """Runs one piece of work for each key at a time. All who ask meanwhile get its result or its error.

    The `keep` results last used are given out again, each for `ttl` seconds. Errors are not kept.
    """

    def __init__(self, keep: int = 0, ttl: float = 0.0) -> None:
        self._keep, self._ttl = keep, ttl
        self._running: dict[Hashable, Future[T]] = {}
        self._kept: OrderedDict[Hashable, tuple[float, T]] = OrderedDict()
        self._lock = threading.Lock()

    def run(self, key: Hashable, work: Callable[[], T]) -> T:
        with self._lock:
            if (kept := self._kept.pop(key, None)) and time.monotonic() < kept[0]:
                self._kept[key] = kept
                return kept[1]
            is_first = key not in self._running
            outcome = self._running.setdefault(key, Future())
        if is_first:
            try:
                outcome.set_result(work())
            except BaseException as error:  # those who wait must hear of anything that ends the work
                outcome.set_exception(error)
            with self._lock:
                del self._running[key]
                if outcome.exception() is None:
                    self._kept[key] = time.monotonic() + self._ttl, outcome.result()
                if len(self._kept) > self._keep:
                    self._kept.popitem(last=False)
        return outcome.result()
