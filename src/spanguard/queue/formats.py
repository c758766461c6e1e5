"""The formats of `queue.db` and `rejected.db`, and of a record in their rows."""

from typing import Any, NamedTuple

import msgspec
from isal import isal_zlib

from spanguard.model.telemetry import Tenant
from spanguard.otlp.compression import unpack
from spanguard.otlp.record import Record
from spanguard.otlp.validation import checked_count
from spanguard.queue.base import STREAMS

PAGE_SIZE = 16384
ROW_OVERHEAD = 48  # what a record takes of a stream's positions, besides its bytes
_tenant_decoder = msgspec.json.Decoder(Tenant)


class FileSchema(NamedTuple):
    """The SQL that makes, checks and mends one of the files."""

    formats: tuple[str, ...]  # scripts, each of which makes a format from the one before
    find_damage: str  # a query for rows that contradict each other
    mend: str  # a script for after a rebuild


_QUEUE_1 = "".join(
    f"""CREATE TABLE IF NOT EXISTS {stream} (
        position INTEGER PRIMARY KEY, next_position INTEGER, arrival_ns INTEGER, signal TEXT, size INTEGER,
        items INTEGER, tenant BLOB, via TEXT, genai INTEGER, packed BLOB);"""
    for stream in STREAMS
) + (
    """CREATE TABLE IF NOT EXISTS cursors (
        stream TEXT, consumer TEXT, part TEXT, kept_from INTEGER, done_to INTEGER);
    CREATE TABLE IF NOT EXISTS identity AS SELECT lower(hex(randomblob(8))) AS value"""
)
_QUEUE_2 = ";".join(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER" for table in (*STREAMS, "cursors"))
_MISPLACED = f"(next_position = position + length(packed) + {ROW_OVERHEAD}) IS NOT TRUE"
QUEUE = FileSchema(
    (_QUEUE_1, _QUEUE_2),
    " UNION ALL ".join(f"SELECT 1 FROM {stream} WHERE {_MISPLACED}" for stream in STREAMS),
    ";".join(f"DELETE FROM {stream} WHERE {_MISPLACED}" for stream in STREAMS),
)

_SIDE_STORE_1 = """
CREATE TABLE IF NOT EXISTS rejected (
    id INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT, cause TEXT, rejected_at REAL, retry INTEGER,
    stored_size INTEGER, signal TEXT, size INTEGER, items INTEGER, tenant BLOB, via TEXT, packed BLOB);
CREATE INDEX IF NOT EXISTS to_retry ON rejected (destination) WHERE retry;
CREATE INDEX IF NOT EXISTS by_age ON rejected (rejected_at, stored_size);
CREATE TABLE IF NOT EXISTS traits (destination TEXT, trait TEXT, PRIMARY KEY (destination, trait))
"""
_SUMS = "SELECT destination, signal, tenant, state, sum(items), sum(stored_size) FROM rejected GROUP BY 1, 2, 3, 4"
# Format 1 did not tell refusals of the data from others, so all that it holds is tried again.
_SIDE_STORE_2 = f"""
ALTER TABLE rejected ADD COLUMN state TEXT DEFAULT 'suspect';
ALTER TABLE rejected ADD COLUMN due REAL DEFAULT 0;
ALTER TABLE rejected ADD COLUMN tried_at REAL DEFAULT 0;
ALTER TABLE rejected ADD COLUMN strikes INTEGER DEFAULT 0;
ALTER TABLE rejected ADD COLUMN checksum INTEGER;
DROP INDEX by_age;
CREATE INDEX by_age ON rejected (state, rejected_at);
CREATE INDEX by_due ON rejected (destination, signal, tenant, due, rejected_at);
CREATE TABLE totals (
    destination TEXT, signal TEXT, tenant BLOB, state TEXT, items INTEGER, size INTEGER,
    PRIMARY KEY (destination, signal, tenant, state));
INSERT INTO totals {_SUMS};
CREATE TRIGGER count_in AFTER INSERT ON rejected BEGIN
    INSERT INTO totals VALUES (new.destination, new.signal, new.tenant, new.state, new.items, new.stored_size)
    ON CONFLICT (destination, signal, tenant, state)
    DO UPDATE SET items = items + new.items, size = size + new.stored_size;
END;
CREATE TRIGGER count_out AFTER DELETE ON rejected BEGIN
    UPDATE totals SET items = items - old.items, size = size - old.stored_size
    WHERE (destination, signal, tenant, state) = (old.destination, old.signal, old.tenant, old.state);
    DELETE FROM totals
    WHERE (destination, signal, tenant, state) = (old.destination, old.signal, old.tenant, old.state) AND items <= 0;
END
"""
_SIDE_STORE_3 = "ALTER TABLE rejected ADD COLUMN reason TEXT DEFAULT ''"
SIDE_STORE = FileSchema(
    (_SIDE_STORE_1, _SIDE_STORE_2, _SIDE_STORE_3),
    f"SELECT 1 FROM ({_SUMS} EXCEPT SELECT * FROM totals)",
    # No checksum covers these, and at worst the data is tried again.
    f"UPDATE rejected SET due = 0, tried_at = 0, strikes = 0;DELETE FROM totals; INSERT INTO totals {_SUMS}",
)


def encode_tenant(tenant: Tenant) -> bytes:
    return msgspec.json.encode(tenant) if tenant else b""


def decode_tenant(stored: bytes) -> Tenant:
    return _tenant_decoder.decode(stored) if stored else ()


def checksum(record: Record) -> int:
    described = f"{record.signal} {record.size} {record.items} {record.via} ".encode() + encode_tenant(record.tenant)
    return isal_zlib.crc32(record.packed, isal_zlib.crc32(described))


def cursor_checksum(*columns: object) -> int:
    return isal_zlib.crc32(repr(columns).encode())


def sound_record(
    signal: Any, packed: Any, size: Any, items: Any, tenant: Any, via: Any, expected: Any, *, opaque: bool = False
) -> Record | None:
    """The record in these columns, or None if it is damaged."""
    try:
        record = Record(signal, packed, size, items, decode_tenant(tenant), via)
        if expected is not None:
            return record if checksum(record) == expected else None
        # Format 1 stored no checksum.
        body = unpack(packed)
        return record if len(body) == size and (opaque or checked_count(signal, body, size)) else None
    except Exception:  # a damaged column can be of any type
        return None
