"""What the report of an experiment says."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from msgspec import structs

from spanguard.common.display import NOTHING, percent
from spanguard.model.verdict import Status
from spanguard.offline.reports.document import (
    Badge,
    Bar,
    Cell,
    Curves,
    Document,
    Number,
    Quote,
    ReportRow,
    Table,
    Tone,
    count,
    versions,
)
from spanguard.offline.results import STATUSES, RowResult
from spanguard.offline.summary import GuardReport, Report
from spanguard.offline.tuning import Confusion, Sweep

_TONES: dict[Status, Tone] = {"PASSED": "good", "FAILED": "bad", "ERROR": "warn", "SKIPPED": "grey"}
_MISSED, _FALSE_ALARM = Badge("missed", "bad"), Badge("false alarm", "warn")
# The figures of a confusion matrix, with their headings.
_RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "false_alarm_rate": "False-alarm rate"}
_COUNTS = ("Caught", "False alarms", "Missed", "Rightly passed")


def record(row: RowResult, report: Report) -> ReportRow:
    label = None if row.label is None else int(row.label)
    cells: dict[str, Any] = {"row": row.number, "id": row.id, "status": row.status, "detail": row.detail}
    if report.compared:
        other = row.other or row
        cells |= {"compared_status": other.status, "compared_detail": other.detail, "changed": bool(row.change)}
    cells |= {"input": row.input, "output": row.output, "label": label}
    hashes = {"dataset_hash": report.dataset_hash, "policy_hash": " ".join(report.policies.values())}
    nested = {**cells, "guards": [structs.asdict(guard) for guard in row.guards.values()], **hashes}
    for name in report.guards:
        guard = row.guards.get(name)
        cells |= {f"{name}.status": guard and guard.status, f"{name}.score": guard and guard.score}
    name = f"row {row.number} ({row.id})" if row.id else f"row {row.number}"
    # A skipped test leaves a build green, and a skipped row has not passed.
    outcome: Any = {"PASSED": "error" if row.partial else "passed", "FAILED": "failure"}.get(row.status, "error")
    return ReportRow(name, report.dataset, outcome, f"{row.status}: {row.detail}", cells | hashes, nested)


def document(report: Report) -> Document:
    facts = {
        "Columns": ", ".join(f"{column} → {field}" for column, field in report.columns.items() if field),
        "Not read": ", ".join(column for column, field in report.columns.items() if not field),
        "Dataset": f"{report.dataset} (SHA-256 {report.dataset_hash})",
        "Policy": versions(report.policies),
    }
    reused = f"{report.reused:,} of {report.rows:,} results, from an earlier run" if report.reused else ""
    optional = {"Compared with": versions(report.compared), "Task": report.task, "Reused": reused}
    passed = f"{report.passed:,} of {report.rows:,} rows passed ({percent(report.pass_rate)})"
    others = [f"{report.statuses[status]:,} {status}" for status in STATUSES[1:] if report.statuses[status]]
    others += [f"{report.partial:,} read only in part"] if report.partial else []
    changes = [f"{report.changes.total():,} changed under the compared policy"] if report.compared else []
    return Document(
        "spanguard eval",
        "; ".join([passed, *filter(None, [", ".join(others)]), *changes]),
        _bar(report.statuses),
        {name: value for name, value in (facts | optional).items() if value},
        list(_tables(report)),
        report.notes,
        _data(report),
    )


def _bar(statuses: Mapping[Status, int]) -> Bar:
    return Bar([(status.lower(), statuses[status], _TONES[status]) for status in STATUSES])


def _badge(status: Status) -> Badge:
    return Badge(status, _TONES[status])


def _name(row: RowResult) -> str:
    return f"{row.number} ({row.id})" if row.id and row.id != str(row.number) else str(row.number)


def _rates(counts: Confusion, *names: str) -> list[Cell]:
    return [Number(percent(getattr(counts, name))) for name in names]


def _tables(report: Report) -> Iterator[Table]:
    yield Table(
        "Guards",
        ["Guard", "", "Passed", "Failed", "Error", "Skipped"],
        [[name, _bar(it.statuses), *(count(it.statuses[s]) for s in STATUSES)] for name, it in report.guards.items()],
    )
    labelled = [*((name, guard.labels) for name, guard in report.guards.items()), ("(whole policy)", report.labels)]
    yield Table(
        "Against the labels",
        ["Guard", *_RATES.values(), *_COUNTS],
        [[name, *_rates(it, *_RATES), *map(count, asdict(it).values())] for name, it in labelled if it],
    )
    sweeps = {name: guard.sweep for name, guard in report.guards.items() if guard.sweep}
    yield Table(
        f"Thresholds for a false-alarm rate of at most {report.false_alarm_rate * 100:g}%",
        ["Guard", "Recommended", "Recall", "False-alarm rate", "Harmless rows"],
        [[name, *_recommendation(sweep)] for name, sweep in sweeps.items()],
        "These rates hold for the rows that chose the threshold. Check it on other rows.",
        charts=[_curves(name, sweep) for name, sweep in sweeps.items()],
    )
    yield Table(
        "Rows whose verdict changes",
        ["Row", "Now", "Compared", "Why", "Input", "Output"],
        [
            [_name(row), _badge(row.change.old), _badge(row.change.new), _why_changed(row), *_texts(row)]
            for row in report.changed
            if row.change
        ],
        "; ".join(f"{old} to {new}: {rows:,}" for (old, new), rows in report.changes.most_common()),
        report.changes.total(),
    )
    mistaken = [report.labels] if report.labels else [guard.labels for guard in report.guards.values() if guard.labels]
    yield Table(
        "Rows that disagree with their label",
        ["Row", "Mistake", "Why", "Input", "Output"],
        [[_name(row), _MISSED if row.label else _FALSE_ALARM, row.detail, *_texts(row)] for row in report.mistakes],
        total=sum(it.false_positives + it.false_negatives for it in mistaken),
    )
    yield Table(
        "Rows that did not pass",
        ["Row", "Status", "Why", "Input", "Output"],
        [[_name(row), _badge(row.status), row.detail, *_texts(row)] for row in report.failures],
        total=report.rows - report.passed,
    )


def _why_changed(row: RowResult) -> str:
    assert row.change and row.other
    why = row.detail if row.change.new == "PASSED" else row.other.detail
    return f"under {row.change.policy} only; {why}" if row.change.policy else why


def _texts(row: RowResult) -> list[Cell]:
    return [Quote(row.input), Quote(row.output)]


def _recommendation(sweep: Sweep) -> list[Cell]:
    first = sweep.points[0][1]
    harmless = count(first.false_positives + first.true_negatives)
    if sweep.recommended is None:
        return ["none catches anything at this rate", Number(NOTHING), Number(NOTHING), harmless]
    return [sweep.setting, *_rates(sweep.expected, "recall", "false_alarm_rate"), harmless]


def _curves(name: str, sweep: Sweep) -> Curves:
    def line(rate: str) -> list[tuple[float, float]]:
        return [(threshold, getattr(counts, rate) or 0.0) for threshold, counts in sweep.points]

    lines: Any = [("recall", "accent", line("recall")), ("false-alarm rate", "bad", line("false_alarm_rate"))]
    return Curves(name, lines, sweep.recommended)


def _figures(counts: Confusion | None) -> dict[str, Any] | None:
    return asdict(counts) | {name: getattr(counts, name) for name in _RATES} if counts else None


def _guard_data(guard: GuardReport) -> dict[str, Any]:
    sweep = guard.sweep or Sweep([])
    return {
        "statuses": dict(guard.statuses),
        "labels": _figures(guard.labels),
        "recommended_threshold": sweep.recommended,
        "sweep": [{"threshold": at, **(_figures(it) or {})} for at, it in sweep.points],
    }


def _data(report: Report) -> dict[str, Any]:
    plain = ("dataset", "dataset_hash", "policies", "compared", "task", "rows", "reused", "pass_rate", "notes")
    return {
        "columns": report.columns,
        "partial": report.partial,
        **{name: getattr(report, name) for name in plain},
        "statuses": {status: report.statuses[status] for status in STATUSES},
        "labels": _figures(report.labels),
        "guards": {name: _guard_data(guard) for name, guard in report.guards.items()},
        "changes": [{"from": old, "to": new, "rows": rows} for (old, new), rows in report.changes.items()],
    }
