"""Roll-up and retention, in steps short enough that writes do not wait for long."""

import sqlite3

from spanguard.config.console import StoreSettings
from spanguard.store.batches.batch import SLOT_SHIFT
from spanguard.store.records import MARKS
from spanguard.store.sqlite.counts import COUNT_TABLES
from spanguard.store.sqlite.database import transaction
from spanguard.store.sqlite.reports import IDS_PER_SECOND

HOUR = 3600
CALL_RETENTION = 24 * HOUR
# Counts older than the first number of seconds are kept in steps of the second. Each leaves a period
# and the one before it their own steps.
_RESOLUTIONS = ((2 * HOUR, HOUR), (50 * HOUR, 6 * HOUR))
_ROWS_PER_STEP = 20_000
_PAGES_PER_STEP = 2000
_ANY_MARK = f"mark IN {MARKS}"  # lets a statement use the groups' index
_NOTED = "facet IN (SELECT id FROM facets WHERE status = 'NOTED')"


def roll_up(db: sqlite3.Connection, settings: StoreSettings, now: float) -> None:
    """Coarsens old counts, and drops expired ones with the names that nothing uses any more."""
    expired = now - settings.retention
    for table in COUNT_TABLES:
        db.execute(f"DELETE FROM {table.name} WHERE at < ?", (expired,))
        keys, sums = ", ".join(table.keys), ", ".join(f"sum({name})" for name in table.sums)
        for age, step in _RESOLUTIONS:
            if age < settings.retention:
                fine = f"FROM {table.name} WHERE at < {int(now - age)} AND at % {step}"
                coarse = f"SELECT at - at % {step}, {keys}, {sums} {fine} GROUP BY 1, {keys}"
                db.execute(f"INSERT INTO {table.name} {coarse} {table.on_conflict}")
                db.execute(f"DELETE {fine}")
    db.execute("DELETE FROM sightings WHERE at < ?", (expired,))
    db.execute("DELETE FROM outlines WHERE at < ?", (expired,))
    db.execute("DELETE FROM mutes WHERE until < ?", (now,))
    db.execute("""DELETE FROM sources WHERE id NOT IN (SELECT source FROM call_counts)
        AND NOT EXISTS (SELECT 1 FROM findings WHERE source = sources.id)""")
    db.execute("DELETE FROM facets WHERE NOT EXISTS (SELECT 1 FROM findings WHERE facet = facets.id)")


def expire(db: sqlite3.Connection, settings: StoreSettings, now: float) -> bool:
    """Deletes some findings and calls that are too old. True if there may be more."""
    cutoff = int(now - min(CALL_RETENTION, settings.retention))
    reports = _drop_reports(db, int(now - settings.retention) * IDS_PER_SECOND, _ROWS_PER_STEP // 10)
    # A sender's clock may be wrong either way, so a call goes by when it arrived. The slots only narrow the search.
    calls = _drop_calls(db, f"slot <= {_slot(cutoff)} AND at < {cutoff}", _ROWS_PER_STEP)
    calls += _drop_calls(db, f"slot > {_slot(now + HOUR)} AND at < {cutoff}", _ROWS_PER_STEP)
    return reports * 10 + calls >= _ROWS_PER_STEP


def fit(db: sqlite3.Connection, max_size: int) -> bool:
    """Deletes some rows that do not fit, or shrinks the file by some free pages. True if there may be more."""
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    if (pages - free) * size > max_size:
        with transaction(db):
            if _make_room(db, max_size):
                return True
    db.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
    return bool(free > _PAGES_PER_STEP)


def _make_room(db: sqlite3.Connection, max_size: int) -> int:
    """Call rows are already in the counts, so they go first, then noted findings, unless they take little room."""
    calls = min(_ROWS_PER_STEP, max_size // 2000)
    if db.execute("SELECT 1 FROM calls LIMIT 1 OFFSET ?", (min(max_size // 500, 200_000),)).fetchone():
        return _drop_calls(db, "1", calls)
    if dropped := _drop_noted(db, calls // 10, kept=max_size // 5000):
        return dropped
    dropped = _drop_reports(db, 1 << 62, calls // 10)
    oldest = db.execute("SELECT min(id) FROM reports").fetchone()[0]
    if oldest is None:
        dropped += db.execute("DELETE FROM sightings").rowcount + db.execute("DELETE FROM outlines").rowcount
        return dropped or _drop_calls(db, "1", calls)
    db.execute("DELETE FROM sightings WHERE at < ?", (oldest // IDS_PER_SECOND,))
    db.execute("DELETE FROM outlines WHERE at < ?", (oldest // IDS_PER_SECOND,))
    return dropped


def _drop_noted(db: sqlite3.Connection, most: int, kept: int) -> int:
    """Drops the oldest noted findings, if there are more than `kept`. Whole seconds go, and so whole reports."""
    if not db.execute(f"SELECT 1 FROM findings WHERE {_NOTED} LIMIT 1 OFFSET ?", (kept,)).fetchone():
        return 0
    oldest = f"SELECT max(id) FROM (SELECT id FROM findings WHERE {_NOTED} ORDER BY id LIMIT ?)"
    end = ((db.execute(oldest, (most,)).fetchone()[0] // IDS_PER_SECOND + 1) * IDS_PER_SECOND,)
    report = "SELECT max(id) FROM reports WHERE id <= findings.id"
    db.execute(f"DELETE FROM reports WHERE id IN (SELECT ({report}) FROM findings WHERE {_NOTED} AND id < ?)", end)
    db.execute(f"DELETE FROM groups WHERE {_NOTED} AND {_ANY_MARK} AND last_id < ?", end)
    return db.execute(f"DELETE FROM findings WHERE {_NOTED} AND id < ?", end).rowcount


def _slot(seconds: float) -> int:
    return int(seconds) * 1_000_000_000 >> SLOT_SHIFT


def _drop_calls(db: sqlite3.Connection, condition: str, most: int) -> int:
    oldest = f"SELECT slot, key FROM calls WHERE {condition} ORDER BY slot, key LIMIT 1 OFFSET ?"
    last = db.execute(oldest, (most,)).fetchone()
    if last:
        return db.execute(f"DELETE FROM calls WHERE (slot, key) < (?, ?) AND {condition}", last).rowcount
    return db.execute(f"DELETE FROM calls WHERE {condition}").rowcount


def _drop_reports(db: sqlite3.Connection, before_id: int, most: int) -> int:
    oldest = "SELECT max(last_id) FROM (SELECT last_id FROM reports WHERE id < ? ORDER BY id LIMIT ?)"
    last = db.execute(oldest, (before_id, most)).fetchone()
    db.execute("DELETE FROM findings WHERE id <= ?", last)
    db.execute(f"DELETE FROM groups WHERE facet IN (SELECT id FROM facets) AND {_ANY_MARK} AND last_id <= ?", last)
    return db.execute("DELETE FROM reports WHERE id <= ?", last).rowcount
