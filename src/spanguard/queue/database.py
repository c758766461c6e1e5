"""Opens the SQLite files that hold telemetry."""

import sqlite3
from pathlib import Path

import msgspec

from spanguard.model.errors import UsageError
from spanguard.model.telemetry import Tenant

_tenant_decoder = msgspec.json.Decoder(Tenant)


def encode_tenant(tenant: Tenant) -> bytes:
    return msgspec.json.encode(tenant) if tenant else b""


def decode_tenant(stored: bytes) -> Tenant:
    return _tenant_decoder.decode(stored) if stored else ()


def connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=30, check_same_thread=False)
    database.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -512")
    return database


def open_database(path: Path, version: int, schema: str) -> sqlite3.Connection:
    """A connection to a file of this format version, which is created if there is none."""
    try:
        database = connect(path)
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found == 0:
            database.executescript(
                "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
                f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT"
            )
        database.executescript("PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 8388608")
    except sqlite3.Error as error:
        raise UsageError(f"{path}: {error}") from None
    if found > version:
        raise UsageError(f"{path} has format {found}, from a newer spanguard; this one reads format {version}")
    return database


def give_space_back(database: sqlite3.Connection) -> None:
    """Shrinks the file and empties its log, which also removes the last copies of deleted records."""
    database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
