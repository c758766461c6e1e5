"""Request coalescing: threads that want the same result at the same time share one computation."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class SingleFlight(Generic[T]):
    """Runs one piece of work for each key at a time. All who ask meanwhile get its result or its error."""

    def __init__(self) -> None:
        self._running: dict[Hashable, Future[T]] = {}
        self._lock = threading.Lock()

    def run(self, key: Hashable, work: Callable[[], T]) -> T:
        with self._lock:
            is_first = key not in self._running
            outcome = self._running.setdefault(key, Future())
        if is_first:
            try:
                outcome.set_result(work())
            except BaseException as error:  # those who wait must hear of anything that ends the work
                outcome.set_exception(error)
            with self._lock:
                del self._running[key]
        return outcome.result()
