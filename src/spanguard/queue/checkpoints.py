"""What a lane held at its earlier releases.

A replay judges all calls after a waiting one again. So it needs the logs that were held before that
call was read, including those that later calls have since used up.
"""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

Offsets = Mapping[Any, int]  # by partition

_MAX_CHECKPOINTS = 256


class Checkpoint(NamedTuple):
    read_to: Offsets
    kept_from: Offsets


class Checkpoints:
    def __init__(self) -> None:
        self._history: deque[Checkpoint] = deque()

    def kept_before(self, waiting: Offsets, now: Checkpoint) -> Offsets:
        """Notes `now`, and returns what was kept when none of the waiting records had been read. Empty if unknown."""

        def is_before(checkpoint: Checkpoint) -> bool:
            return all(checkpoint.read_to[key] <= offset for key, offset in waiting.items())

        history = self._history
        if len(history) == _MAX_CHECKPOINTS or (history and history[-1].read_to == now.read_to):
            history.pop()  # an older one can stand in for it, as it only keeps more
        history.append(now)
        while len(history) > 1 and is_before(history[1]):
            history.popleft()
        return history[0].kept_from if is_before(history[0]) else {}
