"""Caps on a judge's calls and tokens."""

import threading
import time
from collections import deque
from dataclasses import dataclass

from spanguard.evaluators.base import Skip


@dataclass(slots=True)
class Charge:
    at: float
    tokens: int
    counted: bool = True


class Budget:
    """Holds the calls and tokens of any one period under their caps. Thread-safe."""

    def __init__(self, max_calls: int, max_tokens: int, period: float) -> None:
        self._max_calls, self._max_tokens, self._period = max_calls, max_tokens, period
        self._charges: deque[Charge] = deque()
        self._tokens = 0
        self._lock = threading.Lock()

    def charge(self, prompt_tokens: int, reply_tokens: int) -> Charge:
        """Books one call. The longest reply stays booked until `settle`, so calls in flight count too."""
        with self._lock:
            now = time.monotonic()
            while self._charges and self._charges[0].at <= now - self._period:
                expired = self._charges.popleft()
                expired.counted = False
                self._tokens -= expired.tokens
            if len(self._charges) >= self._max_calls or self._tokens + prompt_tokens > self._max_tokens:
                raise Skip("budget")
            charge = Charge(now, prompt_tokens + reply_tokens)
            self._charges.append(charge)
            self._tokens += charge.tokens
            return charge

    def settle(self, charge: Charge, tokens: int) -> None:
        with self._lock:
            if charge.counted:
                self._tokens += tokens - charge.tokens
            charge.tokens = tokens
