"""The upgrade of a file from earlier formats."""

import sqlite3

import msgspec

from spanguard.store.batches.batch import CallSource, StoredFinding
from spanguard.store.sqlite.counts import MinuteCounts
from spanguard.store.sqlite.names import NameTable
from spanguard.store.sqlite.reports import ReportWriter, add_label, decode_report, mark_group, stored_finding

# These have only gained columns. The others that changed did so in format 2, and are built anew from the reports.
_WIDENED = ("sources", "calls", "call_counts", "check_counts", "score_counts")
_REBUILT = ("facets", "findings", "marks", "alert_backlog")
# The indexes of a renamed table keep their names, which the new ones need.
_CLEAR_FORMAT_1 = """
    DROP TRIGGER keep_one_latest;
    DROP INDEX findings_by_facet;
    DROP INDEX findings_by_repeat;
    DROP INDEX findings_by_conversation;
    DROP INDEX findings_by_user;
"""


def upgrade_file(db: sqlite3.Connection, schema: str, version: int) -> None:
    """It is one transaction, so a file whose upgrade is interrupted keeps its format."""
    clear, changed = (_CLEAR_FORMAT_1, _WIDENED + _REBUILT) if version == 1 else ("", _WIDENED)
    set_aside = "".join(f"ALTER TABLE {table} RENAME TO old_{table};" for table in changed)
    with db:
        db.executescript(f"BEGIN IMMEDIATE; {clear} {set_aside} {schema}")
        for table in _WIDENED:
            _copy_rows(db, table)
        if version == 1:
            _rebuild(db)
        for table in changed:
            db.execute(f"DROP TABLE old_{table}")


def _copy_rows(db: sqlite3.Connection, table: str) -> None:
    """A column that the old table lacks is filled with 0, or with empty text."""
    values = db.execute(
        """SELECT coalesce(old.name, iif(new.type = 'TEXT', quote(''), '0'))
        FROM pragma_table_info(?1) AS new LEFT JOIN pragma_table_info('old_' || ?1) AS old USING (name)
        ORDER BY new.cid""",
        (table,),
    )
    db.execute(f"INSERT INTO {table} SELECT {', '.join(value for (value,) in values)} FROM old_{table}")


def _rebuild(db: sqlite3.Connection) -> None:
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
        add_label(db, finding_id, repeat, item, service, confirmed=bool(confirmed))
