"""The results that earlier runs of the same experiment have left. They hold only masked text."""

import hashlib
import itertools
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from spanguard.common.errors import UsageError
from spanguard.offline.dataset import Row
from spanguard.offline.results import RowResult

_FORMAT_VERSION = 5
_KEPT_SECONDS = 14 * 86400
_KEY_SIZE = 16

# A run appends whole batches, which costs next to nothing. The next run sorts them into `results`.
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS batches (result BLOB, keys BLOB);
    CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, result BLOB) WITHOUT ROWID;
    CREATE TEMP TABLE seen (key BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID;
"""
_pack = msgspec.msgpack.Encoder(enc_hook=repr).encode
_decode = msgspec.msgpack.Decoder(RowResult).decode


class State:
    """Results by row, in a private SQLite file. `context` is all that they depend on but the row. Thread-safe."""

    def __init__(self, folder: Path, context: str, *, fresh: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        name = hashlib.sha256(f"{_FORMAT_VERSION} {context}".encode(errors="replace")).hexdigest()[:32]
        self._path = folder / f"eval-{name}.sqlite"
        self._lock = threading.Lock()
        self._file_lock = FileLock(f"{self._path}.lock", mode=0o600)
        try:
            self._file_lock.acquire(blocking=False)
        except Timeout:
            raise UsageError("the same experiment is already running; wait for it, or use --no-state") from None
        if fresh:
            _remove(self._path)
        try:
            self._open()
        except sqlite3.DatabaseError:  # damaged, and all that it held can be worked out again
            _remove(self._path)
            with self._reported():
                self._open()
        for other in folder.glob("eval-*.sqlite"):
            with suppress(OSError):
                if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    _remove(other)
                    Path(f"{other}.lock").unlink()

    def _open(self) -> None:
        os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        self._path.touch()  # its age counts from its last use
        db = self._db = sqlite3.connect(self._path, check_same_thread=False)
        db.executescript(_SCHEMA)
        with db:
            rows = (
                (keys[at : at + _KEY_SIZE], result)
                for result, keys in db.execute("SELECT * FROM batches")
                for at in range(0, len(keys), _KEY_SIZE)
            )
            db.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
            db.execute("DELETE FROM batches")

    def numbered(self, key: bytes) -> bytes:
        """A key of its own for each repetition of a row, as a task may answer each differently."""
        with self._lock, self._reported(), self._db:
            query = "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times"
            [(times,)] = self._db.execute(query, [key]).fetchall()
        return hashlib.sha256(b"%s %d" % (key, times)).digest()[:_KEY_SIZE]

    def recall(self, rows: list[Row], grade: Callable[[list[Row]], list[Row]]) -> list[Row]:
        """The same rows, each with its result. Only those that have none here are graded."""
        with self._lock, self._reported():
            query = f"SELECT key, result FROM results WHERE key IN ({','.join('?' * len(rows))})"
            kept = dict(self._db.execute(query, [row.key for row in rows]))
        decoded = {encoded: _decode(encoded) for encoded in set(kept.values())}
        if new := {row.key: row for row in rows if row.key not in kept}:
            self._save(grade(list(new.values())))
        for row in rows:
            row.is_reused = row.key in kept
            row.result = decoded[kept[row.key]] if row.is_reused else new[row.key].result
        return rows

    def _save(self, rows: list[Row]) -> None:
        """All of them or none, wherever the process is killed. What may go better next time is not kept."""
        keys: dict[bytes, list[bytes]] = {}
        for result, same in itertools.groupby(rows, attrgetter("result")):  # most share theirs with the row before
            if result.is_final:
                keys.setdefault(_pack(result), []).extend(row.key for row in same)
        with self._lock, self._reported(), self._db:
            self._db.executemany("INSERT INTO batches VALUES (?, ?)", ((it, b"".join(keys[it])) for it in keys))

    def close(self, *, forget: bool = False) -> None:
        with self._lock:
            self._db.close()
        if forget:
            _remove(self._path)
        self._file_lock.release()

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UsageError(f"{self._path}: {error}; run with --fresh or --no-state") from None


def key_of(row: Row, *, with_cells: bool) -> bytes:
    """A hash of a row. It covers the values by field, so it changes with the mapping too."""
    given: object = row.problem or (row.cells if with_cells or not row.values else None)
    if call := row.call:
        steps = [replace(step, attributes=None, steps=()) for step in call.steps]
        given = replace(call, attributes=dict(call.attributes or {}), steps=steps)
    try:
        packed = _pack((row.values, given))
    except (ValueError, OverflowError, TypeError):  # a huge number, or half of a surrogate pair
        packed = ascii((row.values, given)).encode()
    except RecursionError:
        packed = os.urandom(_KEY_SIZE)
    return hashlib.sha256(packed).digest()[:_KEY_SIZE]


def _remove(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
