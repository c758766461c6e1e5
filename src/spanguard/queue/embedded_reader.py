"""A position in the embedded queue. Positions are byte offsets, so a difference is a size."""

import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from spanguard import metrics
from spanguard.model.telemetry import SIGNALS
from spanguard.otlp.record import Record
from spanguard.queue.base import Backlog, QueueUnavailableError, Subscription
from spanguard.queue.checkpoints import Checkpoint, Checkpoints
from spanguard.queue.database import connect
from spanguard.queue.formats import ROW_OVERHEAD, sound_record
from spanguard.queue.salvage import DamageError, is_damage, set_aside

_COUNTED_BYTES = 2 << 20  # of a backlog; the rest is taken to be alike
_HURRY_FROM = 0.02  # of the queue's capacity


def stored_size(record: Record) -> int:
    return len(record.packed) + ROW_OVERHEAD


@dataclass
class Cursor:
    kept_from: int  # a restart reads on from here
    done_to: int


@dataclass
class StreamState:
    head: int = 0  # where the next record goes
    tail: int = 0  # all before it is deleted
    room: int = 1  # what the whole queue can hold: its cap, or less on a small disk
    gaps: list[tuple[int, int]] = field(default_factory=list)  # the positions that a rebuild could not save
    cursors: dict[Subscription, Cursor] = field(default_factory=dict)
    readers: dict[Subscription, "EmbeddedReader"] = field(default_factory=dict)

    def needed_from(self) -> int:
        return min([cursor.kept_from for cursor in list(self.cursors.values())], default=self.head)

    def new_cursor(self, subscription: Subscription) -> Cursor:
        """A lane takes over from the lane that is furthest behind. Others start at the oldest record."""
        lanes = [cursor for each, cursor in self.cursors.items() if each.is_lane]
        if subscription.is_lane and lanes:
            return Cursor(min(each.kept_from for each in lanes), min(each.done_to for each in lanes))
        return Cursor(self.tail, self.tail)


