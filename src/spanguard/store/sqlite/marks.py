"""The SQL for marks."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from spanguard.common.json_type import Json
from spanguard.store.batches.batch import StoredFinding
from spanguard.store.records import Filter, LabelledFinding, Mark
from spanguard.store.sqlite.database import transaction
from spanguard.store.sqlite.reports import add_label, mark_group, stored_finding


@dataclass(frozen=True)
class Marks:
    """What people said of groups of findings."""

    _db: sqlite3.Connection

    def set(self, finding_ids: Iterable[int], mark: Mark, now: float) -> int:
        """Marks the findings' groups, and returns how many. Errors can only be resolved or reopened."""
        db, marked = self._db, set()
        with transaction(db):
            for finding_id in finding_ids:
                row = db.execute("SELECT repeat FROM findings WHERE id = ?", (finding_id,)).fetchone()
                if row is None or (repeat := row[0]) in marked:
                    continue
                if mark in ("confirmed", "false_alarm"):
                    report, item = stored_finding(db, finding_id)
                    if item.status == "ERROR":
                        continue
                    db.execute("DELETE FROM labels WHERE repeat = ?", (repeat,))
                    add_label(db, finding_id, repeat, item, report.source.service, confirmed=mark == "confirmed")
                mark_group(db, repeat, mark, int(now))
                if mark == "none":
                    db.execute("DELETE FROM group_marks WHERE repeat = ?", (repeat,))
                    db.execute("DELETE FROM labels WHERE repeat = ?", (repeat,))
                marked.add(repeat)
        return len(marked)

    def precisions(self) -> dict[tuple[str, str], Json]:
        """By policy and guard, the share of marked groups that were confirmed."""
        rows = self._db.execute("SELECT policy, guard, sum(confirmed), sum(NOT confirmed) FROM labels GROUP BY 1, 2")
        return {
            (policy, guard): {"confirmed": right, "false_alarms": wrong, "precision": right / (right + wrong)}
            for policy, guard, right, wrong in rows
        }

    def labels(self, wanted: Filter) -> list[LabelledFinding]:
        """One for each marked group, whatever its age, by service, policy, guard, severity, type and mark."""
        rows = self._db.execute(
            """SELECT item, confirmed, service FROM labels AS label
            WHERE (:policy IS NULL OR policy = :policy) AND (:guard IS NULL OR guard = :guard)
            AND (:mark IS NULL OR :mark = coalesce(
                (SELECT mark FROM group_marks WHERE repeat = label.repeat), iif(confirmed, 'confirmed', 'false_alarm')))
            AND (:service IS NULL OR service = :service OR EXISTS (
                SELECT 1 FROM groups CROSS JOIN facets ON facets.id = facet
                WHERE repeat = label.repeat AND facets.service = :service))
            ORDER BY finding""",
            vars(wanted),
        )
        found = []
        for packed, confirmed, service in rows:
            item = msgspec.msgpack.decode(packed, type=StoredFinding)
            if wanted.severity in (None, item.severity) and wanted.type in (None, item.type):
                found.append(LabelledFinding(item, bool(confirmed), service))
        return found
