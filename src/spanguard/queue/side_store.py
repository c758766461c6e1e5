"""The requests that have left the queue without being delivered, so that they hold up no others."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import DecodeError, Struct

from spanguard import metrics
from spanguard.model.telemetry import Signal, Tenant
from spanguard.otlp.record import Record
from spanguard.queue.base import QueueUnavailableError
from spanguard.queue.database import DatabaseFile
from spanguard.queue.disk import BALLAST_FROM
from spanguard.queue.formats import SIDE_STORE, checksum, decode_tenant, encode_tenant, sound_record
from spanguard.queue.salvage import is_damage, set_aside

# `deferred` has not been blamed for anything. `suspect` was refused, but nothing shows yet that the destination takes
# other data. `refused` was refused while other data was taken, and only this may be deleted by the caps.
State = Literal["deferred", "suspect", "refused"]

_OF_FLOW = "destination = ? AND signal = ? AND tenant = ?"


class Flow(NamedTuple):
    """One tenant's data of one signal, on its way to one destination."""

    destination: str
    signal: Signal
    tenant: Tenant

    def stored(self) -> tuple[str, str, bytes]:
        return self.destination, self.signal, encode_tenant(self.tenant)


class Entry(Struct):
    """A request in the store. Times are seconds since the epoch."""

    record: Record
    cause: str
    state: State = "deferred"
    due: float | None = 0.0  # when to try it again; None to wait for `spanguard queue retry`
    tried_at: float = 0.0  # when it last failed alone
    strikes: int = 0  # times that it failed alone while others were taken
    since: float = 0.0
    reason: str = ""  # the kind of answer with which it last failed alone
    key: int = 0


class Total(NamedTuple):
    flow: Flow
    state: State
    items: int
    size: int


class CauseTotal(Struct):
    destination: str
    signal: str
    items: int
    size: int
    oldest: float
    retrying: int  # items marked to be sent again
    cause: str
    state: State


