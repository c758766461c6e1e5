"""The data of the pages that list experiments' runs, show one, and compare two."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from statistics import fmean

from msgspec import structs

from spanguard.common.errors import UsageError
from spanguard.common.json_type import Json
from spanguard.console.page_request import PageRequest
from spanguard.experiments.database import Database
from spanguard.experiments.runs import Run, RunRow, Runs, cells_text, why
from spanguard.model.verdict import STATUS_ORDER

_RUNS_ON_A_PAGE = 50
_ROWS_ON_A_PAGE = 100
_CHANGES = ("worse", "better", "changed", "added", "removed", "same")  # in the order shown


def runs(request: PageRequest) -> Json:
    with _opened(request) as stored:
        found = stored.newest(_RUNS_ON_A_PAGE + 1, request.text("experiment"), request.number("before"))
    shown = found[:_RUNS_ON_A_PAGE]
    return {"runs": list(map(_run, shown)), "before": shown[-1].number if len(found) > len(shown) else None}


def run(request: PageRequest) -> Json:
    """The rows that did not pass come first."""
    with _opened(request) as stored:
        found, tasks = stored.get(request.text("id") or "")
        earlier = stored.newest(1, found.experiment, found.number)
    ordered = sorted(tasks, key=lambda task: -STATUS_ORDER[task.status])
    page, following = _page(request, len(ordered))
    return {
        "run": _run(found),
        "previous": earlier[0].id if earlier else None,
        "evaluators": {name: _totals(name, tasks) for name in found.evaluators},
        "rows": list(map(_row, ordered[page])),
        "next": following,
    }


def comparison(request: PageRequest) -> Json:
    """Rows with the same input are compared, wherever they stand in their datasets."""
    ids = [request.text("old"), request.text("new")]
    if not all(ids):
        raise UsageError("Choose two runs to compare: an old one and a new one.")
    with _opened(request) as stored:
        (old, old_tasks), (new, new_tasks) = (stored.get(each or "") for each in ids)
    before, after = _by_input(old_tasks), _by_input(new_tasks)
    pairs = [(_change(before.get(key), after.get(key)), before.get(key), after.get(key)) for key in after | before]
    changes = Counter(change for change, _, _ in pairs)
    differing = sorted((pair for pair in pairs if pair[0] != "same"), key=lambda pair: _CHANGES.index(pair[0]))
    page, following = _page(request, len(differing))
    return {
        "old": _run(old),
        "new": _run(new),
        "evaluators": {
            name: {"old": _totals(name, old_tasks), "new": _totals(name, new_tasks)}
            for name in dict.fromkeys([*new.evaluators, *old.evaluators])
        },
        "changes": {change: changes[change] for change in _CHANGES},
        "rows": [{"change": it, "old": a and _row(a), "new": b and _row(b)} for it, a, b in differing[page]],
        "next": following,
    }


@contextmanager
def _opened(request: PageRequest) -> Iterator[Runs]:
    with closing(Database(request.backend.settings.data_dir)) as database:
        yield Runs(database)


def _page(request: PageRequest, rows: int) -> tuple[slice, int | None]:
    start = request.number("start") or 0
    end = start + _ROWS_ON_A_PAGE
    return slice(start, end), end if end < rows else None


def _run(run: Run) -> Json:
    rows = sum(run.statuses.values())
    return structs.asdict(run) | {
        "started": int(datetime.fromisoformat(run.created_at).timestamp()),
        "rows": rows,
        "statuses": {status: run.statuses.get(status, 0) for status in STATUS_ORDER},
        "pass_rate": run.statuses.get("PASSED", 0) / rows if rows else None,
    }


def _row(task: RunRow) -> Json:
    texts = {"input": cells_text(task.input), "output": cells_text(task.output)}
    results = {name: structs.asdict(result) for name, result in task.results.items()}
    return {"number": task.number, "status": task.status, "detail": why(task), **texts, "results": results}


def _totals(evaluator: str, tasks: Sequence[RunRow]) -> Json:
    results = [task.results[evaluator] for task in tasks if evaluator in task.results]
    statuses = Counter(result.status for result in results)
    scores = [result.score for result in results if result.score is not None]
    return {
        "statuses": {status: statuses[status] for status in STATUS_ORDER},
        "pass_rate": statuses["PASSED"] / len(tasks) if results else None,
        "mean_score": round(fmean(scores), 3) if scores else None,
    }


def _by_input(tasks: Sequence[RunRow]) -> dict[tuple[str, int], RunRow]:
    """A row that the dataset repeats is told apart by its count."""
    seen: Counter[str] = Counter()
    keyed = {}
    for task in tasks:
        seen[task.input_hash] += 1
        keyed[task.input_hash, seen[task.input_hash]] = task
    return keyed


def _change(old: RunRow | None, new: RunRow | None) -> str:
    """One evaluator that fails in both runs must not hide what another does."""
    if old is None or new is None:
        return "added" if old is None else "removed"
    steps = [(it.status, new.results[name].status) for name, it in old.results.items() if name in new.results]
    steps = [(before, after) for before, after in [(old.status, new.status), *steps] if before != after]
    if any(before == "PASSED" for before, _ in steps):
        return "worse"
    if any(after == "PASSED" for _, after in steps):
        return "better"
    return "changed" if steps or old.output != new.output else "same"
