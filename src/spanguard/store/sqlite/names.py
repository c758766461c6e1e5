"""Small ids for the combinations of names that many rows share."""

import sqlite3
from collections.abc import Sequence

from spanguard.store.batches.batch import CallSource

OTHER = "(other)"
MOST_COMBINATIONS = 5000
# One app with a new prompt version for each call must not cost the others their service names and their prices.
_FOLDED_FIRST = ("version", "prompt", "prompt_version")
_FOLDED_LAST = ("service", "model", "requested_model", "provider", "library", "type")


class NameTable:
    """A table of unique rows. As it fills, new rows lose their span-supplied names, so no sender can bloat it."""

    def __init__(self, db: sqlite3.Connection, table: str, columns: Sequence[str]) -> None:
        self._db, self._table, self._columns = db, table, columns
        rows = db.execute(f"SELECT id, {', '.join(columns)} FROM {table}")
        self._ids: dict[tuple[str, ...], int] = {row[1:]: row[0] for row in rows}

    def find(self, names: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
        """The row's id, and the names under which it is stored."""
        if known := self._ids.get(names):
            return known, names
        if len(self._ids) >= MOST_COMBINATIONS - MOST_COMBINATIONS // 5:
            folded = _FOLDED_FIRST + _FOLDED_LAST if len(self._ids) >= MOST_COMBINATIONS else _FOLDED_FIRST
            pairs = zip(self._columns, names, strict=True)
            names = tuple(OTHER if name and column in folded else name for column, name in pairs)
        if names not in self._ids:
            added = self._db.execute(f"INSERT INTO {self._table} VALUES (NULL{', ?' * len(names)})", names)
            self._ids[names] = added.lastrowid or 0
        return self._ids[names], names


def sources_by_id(db: sqlite3.Connection) -> dict[int, CallSource]:
    return {row[0]: CallSource(*row[1:]) for row in db.execute("SELECT * FROM sources")}