class SideStore:
    """The file `rejected.db`, shared between threads, and between `serve` and the `queue` command.

    Methods raise QueueUnavailableError. It is opened on first use, so a bad file never stops the start.
    """

    def __init__(self, folder: Path, *, repairs: bool = True) -> None:
        self._path = folder / "rejected.db"
        self._repairs = repairs
        self._file: DatabaseFile | None = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[DatabaseFile]:
        """Each use is one transaction."""
        with self._lock:
            try:
                self._file = self._file or DatabaseFile(self._path, SIDE_STORE, repairs=self._repairs)
                with self._file.connection:
                    yield self._file
            except (sqlite3.Error, OSError) as error:
                if self._repairs and self._file and is_damage(error):
                    with contextlib.suppress(sqlite3.Error, OSError):
                        self._file.rebuild()
                raise QueueUnavailableError(f"{self._path} cannot be used: {error}") from None

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._opened() as file:
            return file.connection.execute(statement, values).fetchall()

    def store(self, destination: str, entries: Iterable[Entry], replacing: Iterable[Entry] = ()) -> None:
        with self._opened() as file:
            file.connection.executemany("DELETE FROM rejected WHERE id = ?", [(entry.key,) for entry in replacing])
            file.connection.executemany(
                "INSERT INTO rejected VALUES (NULL, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (_row(destination, entry) for entry in entries),
            )

    def due(self, flow: Flow, max_bytes: int, max_count: int) -> list[Entry]:
        """The flow's entries whose time has come, those that have been due the longest first."""
        query = (
            "SELECT id, rejected_at, cause, state, due, tried_at, strikes, reason, signal, packed, size, items, "
            f"tenant, via, checksum FROM rejected WHERE {_OF_FLOW} AND due <= ? ORDER BY due, rejected_at LIMIT ?"
        )
        entries: list[Entry] = []
        damaged, values = [], (*flow.stored(), time.time(), max_count)
        with self._opened() as file:
            with contextlib.closing(file.connection.execute(query, values)) as rows:
                for key, since, cause, state, due, tried_at, strikes, reason, *columns in rows:
                    if (record := sound_record(*columns)) is None:
                        damaged.append((key, columns[1], columns[3]))
                        continue
                    max_bytes -= record.size
                    if entries and (max_bytes < 0 or record.via != entries[0].record.via):
                        break
                    entries.append(Entry(record, cause, state, due, tried_at, strikes, since, reason, key))
            for key, packed, items in damaged:
                set_aside(self._path, f"rejected-{key}", packed, items, flow.destination, flow.signal)
                file.connection.execute("DELETE FROM rejected WHERE id = ?", (key,))
        return entries

    def due_flows(self, destination: str) -> list[Flow]:
        rows = self._run(
            "SELECT DISTINCT signal, tenant FROM totals t WHERE destination = ? AND EXISTS (SELECT 1 FROM rejected r "
            "WHERE (r.destination, r.signal, r.tenant) = (t.destination, t.signal, t.tenant) AND due <= ?)",
            *(destination, time.time()),
        )
        return [flow for signal, tenant in rows if (flow := _flow(destination, signal, tenant))]

    def totals(self) -> list[Total]:
        rows = self._run("SELECT destination, signal, tenant, state, items, size FROM totals")
        return [Total(flow, *row[3:]) for row in rows if (flow := _flow(*row[:3]))]

    def oldest(self, flow: Flow) -> float:
        """About when the entry that is next in turn left the queue."""
        query = f"SELECT rejected_at FROM rejected WHERE {_OF_FLOW} AND due >= 0 ORDER BY due, rejected_at LIMIT 1"
        return float(next((since for (since,) in self._run(query, *flow.stored())), time.time()))

    def totals_by_cause(self) -> list[CauseTotal]:
        rows = self._run(
            "SELECT destination, signal, sum(items), sum(stored_size), min(rejected_at), sum(retry * items), cause, "
            "state FROM rejected GROUP BY destination, signal, cause, state ORDER BY destination, signal, min(id)"
        )
        return [CauseTotal(*row) for row in rows]

    def mark_for_retry(self, destinations: Iterable[str]) -> None:
        """The mark goes with the next attempt, whatever comes of it."""
        for destination in destinations:
            self._run("UPDATE rejected SET retry = 1, due = 0 WHERE destination = ?", destination)

    def has_marked(self, destination: str) -> bool:
        return bool(self._run("SELECT 1 FROM rejected WHERE retry AND destination = ? LIMIT 1", destination))

    def traits(self, destination: str) -> set[str]:
        """What is remembered of a destination, such as the signals that it has taken, and `masked`."""
        return {trait for (trait,) in self._run("SELECT trait FROM traits WHERE destination = ?", destination)}

    def set_trait(self, destination: str, trait: str, holds: bool = True) -> None:
        add, remove = "INSERT INTO traits VALUES (?, ?)", "DELETE FROM traits WHERE destination = ? AND trait = ?"
        with contextlib.suppress(QueueUnavailableError):  # a full disk must not stop delivery
            if holds != (trait in self.traits(destination)):
                self._run(add if holds else remove, destination, trait)

    def drop(self, destination: str) -> int:
        """Deletes all of a destination's entries. Returns how many items they held."""
        deleted = self._run("DELETE FROM rejected WHERE destination = ? RETURNING items", destination)
        return sum(items for (items,) in deleted)

    def drop_oldest(self, flow: Flow, size: int, reason: str) -> None:
        self._drop_first(f"{_OF_FLOW} ORDER BY due, rejected_at", flow.stored(), size, reason)

    def expire_refused(self, before: float, excess: int) -> bool:
        """Deletes refused entries that are older than `before`, or else the oldest `excess` bytes of them."""
        condition = "state = 'refused' AND rejected_at < ? ORDER BY rejected_at"
        too_old = self._drop_first(condition, (before,), 2**62, "rejected_expired")
        return too_old or self._drop_first(condition, (2**62,), excess, "rejected_expired")

    def _drop_first(self, selection: str, values: Sequence[object], size: int, reason: str) -> bool:
        query, chosen = f"SELECT stored_size, id, destination, signal, items FROM rejected WHERE {selection}", []
        with self._opened() as file:
            with contextlib.closing(file.connection.execute(query, values)) as rows:
                while size > 0 and (row := rows.fetchone()):
                    size -= row[0]
                    chosen.append(row[1:])
            file.connection.executemany("DELETE FROM rejected WHERE id = ?", [row[:1] for row in chosen])
        for _, destination, signal, items in chosen:
            metrics.DROPPED.labels(destination, signal, reason).inc(items)
        return bool(chosen)

    def shrink(self) -> bool:
        """Returns whether to call it again at once."""
        with self._opened() as file:
            is_large = self._path.stat().st_size > BALLAST_FROM
            file.hold_room(wants_ballast=is_large)
            if not is_large:
                file.ballast.release()
            return file.shrink()


def _flow(destination: str, signal: Signal, tenant: bytes) -> Flow | None:
    """None where damage has left no way to tell whose the data is."""
    with contextlib.suppress(TypeError, ValueError, DecodeError):
        return Flow(destination, signal, decode_tenant(tenant))
    return None


def _row(destination: str, entry: Entry) -> tuple[object, ...]:
    record = entry.record
    return (
        *(destination, entry.cause, entry.since or time.time(), len(record.packed), record.signal, record.size),
        *(record.items, encode_tenant(record.tenant), record.via, record.packed),
        *(entry.state, entry.due, entry.tried_at, entry.strikes, checksum(record), entry.reason),
    )
