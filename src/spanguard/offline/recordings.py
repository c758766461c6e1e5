"""The interactions in files of saved telemetry.

A trace may be spread over the files in any order, so its GenAI spans and logs are first sorted in a temporary
database. Memory then depends on the largest request, not on the number or size of the files.
"""

import itertools
import pickle
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from operator import itemgetter
from pathlib import Path

from spanguard.common.errors import UsageError
from spanguard.config.assembly import AssemblySettings
from spanguard.genai.fragments.fragment import Fragment
from spanguard.genai.requests import read_logs, read_spans
from spanguard.genai.spans import Origin
from spanguard.genai.window.assembly import MOST_RECALLED, Assembler
from spanguard.genai.window.completion import complete
from spanguard.genai.window.needs import Needs
from spanguard.genai.window.step import Step, wanted_kinds
from spanguard.genai.window.trace import Trace
from spanguard.model.interaction import Interaction, Kind
from spanguard.model.telemetry import Signal
from spanguard.otlp.files import holds_traces, read_requests
from spanguard.otlp.schema import SHALLOW

SUFFIXES = (".pb", ".binpb", ".json", ".jsonl", ".ndjson")
_ONE_SHARD = (0, 1)
_SPANS_AT_ONCE = 256
_LATEST_NS = 2**63 - 1

_SCHEMA = """
    CREATE TABLE spans (trace BLOB, span BLOB, end_ns INTEGER, resource BLOB, scope BLOB, item BLOB);
    CREATE INDEX spans_by_trace ON spans (trace, end_ns);
    CREATE TABLE logs (trace BLOB, span BLOB, request INTEGER, resource BLOB, scope BLOB, item BLOB);
    CREATE INDEX logs_by_span ON logs (trace, span);
    -- Spans for which a call of another trace stands, with that call.
    CREATE TABLE twins (trace BLOB, span BLOB, judged_as BLOB, resource BLOB, scope BLOB, item BLOB);
    CREATE UNIQUE INDEX twins_by_span ON twins (trace, span);
    -- Fragments by session, and GenAI events without a span by request.
    CREATE TABLE others (batch, end_ns INTEGER, is_traced INTEGER, signal TEXT, resource BLOB, scope BLOB, item BLOB);
    CREATE INDEX others_by_batch ON others (batch, end_ns);
"""
_LOGS_OF_SPAN = "SELECT request, resource, scope, item FROM logs WHERE trace = ? AND span = ? ORDER BY rowid"
_LOGS_WITHOUT_SPAN = (
    "SELECT trace, span FROM logs EXCEPT SELECT trace, span FROM spans EXCEPT SELECT trace, span FROM twins"
)


