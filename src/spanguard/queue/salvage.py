"""Rebuilds a damaged SQLite file from the rows that can still be read."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from spanguard import metrics
from spanguard.queue.pages import Pages
from spanguard.queue.wal import read_log

log = logging.getLogger(__name__)

_FOLDER = "damaged"
_LOGS = "-wal", "-shm"


class DamageError(sqlite3.DatabaseError):
    """Damage that SQLite does not notice."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def is_damage(error: Exception) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    # The last is for bytes that are taken for the size of a row.
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_TOOBIG)


def _damaged_path(data_dir: Path, name: str) -> Path:
    """Where to set a damaged file or record aside."""
    (data_dir / _FOLDER).mkdir(exist_ok=True)
    return data_dir / _FOLDER / name


def set_aside(file: Path, name: str, packed: Any, items: Any, owner: str, signal: str) -> None:
    """Keeps and counts a damaged record, whose columns can be of any type."""
    with suppress(OSError, TypeError):
        _damaged_path(file.parent, name).write_bytes(packed)
    log.error("a record in %s is damaged; it is set aside as damaged/%s, and the rest goes on", file, name)
    metrics.DROPPED.labels(owner, signal, "damaged").inc(items if isinstance(items, int) and items > 0 else 1)


def remove_old_damage(data_dir: Path, max_age: float) -> None:
    """What was set aside holds unmasked telemetry, so it is not kept for ever."""
    for path in (data_dir / _FOLDER).glob("*"):
        if path.stat().st_ctime < time.time() - max_age:
            path.unlink()


def salvage(path: Path, create: Callable[[Path], sqlite3.Connection], mend: str) -> None:
    """Replaces the file, which must be closed. `create` makes an empty one, and the script `mend` finishes it."""
    fresh = path.with_suffix(".rebuilt")
    _remove(fresh)
    try:
        logged, _ = read_log(path)
        with path.open("rb") as file, closing(create(fresh)) as target:
            rows = _copy(Pages(file, logged), target)
            target.executescript(mend)
        kept = _damaged_path(path.parent, f"{int(time.time())}-{path.name}")
        kept.unlink(missing_ok=True)
        try:
            kept.hardlink_to(path)  # not moved, or a kill here would leave no file at all
        except OSError:
            shutil.copyfile(path, kept)
        _remove(path, _LOGS)
        fresh.replace(path)
    finally:
        _remove(fresh)
    metrics.DAMAGED_FILES.labels(path.name).inc()
    log.error("%s was damaged; %d rows could be read and are kept, and the file is set aside as %s", path, rows, kept)


def _remove(path: Path, suffixes: tuple[str, ...] = ("", *_LOGS)) -> None:
    for suffix in suffixes:
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def _copy(source: Pages, target: sqlite3.Connection) -> int:
    """Tables have the same root pages in every format, and later formats only add columns at the end."""
    copied = 0
    for table, root in target.execute("SELECT name, rootpage FROM sqlite_schema WHERE type = 'table'").fetchall():
        if table in ("sqlite_sequence", "totals"):  # they follow from the others
            continue
        described = target.execute(f"PRAGMA table_info({table})").fetchall()
        # A column that stands for the rowid is stored as NULL.
        columns = [None if is_key and kind == "INTEGER" else name for _, name, kind, _, _, is_key in described]
        for rowid, values in source.rows(root):
            row = {"rowid": rowid} | {name: value for name, value in zip(columns, values, strict=False) if name}
            with suppress(sqlite3.IntegrityError):
                places = ", ".join("?" * len(row))
                target.execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES ({places})", [*row.values()])
                copied += 1
            if copied % 64 == 0:  # a small log, so that little more room is needed than the rows take
                target.commit()
    target.commit()
    return copied
