"""Runs policies over a dataset."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from spanguard.common.errors import UsageError
from spanguard.offline.calls import CallBuilder
from spanguard.offline.columns import Columns
from spanguard.offline.dataset import RECORDED, Dataset, DatasetSource, Row, is_otlp
from spanguard.offline.names import listed, shown
from spanguard.offline.needs import check_needs, missing
from spanguard.offline.replies import RETURNED
from spanguard.offline.reports.files import ROW_SUFFIXES, Paths, SpooledRows, writable, write_reports
from spanguard.offline.reports.of_experiments import document, record
from spanguard.offline.results import RowResult
from spanguard.offline.rows import RowGrader
from spanguard.offline.runner import Config, RowRunner, settings_from
from spanguard.offline.state import State, key_of
from spanguard.offline.summary import ExperimentTotals, Report
from spanguard.offline.tasks import App, Task, in_order, task_for

_ROWS_AT_ONCE = 250


class Experiment:
    """One run of policies over a dataset. It checks the config, the task and the columns when it is made.

    Iterate over it for each row's result as it comes, or call `run`. Either way `report` then holds the totals.
    """

    def __init__(
        self,
        dataset: DatasetSource,
        config: Config = None,
        *,
        policy: str | None = None,
        mapping: Mapping[str, str] | None = None,
        task: App | None = None,
        task_version: str | None = None,
        compare: Config = None,
        concurrency: int = 4,
        timeout: float = 60.0,
        false_alarm_rate: float = 0.01,
        positive: str | None = None,
        encoding: str | None = None,
        state: str | os.PathLike[str] | None = None,
        fresh: bool = False,
    ) -> None:
        if not 0 <= false_alarm_rate <= 1 or concurrency < 1:
            raise UsageError("the false-alarm rate is a share from 0 to 1, and the concurrency at least 1")
        self._concurrency, self._fresh, self._task_version = concurrency, fresh, task_version
        self._folder = None if state is None else Path(state)
        self._state: State | None = None
        self._digest = hashlib.sha256()
        self._has_run = False
        settings, other = settings_from(config), None if compare is None else settings_from(compare)
        # An app may well write placeholders of its own. Those in a recording stand for values.
        placeholders = task is None or (isinstance(dataset, str | os.PathLike) and is_otlp(Path(dataset)))
        with ExitStack() as stack:
            self._runners = [stack.enter_context(closing(RowRunner(settings, policy, placeholders=placeholders)))]
            if other:
                named = policy if len(other.policies) > 1 else None
                self._runners.append(stack.enter_context(closing(RowRunner(other, named, placeholders=placeholders))))
            self._task = None if task is None else stack.enter_context(closing(task_for(task, concurrency, timeout)))
            guards = [guard for runner in self._runners for guard in runner.guards.values()]
            takes = self._task.takes if self._task else None
            columns = self._columns = Columns(guards, mapping or {}, findings_in=self._findings_in, task_takes=takes)
            kinds = {kind for runner in self._runners for kind in runner.kinds}
            data = self._dataset = Dataset(dataset, columns, settings.assembly, kinds, encoding)
            present = data.fields | set(RETURNED if self._task else ())
            notes = [] if data.is_recording else check_needs(guards, columns, present)
            if self._task:
                self._check_task(self._task)
            self._resources = stack.pop_all()
        runner, compared = self._runners[0], self._runners[1] if other else None
        if has_labels := "label" in data.fields:
            runner.score_below_thresholds()
        self._grader = RowGrader(runner, compared, self._task, CallBuilder(columns.given))
        self._totals = ExperimentTotals(runner, self._described, positive, false_alarm_rate, has_labels=has_labels)
        self.report: Report = self._totals.report
        self.report.dataset, self.report.dataset_hash, self.report.notes = data.name, data.hash, notes
        self.report.task = self._task.name if self._task else ""
        self.report.compared = compared.versions if compared else {}

    def _findings_in(self, text: str) -> set[str]:
        return {finding for runner in self._runners for finding in runner.findings_in(text)}

    def _check_task(self, task: Task) -> None:
        fields, columns = self._dataset.fields, self._columns
        if self._dataset.is_recording:
            if field := task.lacking(RECORDED):
                raise UsageError(f"the task needs '{field}', and a recording gives {listed(RECORDED)}")
            return
        names = {*columns.seen, *(str(column).partition(".")[0] for column in columns.seen)}
        if field := task.lacking([*names, *fields, *(["input"] if "text" in fields else [])]):
            raise missing(field, "the task", columns)

    def __iter__(self) -> Iterator[RowResult]:
        for results in self._batches():
            yield from results

    def run(self, out: Paths = (), progress: Callable[[Report], None] | None = None) -> Report:
        """Also writes the files in `out`, each in the format that its name ends in."""
        with self._resources, ExitStack() as stack:
            paths = writable(out, self._dataset.files)
            folder = next((path.parent for path in paths if path.suffix.lower() in ROW_SUFFIXES), None)
            rows = stack.enter_context(closing(SpooledRows(folder))) if folder else None
            for results in self._batches():
                if rows:
                    rows.extend(record(result, self.report) for result in results)
                if progress:
                    progress(self.report)
            write_reports(paths, document(self.report), rows or ())
        return self.report

    def _batches(self) -> Iterator[Iterator[RowResult]]:
        """The results of a few rows at a time. Their texts are masked only as they are read."""
        if self._has_run:
            raise UsageError("an experiment runs once; make a new one")
        self._has_run = True
        is_slow = bool(self._task) or any(runner.is_slow for runner in self._runners)
        with self._resources, ExitStack() as stack:
            if self._folder:
                self._state = stack.enter_context(closing(State(self._folder, self._context(), fresh=self._fresh)))
            wanted = filter(self._is_matched, self._dataset) if self._dataset.is_recording else iter(self._dataset)
            size = 1 if is_slow else _ROWS_AT_ONCE
            keyed = map(self._keyed, iter(lambda: list(itertools.islice(wanted, size)), []))
            graded = in_order(self._grade, keyed, self._concurrency) if is_slow else (self._grade(it) for it in keyed)
            for rows, results, reused in stack.enter_context(closing(graded)):
                first = self.report.rows + 1
                self._totals.add(rows, results, reused)
                yield map(self._described, itertools.count(first), rows, results)
            # A task or a user's guard may change unseen, so only the user can say that it has not.
            is_repeatable = not self._task and all(runner.depends_on_config_alone() for runner in self._runners)
            if self._state and not (is_repeatable or self._task_version):
                self._state.close(forget=True)
        self.report.columns = {shown(column): field for column, field in self._columns.seen.items()}
        self.report.dataset_hash = self._dataset.hash or self._digest.hexdigest()
        self._totals.finish()

    def _context(self) -> str:
        """All that a result depends on but its row."""
        task = [self._task and self._task.identity, self._task_version]
        place = [str(file.resolve()) for file in self._dataset.files[:1]]
        return repr([place, [runner.describe() for runner in self._runners], task])

    def _is_matched(self, row: Row) -> bool:
        is_matched = any(runner.matching(row.given) for runner in self._runners)
        if not is_matched and row.given.kind == "llm":
            self.report.unmatched += 1
        return is_matched

    def _keyed(self, rows: list[Row]) -> tuple[list[Row], list[bytes]]:
        """With their hashes, which find earlier results and add up to the hash of rows that are in no file."""
        if not self._state and self._dataset.hash:
            return rows, []
        is_whole = self._dataset.is_recording or self._task is not None
        keys = [key_of(row.values, row.given if is_whole or not row.values else None) for row in rows]
        if not self._dataset.hash:
            self._digest.update(b"".join(keys))
        return rows, [self._state.numbered(key) for key in keys] if self._state and self._task else keys

    def _grade(self, keyed: tuple[list[Row], list[bytes]]) -> tuple[list[Row], list[RowResult], int]:
        """The rows, their results, and how many of those were reused."""
        rows, keys = keyed
        if self._state:
            return rows, *self._state.recall(keys, rows, self._grader.grade)
        return rows, self._grader.grade(rows), 0

    def _described(self, number: int, row: Row, result: RowResult) -> RowResult:
        return replace(self._grader.with_texts(row, result), number=number, label=self._totals.label(row.values))


def evaluate(dataset: DatasetSource, config: Config = None, *, out: Paths = (), **options: Any) -> Report:
    """Runs the config's policies over a file or any iterable of rows. The options are those of `Experiment`."""
    return Experiment(dataset, config, **options).run(out)
