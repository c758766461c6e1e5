"""Connections to the store's SQLite file."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from spanguard.common.errors import StoreError
from spanguard.store.sqlite.upgrade import upgrade_file

log = logging.getLogger(__name__)

FILE_NAME = "findings.db"
SCHEMA_VERSION = 3

# Why the writer of a data folder last failed. Pages say so, or they would look merely quiet.
write_problems: dict[Path, str] = {}


def needs_upgrade(data_dir: Path) -> bool:
    path = data_dir / FILE_NAME
    with suppress(sqlite3.Error, StoreError), closing(_connect(path)) as db:
        return 0 < _version(db, path) < SCHEMA_VERSION
    return False


def open_for_writing(data_dir: Path) -> sqlite3.Connection:
    """The writer's connection, to a file that is created or upgraded."""
    path = data_dir / FILE_NAME
    with writing(data_dir), ExitStack() as on_failure:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        db = on_failure.enter_context(closing(_connect(path)))
        schema = Path(__file__).with_name("schema.sql").read_text() + f"PRAGMA user_version = {SCHEMA_VERSION};"
        if not (version := _version(db, path)):
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.executescript(f"BEGIN; {schema} COMMIT;")
        elif version < SCHEMA_VERSION:
            log.info("Upgrading %s to format %d; the console's pages and alerts wait for it", path, SCHEMA_VERSION)
            upgrade_file(db, schema, version)
            log.info("Upgraded %s", path)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA journal_size_limit = 8388608")
        on_failure.pop_all()
    return db


@contextmanager
def writing(data_dir: Path) -> Iterator[None]:
    """Turns a failure into a StoreError, and keeps it in `write_problems` until something succeeds."""
    try:
        yield
    except (sqlite3.Error, OSError, StoreError) as error:
        write_problems[data_dir] = problem = _explained(data_dir, error)
        raise StoreError(problem) from None
    write_problems.pop(data_dir, None)


@contextmanager
def opened(data_dir: Path) -> Iterator[sqlite3.Connection]:
    """A short-lived connection to an existing store."""
    path = data_dir / FILE_NAME
    try:
        with closing(_connect(path)) as db:
            if 0 < _version(db, path) < SCHEMA_VERSION:
                raise StoreError(write_problems.get(data_dir) or f"{path} is being upgraded; reload in a minute")
            yield db
    except sqlite3.Error as error:
        raise StoreError(write_problems.get(data_dir) or _explained(data_dir, error)) from None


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


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise StoreError(
            f"{path} was written by a newer spanguard (format {version}; this one reads {SCHEMA_VERSION}); "
            "upgrade, or use another data folder"
        )
    return version


def _explained(data_dir: Path, error: Exception) -> str:
    if isinstance(error, StoreError):
        return str(error)
    is_damaged = type(error) is sqlite3.DatabaseError  # a full disk or a lock raises a subclass
    advice = "; move the file away and restart, for an empty console" if is_damaged else ""
    return f"{data_dir / FILE_NAME}: {getattr(error, 'strerror', error)}{advice}"
