"""A position in the embedded queue. Positions are byte offsets, so a difference is a size."""

import threading
import time
from collections.abc import Collection, Hashable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from spanguard.otlp.record import Record
from spanguard.queue.base import LANE_PREFIX, Backlog, Subscription
from spanguard.queue.checkpoints import Checkpoint, Checkpoints
from spanguard.queue.database import connect, decode_tenant

_ROW_OVERHEAD = 48
_HURRY_FROM = 0.02  # of the queue's capacity


def stored_size(record: Record) -> int:
    return len(record.packed) + _ROW_OVERHEAD


@dataclass
class Cursor:
    kept_from: int  # a restart reads on from here
    done_to: int


@dataclass
class StreamState:
    head: int = 0  # where the next record goes
    tail: int = 0  # all before it is deleted
    room: int = 1  # what the whole queue can hold: its cap, or less on a small disk
    cursors: dict[tuple[str, str], Cursor] = field(default_factory=dict)  # by consumer and part
    readers: list["EmbeddedReader"] = field(default_factory=list)

    def needed_from(self) -> int:
        return min([cursor.kept_from for cursor in list(self.cursors.values())], default=self.head)

    def new_cursor(self, subscription: Subscription) -> Cursor:
        """A lane takes over from the lane that is furthest behind. Others start at the oldest record."""
        lanes = [cursor for (consumer, _), cursor in self.cursors.items() if consumer.startswith(LANE_PREFIX)]
        if subscription.is_lane and lanes:
            return Cursor(min(each.kept_from for each in lanes), min(each.done_to for each in lanes))
        return Cursor(self.tail, self.tail)


class EmbeddedReader:
    caught_up = True

    def __init__(self, path: Path, subscription: Subscription, stream: StreamState) -> None:
        self.subscription = subscription
        self.cursor = stream.cursors[subscription.consumer, subscription.part]
        self._news = threading.Event()
        self._stream = stream
        self._database = connect(path)
        self._database_lock = threading.Lock()
        self._cursor_lock = threading.Lock()
        signals = ", ".join(f"'{signal}'" for signal in subscription.signals)
        self._wanted = (
            f"FROM {subscription.stream} WHERE position >= ? AND position < ? AND signal IN ({signals})"
            f"{' AND genai' * subscription.is_lane}"
        )
        self._next = self.cursor.kept_from
        self._behind = True
        self._checkpoints = Checkpoints()

    def notify(self, records: Iterable[Record]) -> None:
        """Wakes the reader if one of these is for it, or if it should step over those that are not."""
        if not self._news.is_set() and (any(map(self._wants, records)) or self.unread() > _HURRY_FROM):
            self._news.set()

    def _wants(self, record: Record) -> bool:
        return record.signal in self.subscription.signals and (record.genai or not self.subscription.is_lane)

    def read(self, max_bytes: int, wait: float) -> list[Record]:
        if not self._behind and self._news.wait(wait) and self.unread() < _HURRY_FROM:
            time.sleep(min(wait, self.subscription.linger))
        self._news.clear()
        start, head = max(self._next, self.cursor.kept_from), self._stream.head
        records = self._select(start, head, max_bytes) if start < head else []
        self._behind = sum([record.size for record in records]) >= max_bytes
        self._next = cast(int, records[-1].position) + stored_size(records[-1]) if self._behind else head
        return records

    def _select(self, start: int, end: int, max_bytes: int) -> list[Record]:
        query = f"SELECT position, arrival_ns, signal, size, items, tenant, via, genai, packed {self._wanted}"
        records, done_to = [], self.cursor.done_to
        with self._database_lock, closing(self._database.execute(f"{query} ORDER BY position", (start, end))) as rows:
            for position, arrival_ns, signal, size, items, tenant, via, genai, packed in rows:
                record = Record(signal, packed, size, items, decode_tenant(tenant), via, bool(genai))
                record.arrival_ns, record.position, record.concluded = arrival_ns, position, position < done_to
                records.append(record)
                max_bytes -= size
                if max_bytes <= 0:
                    break
        return records

    def release(self, held: Collection[Hashable] = (), waiting: Collection[Hashable] = ()) -> None:
        done_to = min(cast(Collection[int], waiting), default=self._next)
        kept_from = min(done_to, min(cast(Collection[int], held), default=done_to))
        now = Checkpoint({"": self._next}, {"": kept_from})  # the whole stream is one partition
        self._advance(min(kept_from, self._checkpoints.kept_before({"": done_to}, now).get("", 0)), done_to)

    def _advance(self, kept_from: int, done_to: int) -> None:
        with self._cursor_lock:
            self.cursor.done_to = max(self.cursor.done_to, done_to)
            self.cursor.kept_from = max(self.cursor.kept_from, kept_from)

    def skip_backlog(self) -> dict[str, int]:
        """Gives up all that is not done. Returns its item counts by signal."""
        head = self._stream.head
        with self._database_lock:
            query = f"SELECT signal, sum(items) {self._wanted} GROUP BY signal"
            skipped = dict(self._database.execute(query, (self.cursor.done_to, head)).fetchall())
        self._advance(head, head)
        return skipped

    def rewind(self) -> None:
        self._next, self._behind = self.cursor.kept_from, True
        self._checkpoints = Checkpoints()

    def backlog(self) -> Backlog:
        start, head = self.cursor.done_to, self._stream.head
        if start >= head:
            return Backlog()
        with self._database_lock:
            query = f"SELECT position, arrival_ns {self._wanted} ORDER BY position LIMIT 1"
            oldest = self._database.execute(query, (start, head)).fetchall()
        return Backlog(head - oldest[0][0], oldest[0][1]) if oldest else Backlog()

    def pressure(self) -> float:
        return (self._stream.head - self.cursor.kept_from) / self._stream.room

    def unread(self) -> float:
        return (self._stream.head - self._next) / self._stream.room

    def close(self) -> None:
        """The queue saves its cursor, and `backlog` may still be asked."""
