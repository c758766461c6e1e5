"""The writer of calls and their counts. It works inside the caller's transaction."""

import sqlite3
from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec.structs import astuple

from spanguard.store.batches.batch import (
    CALL_WIDTH,
    TOKEN_COLUMNS,
    UNMETERED,
    AlikeCalls,
    CallSource,
    RowBatch,
    worst_coverage,
)
from spanguard.store.records import NewFinding
from spanguard.store.sqlite.counts import CALLS, MinuteCounts
from spanguard.store.sqlite.names import NameTable
from spanguard.store.sqlite.reports import ReportWriter
from spanguard.store.sqlite.traces import Traces

_CALLS_PER_STATEMENT = 64
_SERVICE = CallSource.__struct_fields__.index("service")
_CHANGING = ("coverage", "status", "size", "lanes", *TOKEN_COLUMNS)
_UPDATE_CALL = f"UPDATE calls SET {', '.join(f'{column} = ?' for column in _CHANGING)} WHERE slot = ? AND key = ?"


@cache
def _insert_calls(count: int) -> str:
    # OR FAIL keeps the rows before a conflict, which spares SQLite a copy of each page that the statement changes.
    rows = ", ".join([f"({', '.join('?' * CALL_WIDTH)})"] * count)
    return f"INSERT OR FAIL INTO calls SELECT *, ?, ?, ?, ?, ?, ? FROM (VALUES {rows})"


class Recorder:
    """The writer of whole batches. It remembers ids, so a rollback or a clean-up calls for a new one."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._sources = NameTable(db, "sources", CallSource.__struct_fields__)
        self._traces = Traces(db)
        self._reports = ReportWriter(db)

    def record(self, batches: Iterable[RowBatch]) -> list[NewFinding]:
        counts = MinuteCounts()
        found, outlines, lacking_ids = [], [], set()
        for batch in batches:
            outlines += batch.outlines
            for alike in batch.entries:
                source, names = self._sources.find(astuple(alike.source))
                new = self._add_calls(alike, source, batch.lane << alike.lane_shift, counts)
                if alike.judged_source:
                    source, names = self._sources.find(astuple(alike.judged_source))
                    counts.add(CALLS, alike.second, (source, 0, 0, 0), [0] * len(CALLS.sums))  # keeps its service known
                if new:
                    counts.add_checks(alike.second, names[_SERVICE], alike.checks, new)
                if report := alike.report:
                    found += self._reports.add(alike.second, source, report, counts, is_replay=not new)
                    if report.steps and not (report.user and report.conversation):
                        lacking_ids.add(report.trace_id)
        self._traces.add(outlines, lacking_ids)
        counts.save(self._db)
        return found

    def _add_calls(self, alike: AlikeCalls, source: int, lane: int, counts: MinuteCounts) -> int:
        """How many of these calls this lane had not reported before."""
        state = (source, alike.coverage, alike.status, alike.size)
        new = done = 0
        total, most = len(alike.calls) // CALL_WIDTH, _CALLS_PER_STATEMENT
        while done < total:
            # Powers of two, as each length is a statement of its own to compile.
            count = min(most, 1 << (total - done).bit_length() - 1)
            calls: list[Any] = alike.calls[done * CALL_WIDTH : (done + count) * CALL_WIDTH]
            changes = self._db.total_changes
            try:
                self._db.execute(_insert_calls(count), [alike.second, *state, lane, *calls])
            except sqlite3.IntegrityError:
                count = self._db.total_changes - changes
                end = count * CALL_WIDTH
                if self._merge(calls[end : end + CALL_WIDTH], state, lane, counts):
                    new += 1
                calls, done, most = calls[:end], done + 1, 1  # the next are probably known too
            if count:
                tokens = calls[2:] if count == 1 else [sum(calls[at::CALL_WIDTH]) for at in range(2, CALL_WIDTH)]
                counts.add(CALLS, alike.second, state, (count, *tokens))
                new, done = new + count, done + count
        return new

    def _merge(self, call: list[Any], state: tuple[int, ...], lane: int, counts: MinuteCounts) -> bool:
        """Joins another view to a stored call, and moves its counts. False if this lane has reported it before."""
        key = call[:2]
        row = self._db.execute("SELECT * FROM calls WHERE slot = ? AND key = ?", key).fetchone()
        _, _, *tokens, second, source, coverage, status, size, lanes = row
        worst = (worst_coverage((coverage, state[1])), max(status, state[2]))
        # A twin that came late may be the first to tell the tokens.
        new_size, new_tokens = (state[3], call[2:]) if size == UNMETERED else (size, tokens)
        if lanes & lane and worst[1] == status and new_size == size:
            return False
        self._db.execute(_UPDATE_CALL, (*worst, new_size, lanes | lane, *new_tokens, *key))
        counts.add(CALLS, second, (source, coverage, status, size), [-each for each in (1, *tokens)])
        counts.add(CALLS, second, (source, *worst, new_size), (1, *new_tokens))
        return not lanes & lane
