"""A run as the reports that `spanguard eval` writes."""

import json
from collections import Counter
from collections.abc import Sequence

from spanguard.common.display import BYTE_ORDER_MARK
from spanguard.experiments.runs import Run, RunRow, cells_text, why
from spanguard.offline.reports.files import FORMAT_VERSION, FORMATS
from spanguard.offline.reports.of_experiments import document, record
from spanguard.offline.results import GuardResult, RowResult
from spanguard.offline.summary import MOST_EXAMPLES, GuardReport, Report


def export(run: Run, tasks: Sequence[RunRow], suffix: str) -> bytes:
    """Here JSON has the rows as well as the totals."""
    rows = list(map(_row, tasks))
    report = _report(run, tasks, rows)
    if suffix == "json":
        facts = {"format": FORMAT_VERSION, "experiment": run.experiment, "run_id": run.id, "metadata": run.metadata}
        results = [
            {**record(row, report).nested, "input": task.input, "output": task.output}
            | {"evaluations": {name: each.result for name, each in task.results.items()}}
            for row, task in zip(rows, tasks, strict=True)
        ]
        return json.dumps({**facts, **document(report).data, "results": results}).encode()
    text = "".join(FORMATS[f".{suffix}"](document(report), [record(row, report) for row in rows]))
    return text.removeprefix(BYTE_ORDER_MARK).encode(errors="replace")  # the SDK would hand it on as a character


def _row(task: RunRow) -> RowResult:
    guards = {name: GuardResult(name, it.status, it.score, it.detail) for name, it in task.results.items()}
    given, output = cells_text(task.input), cells_text(task.output)
    return RowResult(task.status, guards, problem=why(task), input=given, output=output, number=task.number)


def _report(run: Run, tasks: Sequence[RunRow], rows: Sequence[RowResult]) -> Report:
    return Report(
        policies={name: it.version for task in tasks for name, it in task.results.items() if it.version},
        guards={
            name: GuardReport(Counter(row.guards[name].status for row in rows if name in row.guards))
            for name in run.evaluators
        },
        false_alarm_rate=0.0,
        dataset=run.dataset and f"{run.dataset}@{run.version}",
        dataset_hash=run.dataset_hash,
        task=run.experiment,
        rows=len(rows),
        statuses=Counter(run.statuses),
        failures=[row for row in rows if row.status != "PASSED"][:MOST_EXAMPLES],
    )
