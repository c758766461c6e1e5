"""The embedded queue: one SQLite file, written by one process."""

import contextlib
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from spanguard.common.errors import UsageError
from spanguard.otlp.record import Record
from spanguard.queue.base import STREAMS, QueueUnavailableError, Stream, Subscription
from spanguard.queue.database import DatabaseFile
from spanguard.queue.disk import BALLAST_FROM, room_in_reserve, room_on_disk
from spanguard.queue.embedded_reader import Cursor, EmbeddedReader, StreamState, stored_size
from spanguard.queue.formats import QUEUE, checksum, cursor_checksum, encode_tenant
from spanguard.queue.salvage import is_damage

log = logging.getLogger(__name__)

FILE_NAME = "queue.db"
_TIDY_INTERVAL = 0.25
_BUSY_SHRINK_INTERVAL = 30.0
_DELETE_AT_ONCE = 1 << 20  # on a full disk, so that the log fits the room of the ballast
_REPAIR_AGAIN_SECONDS = 10
_WAIT_FOR_LANES_SECONDS = 2
_IN_THE_WAY = 0.3  # the share of a full queue from which a reader is a cause


class EmbeddedQueue:
    """The queue in one file.

    Nothing is deleted before `start`, so that new subscriptions still find what old ones left.
    """

    shared = False

    def __init__(self, folder: Path, capacity: int, kept_elsewhere: Callable[[], int] = lambda: 0) -> None:
        """`kept_elsewhere` gives the bytes that wait in another file, which count against the capacity too."""
        self.capacity = capacity
        self._folder = folder
        self._path = folder / FILE_NAME
        self._kept_elsewhere = kept_elsewhere
        self._lock = threading.Condition()
        self._last_arrival_ns = 0
        self._repair_from = 0.0
        self._closed = threading.Event()
        try:
            self._file = DatabaseFile(self._path, QUEUE)
            try:
                self._load()
            except sqlite3.Error as error:  # a large file is not checked in whole
                if not is_damage(error):
                    raise
                self._file.rebuild()
                self._load()
        except (sqlite3.Error, OSError) as error:
            raise UsageError(f"{self._path}: {error}") from None

    def _rows(self, statement: str, *values: object) -> list[Any]:
        return self._file.connection.execute(statement, values).fetchall()

    def _load(self) -> None:
        self._streams = {stream: self._load_stream(stream) for stream in STREAMS}
        self._saved_cursors = self._cursor_rows()
        self.identity: str = self._rows("SELECT value FROM identity")[0][0]
        self._measure_disk()

    def _load_stream(self, stream: Stream) -> StreamState:
        query = "SELECT consumer, part, kept_from, done_to, checksum FROM cursors WHERE stream = ?"
        cursors = {}
        for consumer, part, kept_from, done_to, expected in self._rows(query, stream):
            is_unchecked = expected is None and type(kept_from) is type(done_to) is int  # of an earlier format
            if is_unchecked or expected == cursor_checksum(stream, consumer, part, kept_from, done_to):
                cursors[Subscription(consumer, stream, part)] = Cursor(kept_from, done_to)
            else:
                log.error("a position in %s is damaged, so some data may be delivered again", self._path)
        last = self._rows(f"SELECT next_position FROM {stream} ORDER BY position DESC LIMIT 1")
        head = max([*(end for (end,) in last), *(cursor.done_to for cursor in cursors.values())], default=0)
        ((first,),) = self._rows(f"SELECT min(position) FROM {stream}")
        return StreamState(head, head if first is None else first, cursors=cursors)

    def _note_gaps(self) -> None:
        """In a sound file, they are what a rebuild has lost and counted. Readers take any other gap for damage."""
        for name, stream in self._streams.items():
            rows = self._file.connection.execute(f"SELECT position, next_position FROM {name} ORDER BY position")
            neighbours = pairwise(chain([(0, 0)], rows, [(stream.head, stream.head)]))
            stream.gaps = [(end, start) for (_, end), (start, _) in neighbours if end < start]

    def subscribe(self, subscription: Subscription) -> EmbeddedReader:
        with self._lock:
            stream = self._streams[subscription.stream]
            stream.cursors.setdefault(subscription.key, stream.new_cursor(subscription))
            stream.readers[subscription.key] = EmbeddedReader(self._path, subscription, stream, self._repair)
            return stream.readers[subscription.key]

    def abandoned(self) -> list[Subscription]:
        """Positions in the file that nobody has subscribed to."""
        return [key for stream in self._streams.values() for key in stream.cursors if key not in stream.readers]

    def unsubscribe(self, subscription: Subscription) -> None:
        with self._lock:
            stream = self._streams[subscription.stream]
            del stream.cursors[subscription.key]
            stream.readers.pop(subscription.key, None)

    def start(self) -> None:
        self._tidy_step(self._save_progress)
        threading.Thread(target=self._keep_tidy, name="queue", daemon=True).start()

    def head(self, stream: Stream) -> int:
        """The position of the stream's next record."""
        return self._streams[stream].head

    def size(self) -> int:
        return sum([stream.head - stream.needed_from() for stream in self._streams.values()])

    def append(self, records: Sequence[tuple[Stream, Record]]) -> None:
        with self._lock:
            if inbound := sum([stored_size(record) for stream, record in records if stream == "inbound"]):
                self._make_room(inbound)
            heads = {name: stream.head for name, stream in self._streams.items()}
            try:
                with self._file.connection:
                    for name, record in records:
                        heads[name] = self._insert(name, record, heads[name])
            except sqlite3.Error as error:
                self._recover_from(error)
                raise QueueUnavailableError(f"the queue cannot be written: {error}") from None
            self._disk_room -= inbound
            for name, stream in self._streams.items():
                if stream.head != heads[name]:
                    stream.head = heads[name]
                    added = [record for to, record in records if to == name]
                    for reader in stream.readers.values():
                        reader.notify(added)

    def overflow(self, consumer: str, records: Sequence[Record]) -> None:
        raise QueueUnavailableError("the embedded queue has no overflow stream")

    def _insert(self, stream: Stream, record: Record, position: int) -> int:
        # Arrival times never repeat or go back, even if the clock does.
        self._last_arrival_ns = max(time.time_ns(), self._last_arrival_ns + 1)
        end = position + stored_size(record)
        tenant = encode_tenant(record.tenant)
        self._file.connection.execute(
            f"INSERT INTO {stream} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (position, end, self._last_arrival_ns, record.signal, record.size, record.items, tenant, record.via,
             record.genai, record.packed, checksum(record)),
        )  # fmt: skip
        return end

    def _readers(self) -> list[EmbeddedReader]:
        return [reader for stream in self._streams.values() for reader in stream.readers.values()]

    def _make_room(self, wanted: int) -> None:
        """Best-effort readers give way at once. Lanes get a moment to shed their work, if only they are in the way."""
        patient_until = time.monotonic() + _WAIT_FOR_LANES_SECONDS
        while not self._has_room(wanted):
            disk_is_full = wanted > self._disk_room
            for reader in self._readers():
                if reader.subscription.best_effort and reader.pressure() > (0.001 if disk_is_full else 0.1):
                    reader.skip_backlog("best_effort")
            in_the_way = [reader for reader in self._readers() if reader.pressure() > _IN_THE_WAY]
            if self._has_room(wanted):
                return
            if not in_the_way or not all(reader.subscription.is_lane for reader in in_the_way):
                raise QueueUnavailableError("the queue's disk is full" if disk_is_full else "the queue is full")
            if time.monotonic() < patient_until:
                self._lock.wait(0.02)
                continue
            for reader in in_the_way:
                log.error("%s fills the queue, so its backlog goes unchecked", reader.subscription.consumer)
                reader.skip_backlog("unchecked")

    def _has_room(self, wanted: int) -> bool:
        # An empty queue takes any request, or one larger than the cap would be retried for ever.
        size = self.size()
        return wanted <= self._disk_room and (size + self._kept_elsewhere() + wanted <= self.capacity or not size)

    def _needs_ballast(self) -> bool:
        return self.size() + self._kept_elsewhere() > BALLAST_FROM

    def _measure_disk(self) -> None:
        self._file.hold_room(self._needs_ballast())
        self._disk_room = room_on_disk(self._folder) + self._file.free_bytes()
        if (lent := room_in_reserve(self._folder, self.size())) > max(0, self._disk_room):
            self._disk_room = lent
        # Where another program has eaten into the reserve, shedding a small backlog would not help.
        on_disk = self.size() + abs(self._disk_room)
        for stream in self._streams.values():
            stream.room = max(1, min(self.capacity - self._kept_elsewhere(), on_disk))

    def _recover_from(self, error: sqlite3.Error | OSError) -> None:
        with contextlib.suppress(sqlite3.Error, OSError, QueueUnavailableError):
            if is_damage(error):
                self._repair()
            else:
                self._file.hold_room(wants_ballast=False)
                self._file.shrink()

    def _repair(self) -> None:
        """Positions stay as they are, so readers go on where they were."""
        with self._lock, contextlib.ExitStack() as closed:
            if time.monotonic() < self._repair_from:  # several readers meet the same damage
                return
            for reader in self._readers():
                closed.enter_context(reader.file_closed())
            try:
                self._file.close()  # its cache may hide the damage
                if not self._file.is_sound():
                    self._file.rebuild()
                    self._saved_cursors = []
                self._note_gaps()
            except (sqlite3.Error, OSError) as error:
                raise QueueUnavailableError(f"{self._path} is damaged, and cannot be rebuilt yet: {error}") from None
            finally:
                self._repair_from = time.monotonic() + _REPAIR_AGAIN_SECONDS

    def _cursor_rows(self) -> list[tuple[object, ...]]:
        return [
            (key.stream, key.consumer, key.part, cursor.kept_from, cursor.done_to)
            for stream in self._streams.values()
            for key, cursor in stream.cursors.items()
        ]

    def _keep_tidy(self) -> None:
        shrunk_at = 0.0
        while not self._closed.wait(_TIDY_INTERVAL):
            while self._tidy_step(self._save_progress):
                pass
            # Under load, freed room is soon written over, and a file that keeps its size is cheaper to sync.
            at_rest = time.time_ns() - self._last_arrival_ns > 10**9
            is_due = time.monotonic() - shrunk_at > (1 if at_rest or self._disk_room < 0 else _BUSY_SHRINK_INTERVAL)
            # A long job goes on at the next turn, so that positions are still saved meanwhile.
            if is_due and not all(self._tidy_step(self._file.shrink) for _ in range(8)):
                shrunk_at = time.monotonic()
            self._tidy_step(self._measure_disk)

    def _tidy_step(self, step: Callable[[], bool | None]) -> bool:
        time.sleep(0)  # lets a waiting writer have the lock
        with self._lock:
            try:
                return not self._closed.is_set() and bool(step())
            except (sqlite3.Error, OSError) as error:
                log.warning("the queue cannot free space: %s", error)
                self._recover_from(error)
                return False

    def _save_progress(self) -> bool:
        """Stores the cursors and deletes what all have passed. Returns whether to call it again at once."""
        # Read before the cursors, which only move on, so that no stored cursor points at deleted records.
        needed_from = {name: stream.needed_from() for name, stream in self._streams.items()}
        cursors = self._cursor_rows()
        step = _DELETE_AT_ONCE if room_on_disk(self._folder) < 0 else 32 * _DELETE_AT_ONCE
        tails = {name: min(needed_from[name], stream.tail + step) for name, stream in self._streams.items()}
        freed = {name: tail for name, tail in tails.items() if tail > self._streams[name].tail}
        if cursors == self._saved_cursors and not freed:
            return False
        with self._file.connection:
            self._rows("DELETE FROM cursors")
            for row in cursors:
                self._rows("INSERT INTO cursors VALUES (?, ?, ?, ?, ?, ?)", *row, cursor_checksum(*row))
            for name, tail in freed.items():
                self._rows(f"DELETE FROM {name} WHERE position < ?", tail)
        self._saved_cursors = cursors
        for name, tail in freed.items():
            self._streams[name].tail = tail
        return tails != needed_from

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            with contextlib.suppress(sqlite3.Error, OSError):  # what is not saved is only delivered twice
                self._save_progress()
                self._file.shrink()
            self._file.close()
            if not self._needs_ballast():
                self._file.ballast.release()
