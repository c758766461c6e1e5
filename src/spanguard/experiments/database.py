"""The file that holds datasets' drafts and experiments' runs."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from spanguard.common.errors import StoreError, UsageError

FORMAT_VERSION = 1
VERSIONS_FOLDER = "datasets"
ROW_OVERHEAD = 200  # bytes for the id and times of a row

_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS datasets (
        id TEXT PRIMARY KEY, slug TEXT UNIQUE COLLATE NOCASE, name TEXT, description TEXT, columns TEXT,
        versions INTEGER DEFAULT 0, size INTEGER DEFAULT 0, created_at TEXT, updated_at TEXT
    );
    CREATE TABLE IF NOT EXISTS rows (
        place INTEGER PRIMARY KEY, id TEXT UNIQUE, dataset TEXT REFERENCES datasets ON DELETE CASCADE, cells TEXT,
        size INTEGER AS (length(cells) + {ROW_OVERHEAD}), created_at TEXT, updated_at TEXT
    );
    CREATE INDEX IF NOT EXISTS rows_of_dataset ON rows (dataset);
    CREATE TRIGGER IF NOT EXISTS row_added AFTER INSERT ON rows
        BEGIN UPDATE datasets SET size = size + new.size WHERE id = new.dataset; END;
    CREATE TRIGGER IF NOT EXISTS row_changed AFTER UPDATE ON rows
        BEGIN UPDATE datasets SET size = size + new.size - old.size WHERE id = new.dataset; END;
    CREATE TRIGGER IF NOT EXISTS row_deleted AFTER DELETE ON rows
        BEGIN UPDATE datasets SET size = size - old.size WHERE id = old.dataset; END;

    CREATE TABLE IF NOT EXISTS experiments (id TEXT PRIMARY KEY, slug TEXT UNIQUE, created_at TEXT);
    CREATE TABLE IF NOT EXISTS runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, experiment TEXT, dataset TEXT, version TEXT,
        dataset_hash TEXT, evaluators TEXT, metadata TEXT, created_at TEXT
    );
    -- One for each row of the dataset. It has no id until the task's output arrives.
    CREATE TABLE IF NOT EXISTS tasks (
        run TEXT REFERENCES runs (id) ON DELETE CASCADE, number INTEGER, input_hash TEXT, id TEXT UNIQUE,
        status TEXT DEFAULT 'ERROR', input TEXT DEFAULT '{{}}', output TEXT DEFAULT '{{}}', results TEXT DEFAULT '{{}}',
        PRIMARY KEY (run, number)
    );
    CREATE INDEX IF NOT EXISTS tasks_by_input ON tasks (run, input_hash, id, number);
    CREATE INDEX IF NOT EXISTS tasks_by_status ON tasks (run, status);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class ConflictError(UsageError):
    """The name is taken."""


class TooLargeError(UsageError):
    """A dataset or a run would pass its limit."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Database:
    """One private SQLite file, made on first use. Thread-safe."""

    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / VERSIONS_FOLDER
        self.path = data_dir / "datasets.sqlite"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of its changes are on disk when it ends, or none."""
        with self._lock:
            try:
                self._connection = self._connection or self._connect()
                with self._connection:
                    self._connection.execute("BEGIN")
                    yield self._connection
            except UnicodeEncodeError:
                raise UsageError("a name holds half of a character") from None
            except (sqlite3.Error, OSError) as error:
                raise StoreError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.touch(mode=0o600)
        db = sqlite3.connect(self.path, check_same_thread=False, isolation_level=None)
        db.row_factory = sqlite3.Row
        [(version,)] = db.execute("PRAGMA user_version")
        if version > FORMAT_VERSION:
            db.close()
            raise StoreError(f"{self.path} has format {version}, and this spanguard reads format {FORMAT_VERSION}")
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
        if not version:
            db.executescript(_SCHEMA)
        return db