def find_files(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The files to read, with folders searched, and the JSON files in those folders that are something else."""
    wanted: list[Path] = []
    foreign: list[Path] = []
    for path in paths:
        if not path.is_dir():
            wanted.append(path)
            continue
        named = (file for file in sorted(path.rglob("*")) if file.name.lower().removesuffix(".gz").endswith(SUFFIXES))
        files = [file for file in named if file.is_file() and not file.name.startswith(".")]
        if not files:
            raise UsageError(f"{path}: no OTLP files in this folder; their names end in {', '.join(SUFFIXES)}")
        for file in files:
            is_foreign = file.suffix.lower() == ".json" and not holds_traces(file)
            (foreign if is_foreign else wanted).append(file)
    return wanted, foreign


def read_interactions(
    files: Sequence[Path],
    settings: AssemblySettings,
    kinds: Collection[Kind],
    without_calls: dict[Path, int] | None = None,
) -> Iterator[Interaction]:
    """Every interaction in the files, a trace at a time, in the order in which the traces first appear.

    `without_calls` is given each file that has spans but no LLM call, with the number of its spans.
    """
    # With no name, SQLite keeps the database in a private file that it has already unlinked.
    # Any thread may go on with this generator, or close it.
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        try:
            database.executescript(_SCHEMA)
            numbers = itertools.count()
            recent: list[Step] = []
            for file in files:
                spans, has_calls = 0, False
                for signal, body in read_requests(file):
                    has_calls |= _store(database, next(numbers), signal, body, kinds, recent)
                    spans += _span_count(body) if signal == "traces" and not has_calls else 0
                if spans and not has_calls and without_calls is not None:
                    without_calls[file] = spans
            assembler = Assembler(settings, Needs(kinds))
            for batch in _batches(database):
                for signal, body in batch:
                    yield from assembler.add(signal, body, arrival_ns=0)
                yield from assembler.flush()
            yield from _supplements_of_twins(database, kinds)
        except sqlite3.OperationalError as error:
            raise UsageError(f"cannot sort the spans in the temporary folder: {error}; set TMPDIR") from None


def _store(
    database: sqlite3.Connection, number: int, signal: Signal, body: bytes, kinds: Collection[Kind], recent: list[Step]
) -> bool:
    """Keeps the request's GenAI items, and tells whether any is of an LLM call.

    A `recent` call of an earlier request may have its twin in another trace of this one.
    """
    fragments: list[Fragment] = []
    has_calls = False
    if signal == "traces":
        steps, fragments = read_spans(body, (), 0, _ONE_SHARD, wanted_kinds(kinds), waiting=recent)
        spans = (
            (s.span.trace_id, s.span.span_id, min(s.span.end_ns, _LATEST_NS), *_item(s.origin, s.raw)) for s in steps
        )
        database.executemany("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?)", spans)
        calls = [step for step in steps if step.kind == "llm"]
        for twin in [step for step in (*recent, *calls) if step.state == "twin"]:
            _set_aside(database, twin)
        recent[:] = [step for step in (*recent, *calls) if step.state != "twin"][-MOST_RECALLED:]
        has_calls = bool(calls)
    elif signal == "logs":
        logs, lone_events, fragments = read_logs(body, _ONE_SHARD)
        records = ((log.trace_id, log.span_id, number, *_item(log.origin, log.raw)) for log in logs)
        database.executemany("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?)", records)
        events = ((number, *_item(origin, raw)) for origin, items in lone_events for raw in items)
        database.executemany("INSERT INTO others VALUES (?, 0, 0, 'logs', ?, ?, ?)", events)
    rows = (
        (f.session_key(), min(f.end_ns, _LATEST_NS), f.role == "traced", signal, *_item(f.origin, f.raw))
        for f in fragments
    )
    database.executemany("INSERT INTO others VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    return has_calls or any(fragment.role != "step" for fragment in fragments)


def _set_aside(database: sqlite3.Connection, twin: Step) -> None:
    """In its own trace, nothing would tell it from a call."""
    ids = twin.span.trace_id, twin.span.span_id
    database.execute("DELETE FROM spans WHERE trace = ? AND span = ?", ids)
    if twin.judged_as:
        row = *ids, pickle.dumps(twin.judged_as), *_item(twin.origin, twin.raw)
        database.execute("INSERT OR REPLACE INTO twins VALUES (?, ?, ?, ?, ?, ?)", row)


def _supplements_of_twins(database: sqlite3.Connection, kinds: Collection[Kind]) -> Iterator[Interaction]:
    """What only a twin or its logs hold."""
    for trace_id, span_id, judged_as, *item in database.execute("SELECT * FROM twins"):
        [twin], _ = read_spans(_request("traces", [item])[1], (), 0, _ONE_SHARD, wanted_kinds(kinds))
        twin.state, twin.judged_as = "twin", pickle.loads(judged_as)
        if logs := [row[-1] for row in database.execute(_LOGS_OF_SPAN, [trace_id, span_id])]:
            twin.join(logs)
        yield from complete(twin, Trace(((), trace_id)), kinds, now_ns=0)


def _span_count(body: bytes) -> int:
    resources = SHALLOW.requests["traces"].FromString(body).resources
    return sum(len(scope.items) for resource in resources for scope in resource.scopes)


def _item(origin: Origin, raw: bytes) -> tuple[bytes, bytes, bytes]:
    return origin.resource, origin.scope, raw


def _batches(database: sqlite3.Connection) -> Iterator[Iterable[tuple[Signal, bytes]]]:
    """The requests of each trace, of each session, and of the logs whose span is in no file."""
    for (trace_id,) in database.execute("SELECT trace FROM spans GROUP BY trace ORDER BY min(rowid)"):
        yield _requests_of_trace(database, trace_id)
    for (batch,) in database.execute(
        "SELECT batch FROM others GROUP BY 1 HAVING NOT max(is_traced) ORDER BY min(rowid)"
    ):
        rows = database.execute(
            "SELECT signal, resource, scope, item FROM others WHERE batch = ? ORDER BY end_ns, rowid", [batch]
        )
        yield (_request(signal, [row[1:] for row in run]) for signal, run in itertools.groupby(rows, itemgetter(0)))
    for ids in database.execute(_LOGS_WITHOUT_SPAN):
        yield _logs_of_span(database, *ids)


def _logs_of_span(database: sqlite3.Connection, trace_id: bytes, span_id: bytes) -> Iterator[tuple[Signal, bytes]]:
    for _, rows in itertools.groupby(database.execute(_LOGS_OF_SPAN, [trace_id, span_id]), itemgetter(0)):
        yield _request("logs", [row[1:] for row in rows])


def _requests_of_trace(database: sqlite3.Connection, trace_id: bytes) -> Iterator[tuple[Signal, bytes]]:
    """The trace's spans in the order in which they ended, each batch after the logs that belong to it."""
    spans = database.execute(
        "SELECT span, resource, scope, item FROM spans WHERE trace = ? ORDER BY end_ns", [trace_id]
    )
    while batch := spans.fetchmany(_SPANS_AT_ONCE):
        for span_id in dict.fromkeys(row[0] for row in batch):
            yield from _logs_of_span(database, trace_id, span_id)
        yield _request("traces", [row[1:] for row in batch])


def _request(signal: Signal, rows: Iterable[Sequence[bytes]]) -> tuple[Signal, bytes]:
    request = SHALLOW.requests[signal]()
    for (resource, scope), group in itertools.groupby(rows, key=lambda row: row[:2]):
        request.resources.add(resource=resource).scopes.add(scope=scope, items=[item for _, _, item in group])
    return signal, request.SerializeToString()
