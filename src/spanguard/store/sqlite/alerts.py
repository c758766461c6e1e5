"""The SQL for alerts."""

import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from spanguard.common.json_type import Json
from spanguard.store.records import AlertState, NewFinding, WaitingFindings
from spanguard.store.sqlite.database import transaction
from spanguard.store.sqlite.findings import Findings
from spanguard.store.sqlite.reports import IDS_PER_SECOND


@dataclass(frozen=True)
class Alerts:
    """What each alert has yet to tell, how its webhook fares, and the mutes that silence it."""

    _db: sqlite3.Connection

    def add_to_backlog(self, alert: str, finding: NewFinding, now: float) -> None:
        self._db.execute(
            """INSERT INTO alert_backlog VALUES (?1, ?2, 1, ?3, ?3, ?4)
            ON CONFLICT DO UPDATE SET findings = findings + 1, example = ?3, first_id = min(first_id, ?3)""",
            (alert, finding.facet, finding.id, now),
        )

    def backlog(self, alert: str) -> list[WaitingFindings]:
        query = "SELECT facet, findings, example, first_id, since FROM alert_backlog WHERE alert = ? ORDER BY 2 DESC"
        findings, waiting = Findings(self._db), []
        for facet, queued, example_id, first_id, since in self._db.execute(query, (alert,)).fetchall():
            count, example = queued, findings.get(example_id)
            if not example and (count := queued - 1):  # it was withdrawn, which must not silence the others
                (newest,) = self._db.execute("SELECT max(id) FROM findings WHERE facet = ?", (facet,)).fetchone()
                example = findings.get(newest)
            waiting.append(WaitingFindings(facet, queued, count, since, first_id // IDS_PER_SECOND, example))
        return waiting

    def drop_from_backlog(self, alert: str, done: Iterable[WaitingFindings]) -> None:
        self._db.executemany(
            "UPDATE alert_backlog SET findings = findings - ? WHERE facet = ? AND alert = ?",
            [(each.queued, each.facet, alert) for each in done],
        )
        self._db.execute("DELETE FROM alert_backlog WHERE findings <= 0")

    def keep_backlogs(self, alerts: Collection[str]) -> None:
        """Forgets what waits for any other alert."""
        names = ", ".join("?" * len(alerts))
        self._db.execute(f"DELETE FROM alert_backlog WHERE alert NOT IN ({names})", list(alerts))

    def record_attempt(self, alert: str, told: Iterable[WaitingFindings], problem: str, now: float) -> None:
        """Notes how a message fared. Without a problem, what it told of leaves the backlog."""
        with transaction(self._db):
            self._db.execute(
                """INSERT INTO alert_states VALUES (?, ?, ?) ON CONFLICT (alert)
                DO UPDATE SET sent_at = coalesce(excluded.sent_at, sent_at), problem = excluded.problem""",
                (alert, None if problem else now, problem),
            )
            if not problem:
                self.drop_from_backlog(alert, told)

    def state(self, alert: str) -> AlertState:
        row = self._db.execute("SELECT sent_at, problem FROM alert_states WHERE alert = ?", (alert,)).fetchone()
        return AlertState(*row) if row else AlertState()

    def mute(self, service: str, policy: str, guard: str, until: int) -> int:
        """The mute's id. An empty name stands for all. A mute of the same scope gets the new end."""
        query = """INSERT OR REPLACE INTO mutes
            SELECT max(id), ?1, ?2, ?3, ?4 FROM mutes WHERE (service, policy, guard) = (?1, ?2, ?3)"""
        return self._db.execute(query, (service, policy, guard, until)).lastrowid or 0

    def unmute(self, mute_id: int) -> bool:
        return self._db.execute("DELETE FROM mutes WHERE id = ?", (mute_id,)).rowcount > 0

    def mutes(self, now: float) -> list[Json]:
        rows = self._db.execute("SELECT * FROM mutes WHERE until > ? ORDER BY until", (now,))
        return [dict(zip(("id", "service", "policy", "guard", "until"), row, strict=True)) for row in rows]

    def recent_failures(self, since: float) -> list[Json]:
        """For each service, policy and guard, its `checks` and how many of them `failed`."""
        rows = self._db.execute(
            """SELECT service, policy, guard, sum(failed), sum(passed + failed)
            FROM check_counts WHERE at > ? AND guard != '' GROUP BY 1, 2, 3 ORDER BY 4 DESC""",
            (since,),
        )
        return [dict(zip(("service", "policy", "guard", "failed", "checks"), row, strict=True)) for row in rows]
