"""Opens the store's SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from spanguard.model.errors import UsageError

FILE_NAME = "findings.db"
SCHEMA_VERSION = 1


def open_for_writing(data_dir: Path) -> sqlite3.Connection:
    """The writer's connection, to a file that is created if need be."""
    path = data_dir / FILE_NAME
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    try:
        db = _connect(path)
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > SCHEMA_VERSION:
            db.close()
            raise UsageError(
                f"{path} was written by a newer spanguard (format {version}; this one reads {SCHEMA_VERSION}); "
                "upgrade, or use another data folder"
            )
        if not version:
            schema = Path(__file__).with_name("schema.sql").read_text()
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.executescript(f"BEGIN; {schema} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA journal_size_limit = 8388608")
    except sqlite3.Error as error:
        raise UsageError(f"{path}: {error}; move the file away to start with an empty console") from None
    return db


@contextmanager
def opened(data_dir: Path) -> Iterator[sqlite3.Connection]:
    """A short-lived connection to an existing store, whose rows have names."""
    with closing(_connect(data_dir / FILE_NAME)) as db:
        db.row_factory = sqlite3.Row
        yield db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _connect(path: Path) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode=rw"
    db = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False)
    db.executescript("PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST;")
    return db
