"""The queue positions of the records that the window still has a use for."""

from collections import Counter
from collections.abc import Hashable


class Positions:
    """A set of queue positions. Each stays until all its holders are released."""

    def __init__(self) -> None:
        self.counts: Counter[Hashable] = Counter()
        self.holders: dict[Hashable, list[Hashable]] = {}

    def hold(self, holder: Hashable, position: Hashable) -> None:
        self.holders.setdefault(holder, []).append(position)
        self.counts[position] += 1

    def release(self, holder: Hashable) -> list[Hashable]:
        """Returns the positions that it held, oldest first."""
        positions = self.holders.pop(holder, [])
        for position in positions:
            self.counts[position] -= 1
            if not self.counts[position]:
                del self.counts[position]
        return positions
