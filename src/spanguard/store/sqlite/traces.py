"""The SQL for single traces."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from spanguard.store.batches.batch import COVERAGES, STATUSES, TOKEN_COLUMNS, CallReport, Outline, OutlineSpan
from spanguard.store.records import StoredCall, TokenSum
from spanguard.store.sqlite.names import sources_by_id
from spanguard.store.sqlite.reports import decode_report
from spanguard.store.waterfall import INNER_KINDS, ancestors

CALL_COLUMNS = f"key, at, coverage, status, source, size, {', '.join(TOKEN_COLUMNS)}"
_MOST_OUTLINES = 2000  # of one trace
_MOST_REPORTS = 200
_decode_outline = msgspec.msgpack.Decoder(Outline).decode


@dataclass(frozen=True)
class Traces:
    """The recent calls of each trace, and the spans of those with findings."""

    _db: sqlite3.Connection

    def calls(self, trace_id: bytes) -> list[StoredCall]:
        query = f"SELECT {CALL_COLUMNS} FROM calls WHERE key BETWEEN ? AND ?"
        return stored_calls(self._db, self._db.execute(query, (trace_id, trace_id + b"\xff" * 16)))

    def spans(self, trace_id: bytes) -> list[OutlineSpan]:
        """Those of the latest outlines, which hold the outer spans."""
        newest = "SELECT id FROM outlines WHERE trace_id = ? ORDER BY id DESC LIMIT ?"
        rows = self._db.execute(f"SELECT body FROM outlines WHERE id IN ({newest})", (trace_id, _MOST_OUTLINES))
        return [span for (body,) in rows for span in _decode_outline(body).steps]

    def reports(self, trace_id: bytes, span_id: str) -> list[CallReport]:
        """Those of the latest calls with findings, and of the one named."""
        newest = "SELECT id FROM reports WHERE trace_id = ? ORDER BY span_id = ? DESC, id DESC LIMIT ?"
        rows = self._db.execute(f"SELECT body FROM reports WHERE id IN ({newest})", (trace_id, span_id, _MOST_REPORTS))
        return [decode_report(body) for (body,) in rows]

    def add(self, outlines: Sequence[Outline], lacking_ids: set[bytes]) -> None:
        """Stores the outlines. Their ids go to the findings of their traces, and of the traces `lacking_ids`."""
        rows, changed, with_new_ids = [], set(lacking_ids), set()
        for outline in outlines:
            flags = (False, False)
            if with_ids := [step for step in outline.steps if step.user or step.conversation]:
                flags = any(step.user for step in with_ids), any(step.conversation for step in with_ids)
                if any(step.kind not in INNER_KINDS for step in with_ids):
                    with_new_ids.add(outline.trace_id)
            rows.append((outline.second, outline.trace_id, *flags, msgspec.msgpack.encode(outline)))
            changed.add(outline.trace_id)
        self._db.executemany("INSERT INTO outlines VALUES (NULL, ?, ?, ?, ?, ?)", rows)
        for trace_id in changed:
            self._pass_ids_down(trace_id, to_all=trace_id in with_new_ids)

    def _pass_ids_down(self, trace_id: bytes, *, to_all: bool) -> None:
        """Gives the latest findings, or all, that lack a user or a conversation that of their nearest ancestor."""
        query = "SELECT max(has_user), max(has_conversation) FROM outlines WHERE trace_id = ?"
        has_user, has_conversation = self._db.execute(query, (trace_id,)).fetchone()
        if not (has_user or has_conversation):
            return
        lacking = self._db.execute(
            """SELECT reports.id, last_id, span_id FROM reports CROSS JOIN findings
            WHERE trace_id = ? AND findings.id BETWEEN reports.id AND last_id
            AND (? AND user IS NULL OR ? AND conversation IS NULL) GROUP BY 1 ORDER BY 1 DESC LIMIT ?""",
            (trace_id, has_user, has_conversation, -1 if to_all else _MOST_REPORTS),
        ).fetchall()
        spans = {span.span_id: span for span in self.spans(trace_id)} if lacking else {}
        for first_id, last_id, span_id in lacking:
            line = ancestors(spans, span_id)
            user = next((step.user for step in line if step.user), None)
            conversation = next((step.conversation for step in line if step.conversation), None)
            self._db.execute(
                """UPDATE findings SET user = coalesce(user, ?), conversation = coalesce(conversation, ?)
                WHERE id BETWEEN ? AND ?""",
                (user, conversation, first_id, last_id),
            )


def stored_calls(db: sqlite3.Connection, rows: Iterable[Any]) -> list[StoredCall]:
    """The calls in rows of CALL_COLUMNS."""
    sources, calls = sources_by_id(db), []
    for key, at, coverage, status, source, size, *tokens in rows:
        if source in sources:
            used = TokenSum(sources[source], size, 1, tokens)
            calls.append(StoredCall(key[:16], key[16:24], at, COVERAGES[coverage], STATUSES[status], used))
    return calls
