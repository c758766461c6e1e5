"""The writer of findings, with their groups and the reports on their calls."""

import hashlib
import sqlite3
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from spanguard.store.batches.batch import CallReport, StoredFinding
from spanguard.store.records import FACETS, NewFinding
from spanguard.store.sqlite.counts import MinuteCounts
from spanguard.store.sqlite.names import NameTable

IDS_PER_SECOND = 1_000_000
_MOST_REPORTS_COMPARED = 20
_identity = attrgetter("policy", "guard", "status", "type", "fingerprint", "subject")
decode_report = msgspec.msgpack.Decoder(CallReport).decode


def group_of(item: StoredFinding) -> int:
    """A group is one value that one guard found, in any service. Noted findings and errors have groups apart."""
    kind = "FAILED" if item.status == "HISTORY" else item.status
    names = (item.policy, item.guard, kind, item.subject or item.fingerprint or item.type)
    return int.from_bytes(hashlib.blake2b("\0".join(names).encode(errors="replace"), digest_size=6).digest())


def stored_finding(db: sqlite3.Connection, finding_id: int) -> tuple[CallReport, StoredFinding]:
    query = "SELECT id, body FROM reports WHERE id <= ? ORDER BY id DESC LIMIT 1"
    first_id, body = db.execute(query, (finding_id,)).fetchone()
    report = decode_report(body)
    return report, report.items[finding_id - first_id]


def mark_group(db: sqlite3.Connection, repeat: int, mark: str, at: int) -> None:
    db.execute("INSERT OR REPLACE INTO group_marks VALUES (?, ?, ?)", (repeat, mark, at))
    db.execute("UPDATE groups SET mark = ? WHERE repeat = ?", (mark, repeat))


def add_label(
    db: sqlite3.Connection, finding_id: int, repeat: int | None, item: StoredFinding, service: str, *, confirmed: bool
) -> None:
    row = (finding_id, repeat, confirmed, service, item.policy, item.guard, msgspec.msgpack.encode(item))
    db.execute("INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?)", row)


class ReportWriter:
    """The writer of one call's findings at a time. It works inside the caller's transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.facets = NameTable(db, "facets", FACETS)
        self._next_id = 0  # after the last report that this writer added

    def add(
        self, second: int, source: int, report: CallReport, counts: MinuteCounts, *, is_replay: bool
    ) -> list[NewFinding]:
        """Stores what is news, and returns the findings that are not merely noted."""
        items = self._unreported(report) if is_replay else report.items
        # Noted findings get a report of their own, so that they can be dropped first when room is short.
        if noted := [item for item in items if item.status == "NOTED"]:
            self._add_report(second, source, replace(report, items=noted), counts)
        report.items = [item for item in items if item.status != "NOTED"] if noted else items
        return self._add_report(second, source, report, counts) if report.items else []

    def add_finding(
        self, finding_id: int, source: int, report: CallReport, item: StoredFinding, counts: MinuteCounts
    ) -> NewFinding:
        """Lists one item of a report, in its group. A resolved group that gets a new finding is open again."""
        second, repeat = finding_id // IDS_PER_SECOND, group_of(item)
        names = (report.source.service, item.policy, item.guard, item.status, item.severity, item.type)
        facet, (service, *_) = self.facets.find(names)
        marked = self._db.execute("SELECT mark, at FROM group_marks WHERE repeat = ?", (repeat,)).fetchone()
        mark, marked_at = marked or ("none", 0)
        if mark == "resolved" and second >= marked_at:
            mark_group(self._db, repeat, mark := "none", second)
        self._db.execute(
            "INSERT OR FAIL INTO findings VALUES (?, ?, ?, ?, ?, ?)",
            (finding_id, facet, repeat, source, report.conversation or None, report.user or None),
        )
        self._db.execute(
            """INSERT OR FAIL INTO groups VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET last_id = excluded.last_id WHERE last_id < excluded.last_id""",
            (repeat, facet, mark, finding_id),
        )
        counts.add_exposure(second, service, report.source, item, 1)
        return NewFinding(finding_id, facet, report.source.service, item, mark)

    def _unreported(self, report: CallReport) -> list[StoredFinding]:
        """A sender that reuses ids looks like a replay, but what its new text shows must not be lost."""
        query = "SELECT body FROM reports WHERE trace_id = ? AND span_id = ? ORDER BY id DESC LIMIT ?"
        rows = self._db.execute(query, (report.trace_id, report.span_id, _MOST_REPORTS_COMPARED))
        known = {_identity(item) for (body,) in rows for item in decode_report(body).items}
        return [item for item in report.items if _identity(item) not in known]

    def _add_report(self, second: int, source: int, report: CallReport, counts: MinuteCounts) -> list[NewFinding]:
        first_id = self._free_id(second)
        found: list[NewFinding] = []
        for item in report.items:
            finding_id = first_id + len(found)
            if not item.sighting or self._is_news(item, finding_id, counts):
                found.append(self.add_finding(finding_id, source, report, item, counts))
        if found:
            report.items = [each.item for each in found]
            row = (first_id, found[-1].id, report.trace_id, report.span_id, msgspec.msgpack.encode(report))
            self._db.execute("INSERT OR FAIL INTO reports VALUES (?, ?, ?, ?, ?)", row)
            self._next_id = found[-1].id + 1
        return found

    def _free_id(self, second: int) -> int:
        if self._next_id // IDS_PER_SECOND == second:
            return self._next_id
        start = second * IDS_PER_SECOND
        query = "SELECT last_id + 1 FROM reports WHERE id < ? ORDER BY id DESC LIMIT 1"
        return int(max(start, *self._db.execute(query, (start + IDS_PER_SECOND,)).fetchone() or (0,)))

    def _is_news(self, item: StoredFinding, finding_id: int, counts: MinuteCounts) -> bool:
        """A value in a new turn always is. A resent one is only if its conversation has not shown it yet."""
        second, resent = finding_id // IDS_PER_SECOND, item.resent or item.status == "HISTORY"
        added = "INSERT OR IGNORE INTO sightings VALUES (?, ?, ?)"
        if self._db.execute(added, (item.sighting, second, finding_id if resent else None)).rowcount:
            return True
        (stand_in,) = self._db.execute("SELECT stand_in FROM sightings WHERE id = ?", (item.sighting,)).fetchone()
        if stand_in and not resent:
            self._withdraw(stand_in, counts)
            stand_in = None
        self._db.execute("UPDATE sightings SET at = ?, stand_in = ? WHERE id = ?", (second, stand_in, item.sighting))
        return not resent

    def _withdraw(self, finding_id: int, counts: MinuteCounts) -> None:
        """Removes a resent finding, as the turn that brought its value has arrived after all."""
        query = "SELECT repeat, facet, service FROM findings JOIN facets ON facets.id = facet WHERE findings.id = ?"
        if not (row := self._db.execute(query, (finding_id,)).fetchone()):
            return
        repeat, facet, service = row
        report, item = stored_finding(self._db, finding_id)
        counts.add_exposure(finding_id // IDS_PER_SECOND, service, report.source, item, -1)
        self._db.execute("DELETE FROM findings WHERE id = ?", (finding_id,))
        newest = (
            "SELECT id FROM findings INDEXED BY findings_by_repeat WHERE repeat = ?1 AND facet = ?2 ORDER BY id DESC"
        )
        self._db.execute(f"UPDATE groups SET last_id = ({newest}) WHERE repeat = ?1 AND facet = ?2", (repeat, facet))
        self._db.execute("DELETE FROM groups WHERE repeat = ? AND last_id IS NULL", (repeat,))
