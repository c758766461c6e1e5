"""The upgrade of a file, and of queued batches, from earlier formats."""

import re
import sqlite3

import msgspec

from spanguard.store.batches.batch import CALL_WIDTH, CallSource, RowBatch, StoredFinding
from spanguard.store.records import LabelledFinding
from spanguard.store.sqlite.counts import MinuteCounts
from spanguard.store.sqlite.marks import add_label
from spanguard.store.sqlite.names import NameTable
from spanguard.store.sqlite.reports import ReportWriter, decode_report, mark_group, stored_finding

_OLD_CALL_WIDTH = 5
_CHANGED = ("sources", "calls", "call_counts", "check_counts", "facets", "findings", "marks", "alert_backlog")
_OLD_INDEXES = ("latest", "by_facet", "by_repeat", "by_conversation", "by_user")
_COPY_COUNTS = """
    INSERT INTO sources SELECT *, '', '' FROM old_sources;
    INSERT INTO calls SELECT slot, key, input_tokens, output_tokens, cached_tokens, 0, 0, 0, 0,
        at, source, coverage, status, size, lanes FROM old_calls;
    INSERT INTO call_counts SELECT *, 0, 0, 0, 0 FROM old_call_counts;
    INSERT INTO check_counts SELECT *, 0, 0, 0 FROM old_check_counts;
"""


def upgrade_batch(batch: RowBatch, now: int) -> None:
    for alike in batch.entries:
        old, alike.calls = alike.calls, []
        for start in range(0, len(old), _OLD_CALL_WIDTH):
            alike.calls += [*old[start : start + _OLD_CALL_WIDTH], *[0] * (CALL_WIDTH - _OLD_CALL_WIDTH)]
    for outline in batch.outlines:
        outline.second = now


def upgrade_file(db: sqlite3.Connection, schema: str, version: int) -> None:
    """It is one transaction, so a file whose upgrade is interrupted keeps its format."""
    begin = "BEGIN IMMEDIATE; ALTER TABLE score_counts RENAME TO old_score_counts;"
    with db:
        if version == 1:
            _from_format_1(db, begin, schema)
        else:  # format 2 differs only in that its scores have no floor
            db.executescript(begin + "".join(re.findall(r"(?:CREATE TABLE score_counts|PRAGMA) [^;]+;", schema)))
        db.execute("INSERT INTO score_counts SELECT at, policy, guard, score, 0, passed, failed FROM old_score_counts")
        db.execute("DROP TABLE old_score_counts")


def _from_format_1(db: sqlite3.Connection, begin: str, schema: str) -> None:
    set_aside = ["DROP TRIGGER keep_one_latest;", *(f"DROP INDEX findings_{name};" for name in _OLD_INDEXES)]
    set_aside += [f"ALTER TABLE {table} RENAME TO old_{table};" for table in _CHANGED]
    db.executescript(f"{begin} {' '.join(set_aside)} {schema} {_COPY_COUNTS}")
    reports = ReportWriter(db)
    _copy_findings(db, reports)
    _copy_marks(db)
    waiting = """SELECT alert, findings, example, since, service, policy, guard, status, severity, type
        FROM old_alert_backlog JOIN old_facets ON old_facets.id = facet"""
    for alert, count, example, since, *names in db.execute(waiting).fetchall():
        facet, _ = reports.facets.find(tuple(names))
        db.execute(
            """INSERT INTO alert_backlog VALUES (?, ?, ?, ?, 0, ?)
            ON CONFLICT DO UPDATE SET findings = findings + excluded.findings""",
            (alert, facet, count, example, since),
        )
    for table in _CHANGED:
        db.execute(f"DROP TABLE old_{table}")


def _copy_findings(db: sqlite3.Connection, reports: ReportWriter) -> None:
    """They keep their ids, and get the groups and exposure counts that they would get today."""
    sources, counts = NameTable(db, "sources", CallSource.__struct_fields__), MinuteCounts()
    rows = db.execute(
        """SELECT reports.id, old_findings.id, body FROM reports CROSS JOIN old_findings
        WHERE old_findings.id BETWEEN reports.id AND last_id"""
    )
    for first_id, finding_id, body in rows:
        report = decode_report(body)
        source, _ = sources.find(msgspec.structs.astuple(report.source))
        reports.add_finding(finding_id, source, report, report.items[finding_id - first_id], counts)
    counts.save(db)


def _copy_marks(db: sqlite3.Connection) -> None:
    """Each stays a label, and the latest in a group becomes the group's mark."""
    rows = db.execute(
        "SELECT old_marks.*, repeat FROM old_marks LEFT JOIN findings ON id = finding ORDER BY at, finding"
    )
    for finding_id, confirmed, at, policy, guard, target, text, repeat in rows.fetchall():
        if repeat is None:  # its finding has expired
            item, service = StoredFinding(policy, guard, guard, "FAILED", target=target, evidence=text), ""
        else:
            report, item = stored_finding(db, finding_id)
            service = report.source.service
            mark_group(db, repeat, "confirmed" if confirmed else "false_alarm", at)
        add_label(db, finding_id, repeat, LabelledFinding(item, bool(confirmed), service))
