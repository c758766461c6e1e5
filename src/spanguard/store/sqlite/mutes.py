"""The SQL for mutes."""

import sqlite3
from dataclasses import dataclass

from spanguard.common.json_type import Json
from spanguard.store.sqlite.database import transaction


@dataclass(frozen=True)
class Mutes:
    """The mutes, which silence alerts about a service, a policy or a guard until they expire."""

    _db: sqlite3.Connection

    def add(self, service: str, policy: str, guard: str, until: int) -> int:
        """The mute's id. An empty name stands for all. A mute of the same scope gets the new end."""
        row = (service, policy, guard, until)
        with transaction(self._db):
            same = "UPDATE mutes SET until = ?4 WHERE service = ?1 AND policy = ?2 AND guard = ?3"
            if not self._db.execute(same, row).rowcount:
                self._db.execute("INSERT INTO mutes VALUES (NULL, ?, ?, ?, ?)", row)
            newest = "SELECT max(id) FROM mutes WHERE (service, policy, guard) = (?, ?, ?)"
            return int(self._db.execute(newest, row[:3]).fetchone()[0])

    def remove(self, mute_id: int) -> bool:
        return self._db.execute("DELETE FROM mutes WHERE id = ?", (mute_id,)).rowcount > 0

    def active(self, now: float) -> list[Json]:
        rows = self._db.execute("SELECT * FROM mutes WHERE until > ? ORDER BY until", (now,))
        return [dict(zip(("id", "service", "policy", "guard", "until"), row, strict=True)) for row in rows]
