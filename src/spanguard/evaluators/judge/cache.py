"""Remembers recent answers, and lets equal questions in flight share one call."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from spanguard.evaluators.single_flight import SingleFlight

T = TypeVar("T")


class AnswerCache(Generic[T]):
    """Keeps the `size` answers last used, each for `ttl` seconds. Failures are not kept.

    Answers cost money and go stale, so they stay out of the process's cache, where scans of text would push them out.
    """

    def __init__(self, size: int, ttl: float) -> None:
        self._size, self._ttl = size, ttl
        self._answers: OrderedDict[Hashable, tuple[float, T]] = OrderedDict()
        self._in_flight = SingleFlight[T]()
        self._lock = threading.Lock()

    def get(self, key: Hashable, fetch: Callable[[], T]) -> T:
        return self._in_flight.run(key, lambda: self._kept_or_fetched(key, fetch))

    def _kept_or_fetched(self, key: Hashable, fetch: Callable[[], T]) -> T:
        with self._lock:
            if (kept := self._answers.get(key)) and time.monotonic() < kept[0]:
                self._answers.move_to_end(key)
                return kept[1]
        answer = fetch()
        with self._lock:
            self._answers[key] = (time.monotonic() + self._ttl, answer)
            self._answers.move_to_end(key)
            if len(self._answers) > self._size:
                self._answers.popitem(last=False)
        return answer
