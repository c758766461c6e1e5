"""What destinations refused for good, kept until it is sent again or passes a cap."""

import contextlib
import logging
import sqlite3
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from spanguard import metrics
from spanguard.config.queue import QueueSettings
from spanguard.otlp.record import Record
from spanguard.queue.base import QueueUnavailableError
from spanguard.queue.database import decode_tenant, encode_tenant, give_space_back, open_database

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS rejected (
    id INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT, cause TEXT, rejected_at REAL, retry INTEGER,
    stored_size INTEGER, signal TEXT, size INTEGER, items INTEGER, tenant BLOB, via TEXT, packed BLOB);
CREATE INDEX IF NOT EXISTS to_retry ON rejected (destination) WHERE retry;
CREATE INDEX IF NOT EXISTS by_age ON rejected (rejected_at, stored_size);
CREATE TABLE IF NOT EXISTS traits (destination TEXT, trait TEXT, PRIMARY KEY (destination, trait))
"""


class RejectedGroup(Struct):
    destination: str
    signal: str
    items: int
    size: int
    oldest: float
    retrying: int  # items marked to be sent again
    cause: str


class RejectedStore:
    """Shared between threads, and between `serve` and the `queue` command."""

    def __init__(self, folder: Path, settings: QueueSettings) -> None:
        self._settings = settings
        self._database = open_database(folder / "rejected.db", FORMAT_VERSION, _SCHEMA)
        self._lock = threading.Lock()

    def _run(self, statement: str, *values: object) -> list[tuple]:  # type: ignore[type-arg]
        try:
            with self._lock, self._database:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise QueueUnavailableError(f"rejected data cannot be stored: {error}") from None

    def keep(self, destination: str, record: Record, cause: str) -> None:
        self._run(
            "INSERT INTO rejected VALUES (NULL, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?)",
            *(destination, cause, time.time(), len(record.packed), record.signal, record.size, record.items),
            *(encode_tenant(record.tenant), record.via, record.packed),
        )
        metrics.REJECTED.labels(destination, record.signal).inc(record.items)

    def traits(self, destination: str) -> set[str]:
        """What is remembered of a destination: the signals that it has taken, and `masked`."""
        return {trait for (trait,) in self._run("SELECT trait FROM traits WHERE destination = ?", destination)}

    def set_trait(self, destination: str, trait: str, holds: bool = True) -> None:
        add, remove = "INSERT INTO traits VALUES (?, ?)", "DELETE FROM traits WHERE destination = ? AND trait = ?"
        if holds != (trait in self.traits(destination)):
            with contextlib.suppress(QueueUnavailableError):  # a full disk must not stop delivery
                self._run(add if holds else remove, destination, trait)

    def groups(self) -> list[RejectedGroup]:
        rows = self._run(
            "SELECT destination, signal, sum(items), sum(stored_size), min(rejected_at), sum(retry * items), cause "
            "FROM rejected GROUP BY destination, signal, cause ORDER BY destination, signal, min(id)"
        )
        return [RejectedGroup(*row) for row in rows]

    def mark_for_retry(self, destinations: Iterable[str]) -> None:
        for destination in destinations:
            self._run("UPDATE rejected SET retry = 1 WHERE destination = ?", destination)

    def next_to_retry(self, destination: str) -> tuple[int, Record] | None:
        for key, signal, packed, size, items, tenant, via in self._run(
            "SELECT id, signal, packed, size, items, tenant, via FROM rejected "
            "WHERE retry AND destination = ? ORDER BY id LIMIT 1",
            destination,
        ):
            return key, Record(signal, packed, size, items, decode_tenant(tenant), via)
        return None

    def remove(self, key: int) -> None:
        self._run("DELETE FROM rejected WHERE id = ?", key)

    def enforce_caps(self) -> None:
        """Drops the oldest data until the rest is within the age and size caps."""
        settings = self._settings
        ((size, oldest),) = self._run("SELECT total(stored_size), min(rejected_at) FROM rejected")
        metrics.REJECTED_BYTES.set(size)
        too_old = time.time() - settings.rejected_max_age
        if size > settings.rejected_max_size or (oldest and oldest < too_old):
            for destination, signal, items in self._run(
                "DELETE FROM rejected WHERE rejected_at < ? OR id IN (SELECT id FROM "
                "(SELECT id, sum(stored_size) OVER (ORDER BY id DESC) AS newer FROM rejected) WHERE newer > ?) "
                "RETURNING destination, signal, items",
                *(too_old, int(settings.rejected_max_size)),
            ):
                metrics.DROPPED.labels(destination, signal, "rejected_expired").inc(items)
                log.warning("data kept aside for '%s' is past its age or size cap, and is dropped", destination)
        with self._lock:
            give_space_back(self._database)