class EmbeddedReader:
    caught_up = True

    def __init__(self, path: Path, subscription: Subscription, stream: StreamState, repair: Callable[[], None]) -> None:
        self.subscription = subscription
        self.cursor = stream.cursors[subscription.key]
        self._news = threading.Event()
        self._stream = stream
        self._path = path
        self._repair = repair
        self._database = connect(path)
        self._database_lock = threading.Lock()
        self._cursor_lock = threading.Lock()
        # By what is not wanted, so that a record whose signal is damaged is still seen and counted.
        others = ", ".join(f"'{signal}'" for signal in SIGNALS if signal not in subscription.signals)
        self._all = f"FROM {subscription.stream} WHERE position >= ? AND position < ?"
        self._wanted = f"{self._all} AND signal NOT IN ({others})"
        if subscription.is_lane:
            self._wanted += " AND genai"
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
        if not max_bytes:
            return []
        if not self._behind and self._news.wait(wait) and self.unread() < _HURRY_FROM:
            time.sleep(min(wait, self.subscription.linger))
        self._news.clear()
        try:
            return self._read_on(max_bytes)
        except sqlite3.Error as error:
            if not is_damage(error):
                raise QueueUnavailableError(f"{self._path} cannot be read: {error}") from None
            self._repair()
            return self._read_on(max_bytes)

    def _read_on(self, max_bytes: int) -> list[Record]:
        start, end = max(self._next, self.cursor.kept_from), self._stream.head
        if start >= end:
            self._next, self._behind = end, False
            return []
        records, damaged = [], []
        query = f"SELECT position, arrival_ns, genai, signal, packed, size, items, tenant, via, checksum {self._wanted}"
        name, owner = self.subscription.stream, self.subscription.owner
        with self._database_lock, closing(self._database.execute(f"{query} ORDER BY position", (start, end))) as rows:
            for position, arrival_ns, genai, *columns in rows:
                if (record := sound_record(*columns, opaque=name == "findings")) is None:
                    damaged.append((position, *columns))
                    continue
                record.genai, record.arrival_ns = bool(genai), arrival_ns
                record.position, record.concluded = position, position < self.cursor.done_to
                records.append(record)
                max_bytes -= record.size
                if max_bytes <= 0:
                    end = position + stored_size(record)
                    break
        self._check_for_gaps(start, end)
        for position, signal, packed, _, items, *_ in damaged:
            counted_as = signal if signal in SIGNALS else self.subscription.signals[0]
            set_aside(self._path, f"{name}-{position}", packed, items, owner, counted_as)
        self._next, self._behind = end, max_bytes <= 0
        return records

    def _check_for_gaps(self, start: int, end: int) -> None:
        """Rows follow each other without a gap. So their sizes show whether damage has hidden some from SQLite."""
        query = f"SELECT total(length(packed) + {ROW_OVERHEAD}) {self._all}"
        with self._database_lock:
            ((found,),) = self._database.execute(query, (start, end)).fetchall()
        lost = sum([max(0, min(end, gap_end) - max(start, gap_start)) for gap_start, gap_end in self._stream.gaps])
        was_skipped = self.cursor.kept_from > start  # meanwhile, so its rows may be deleted
        if found + lost != end - start and not was_skipped:
            raise DamageError("rows are missing")

    @contextmanager
    def file_closed(self) -> Iterator[None]:
        """Lets the file be replaced."""
        with self._database_lock:
            self._database.close()
            try:
                yield
            finally:
                self._database = connect(self._path)

    def _query(self, query: str, start: int, end: int) -> list[Any]:
        """Nothing where the file is damaged, which the next read or tidying repairs."""
        with self._database_lock, suppress(sqlite3.Error):
            return self._database.execute(query, (start, end)).fetchall()
        return []

    def release(self, held: Collection[Hashable] = (), waiting: Collection[Hashable] = ()) -> None:
        done_to = min(cast(Collection[int], waiting), default=self._next)
        kept_from = min(done_to, min(cast(Collection[int], held), default=done_to))
        now = Checkpoint({"": self._next}, {"": kept_from})  # the whole stream is one partition
        self._advance(min(kept_from, self._checkpoints.kept_before({"": done_to}, now).get("", 0)), done_to)

    def _advance(self, kept_from: int, done_to: int) -> None:
        with self._cursor_lock:
            self.cursor.done_to = max(self.cursor.done_to, done_to)
            self.cursor.kept_from = max(self.cursor.kept_from, kept_from)

    def skip_backlog(self, reason: str) -> None:
        """Gives up all that is not done, and counts it as dropped."""
        head, query = self._stream.head, f"SELECT signal, sum(items) {self._wanted} GROUP BY signal"
        for signal, items in self._query(query, self.cursor.done_to, head):
            metrics.DROPPED.labels(self.subscription.owner, signal, reason).inc(items)
        self._advance(head, head)

    def rewind(self) -> None:
        self._next, self._behind = self.cursor.kept_from, True
        self._checkpoints = Checkpoints()

    def backlog(self) -> Backlog:
        start, head = self.cursor.done_to, self._stream.head
        first = self._query(f"SELECT position, arrival_ns {self._wanted} ORDER BY position LIMIT 1", start, head)
        if not first:
            return Backlog()
        ((start, oldest_ns),) = first
        backlog, end = Backlog(head - start, oldest_ns), min(head, start + _COUNTED_BYTES)
        for items, reached in self._query(f"SELECT sum(items), max(next_position) {self._wanted}", start, end):
            backlog.items = round(items * backlog.size / (max(end, reached) - start)) if items else 0
        return backlog

    def pressure(self) -> float:
        return (self._stream.head - self.cursor.kept_from) / self._stream.room

    def unread(self) -> float:
        return (self._stream.head - max(self._next, self.cursor.kept_from)) / self._stream.room

    def close(self) -> None:
        """The queue saves its cursor, and `backlog` may still be asked."""
