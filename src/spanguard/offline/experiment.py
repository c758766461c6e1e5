"""Runs policies over a dataset."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from spanguard.common.errors import UsageError
from spanguard.offline.columns import Columns
from spanguard.offline.dataset import Dataset, DatasetSource, Row, is_otlp
from spanguard.offline.names import shown
from spanguard.offline.needs import check_needs, check_task
from spanguard.offline.replies import RETURNED
from spanguard.offline.reports.files import ROW_SUFFIXES, Paths, SpooledRows, writable, write_reports
from spanguard.offline.reports.of_experiments import document, record
from spanguard.offline.results import RowResult
from spanguard.offline.rows import RowGrader
from spanguard.offline.runner import Config, RowRunner, settings_from
from spanguard.offline.state import State, key_of
from spanguard.offline.summary import ExperimentTotals, Report
from spanguard.offline.tasks import App, in_order, task_for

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
        self._start = Path.cwd()  # the app may change it, even as it is imported
        source = self._start / dataset if isinstance(dataset, str | os.PathLike) else dataset
        self._state_folder = None if state is None else self._start / state
        self._concurrency, self._fresh, self._task_version = concurrency, fresh, task_version
        self._digest = hashlib.sha256()
        self._has_run = False
        settings = settings_from(config)
        configs = [(settings, policy)]
        if compare is not None:
            other = settings_from(compare)
            configs.append((other, policy if len(other.policies) > 1 else None))
        # An app may well write placeholders of its own. Those in a recording stand for values.
        placeholders = task is None or (isinstance(source, Path) and is_otlp(source))
        with ExitStack() as stack:
            runners = [stack.enter_context(closing(RowRunner(*each, placeholders=placeholders))) for each in configs]
            self._runners = runners
            self._task = None if task is None else stack.enter_context(closing(task_for(task, concurrency, timeout)))
            guards = [guard for runner in runners for guard in runner.guards.values()]
            takes = self._task.takes if self._task else None
            columns = self._columns = Columns(guards, mapping or {}, findings_in=self._findings_in, task_takes=takes)
            kinds = {kind for runner in runners for kind in runner.kinds}
            data = self._dataset = Dataset(source, columns, settings.assembly, kinds, encoding)
            present = data.fields | set(RETURNED if self._task else ())
            notes = [] if data.is_recording else check_needs(guards, columns, present)
            if self._task:
                check_task(self._task, data, columns)
            self._resources = stack.pop_all()
        if "label" in data.fields:
            runners[0].score_below_thresholds()
        self._grader = RowGrader(runners, self._task, columns.given)
        self._totals = ExperimentTotals(runners[0], self._grader.with_texts, positive, false_alarm_rate)
        self.report: Report = self._totals.report
        self.report.dataset, self.report.dataset_hash, self.report.notes = data.name, data.hash, notes
        self.report.task = self._task.name if self._task else ""
        self.report.compared = {} if compare is None else runners[1].versions

    def _findings_in(self, text: str) -> set[str]:
        return {finding for runner in self._runners for finding in runner.findings_in(text)}

    def __iter__(self) -> Iterator[RowResult]:
        for results in self._batches():
            yield from results

    def run(self, out: Paths = (), progress: Callable[[Report], None] | None = None) -> Report:
        """Also writes the files in `out`, each in the format that its name ends in.

        A relative path counts from the working folder in which the experiment was made.
        """
        with self._resources, ExitStack() as stack:
            paths = writable(out, self._dataset.files, self._start)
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
            state = None
            if self._state_folder:
                state = stack.enter_context(closing(State(self._state_folder, self._context(), fresh=self._fresh)))
            grade = partial(state.recall, grade=self._grader.grade) if state else self._grader.grade
            unjudged = self._read(1 if is_slow else _ROWS_AT_ONCE, state)
            graded = in_order(grade, unjudged, self._concurrency) if is_slow else (grade(rows) for rows in unjudged)
            for rows in stack.enter_context(closing(graded)):
                # A supplement is no call, so it is a row only if something is wrong with it.
                rows = [row for row in rows if not (row.call and row.call.is_supplement) or row.result.has_trouble]
                self._totals.add(rows)
                yield map(self._totals.described, rows)
            # A task or a user's guard may change unseen, so only the user can say that it has not.
            is_repeatable = not self._task and all(runner.depends_on_config_alone() for runner in self._runners)
            if state and not (is_repeatable or self._task_version):
                state.close(forget=True)
        self.report.columns = {shown(column): field for column, field in self._columns.seen.items()}
        self.report.dataset_hash = self._dataset.hash or self._digest.hexdigest()
        self._totals.finish()

    def _context(self) -> str:
        """All that a result depends on but its row."""
        task = [self._task and self._task.identity, self._task_version]
        place = [str(file.resolve()) for file in self._dataset.files[:1]]
        return repr([place, [runner.describe() for runner in self._runners], task])

    def _read(self, count: int, state: State | None) -> Iterator[list[Row]]:
        """Rows with their hashes, which find earlier results and add up to the hash of rows that are in no file."""
        data = self._dataset
        wanted = filter(self._is_matched, data) if data.is_recording else iter(data)
        while rows := list(itertools.islice(wanted, count)):
            for row in rows if state or not data.hash else ():
                key = key_of(row, with_cells=self._task is not None)
                row.key = state.numbered(key) if state and self._task else key
                if not data.hash:
                    self._digest.update(key)
            yield rows

    def _is_matched(self, row: Row) -> bool:
        assert row.call
        is_matched = any(runner.matching(row.call) for runner in self._runners)
        if not is_matched and row.call.kind == "llm" and not row.call.is_supplement:
            self.report.unmatched += 1
        return is_matched


def evaluate(dataset: DatasetSource, config: Config = None, *, out: Paths = (), **options: Any) -> Report:
    """Runs the config's policies over a file or any iterable of rows. The options are those of `Experiment`."""
    return Experiment(dataset, config, **options).run(out)
