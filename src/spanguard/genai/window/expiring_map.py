"""A map whose items expire, with their total size."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from msgspec import Struct

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


class Entry(Struct, Generic[Key, Item], gc=False):
    key: Key
    item: Item
    state: str
    since_ns: int
    expires_ns: int
    size: int


class ExpiringMap(Generic[Key, Item]):
    """Each item is in one of the states that `seconds` names, and expires after that state's time."""

    def __init__(self, **seconds: float) -> None:
        self.entries: dict[Key, Entry[Key, Item]] = {}
        self.size = 0
        self._lifetimes_ns = {state: int(lifetime * 1e9) for state, lifetime in seconds.items()}
        # Each state's entries, oldest first.
        self.queues: dict[str, OrderedDict[Key, Entry[Key, Item]]] = {state: OrderedDict() for state in seconds}

    def get(self, key: Key) -> Item | None:
        return entry.item if (entry := self.entries.get(key)) else None

    def put(self, key: Key, item: Item, state: str, since_ns: int, size: int = 0) -> None:
        """Makes it the newest of its state, also if it is here already."""
        if key in self.entries:
            self.remove(key)
        entry = Entry(key, item, state, since_ns, since_ns + self._lifetimes_ns[state], size)
        self.entries[key] = self.queues[state][key] = entry
        self.size += size

    def grow(self, key: Key, size: int) -> None:
        self.entries[key].size += size
        self.size += size

    def remove(self, key: Key) -> None:
        if entry := self.entries.pop(key, None):
            del self.queues[entry.state][key]
            self.size -= entry.size

    def oldest(self, *states: str) -> Entry[Key, Item] | None:
        """Of the first of these states that has any item."""
        for state in states:
            for entry in self.queues[state].values():
                return entry
        return None

    def drop_oldest(self, state: str, max_size: int) -> None:
        """Removes items of this state until the map is no larger than `max_size`."""
        queue = self.queues[state]
        while self.size > max_size and queue:
            key, entry = queue.popitem(last=False)
            del self.entries[key]
            self.size -= entry.size

    def take_expired(self, now_ns: int) -> Iterator[Entry[Key, Item]]:
        for state in self.queues:
            while (entry := self.oldest(state)) and entry.expires_ns <= now_ns:
                self.remove(entry.key)
                yield entry
