"""What an experiment adds up to. Its size does not depend on the number of rows."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from spanguard.common.errors import UsageError
from spanguard.model.verdict import Status
from spanguard.offline.cells import is_blank
from spanguard.offline.dataset import Row
from spanguard.offline.results import RowResult
from spanguard.offline.runner import RowRunner
from spanguard.offline.tuning import Confusion, Sweep, binned, read_label, sweep

MOST_EXAMPLES = 100


@dataclass
class GuardReport:
    """One guard's totals."""

    statuses: Counter[Status] = field(default_factory=Counter)
    labels: Confusion | None = None
    sweep: Sweep | None = None


@dataclass
class Report:
    """An experiment's totals, with the first rows of each kind."""

    policies: Mapping[str, str]  # their hashes, by name
    guards: Mapping[str, GuardReport]
    false_alarm_rate: float
    dataset: str = ""
    dataset_hash: str = ""
    columns: Mapping[str, str | None] = field(default_factory=dict)  # the field that each gave, if any
    task: str = ""
    rows: int = 0
    reused: int = 0  # rows whose result an earlier run had left
    partial: int = 0  # PASSED rows of which a guard read only a part
    unmatched: int = 0  # recorded calls that no policy matches; they are not among the rows
    statuses: Counter[Status] = field(default_factory=Counter)
    labels: Confusion | None = None  # of the policies as a whole
    failures: list[RowResult] = field(default_factory=list)  # the first rows that did not pass
    mistakes: list[RowResult] = field(default_factory=list)  # the first rows that disagree with their label
    compared: Mapping[str, str] = field(default_factory=dict)
    changes: Counter[tuple[Status, Status]] = field(default_factory=Counter)
    changed: list[RowResult] = field(default_factory=list)  # the first rows whose verdict changes
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> int:
        """A row that is ERROR or SKIPPED, or that was read only in part, has not passed."""
        return self.statuses["PASSED"] - self.partial

    @property
    def pass_rate(self) -> float:
        return self.passed / self.rows if self.rows else 0.0

    def passes(self, share: float = 1.0) -> bool:
        return self.rows > 0 and self.pass_rate >= share


class ExperimentTotals:
    """Adds rows' results to a report. `with_texts` gives the result of a row that is shown."""

    def __init__(
        self,
        runner: RowRunner,
        with_texts: Callable[[Row], RowResult],
        positive: str | None,
        false_alarm_rate: float,
    ) -> None:
        self.report = Report(runner.versions, {name: GuardReport() for name in runner.guards}, false_alarm_rate)
        self._runner, self._with_texts, self._positive = runner, with_texts, positive
        self._scores: dict[str, Counter[tuple[float, bool]]] = {name: Counter() for name in runner.guards}
        self._unclear = self._foreign = 0

    def described(self, row: Row) -> RowResult:
        """The result of a row that was added, as it is shown."""
        label = read_label(row.values.get("label"), self._positive)
        return replace(self._with_texts(row), number=row.number, label=label)

    def add(self, rows: Sequence[Row]) -> None:
        report = self.report
        for result, same in itertools.groupby([row.result for row in rows]):  # most share theirs with the row before
            count = len(list(same))
            report.statuses[result.status] += count
            if result.status == "PASSED" and result.partial:
                report.partial += count
            for guard in result.guards.values():
                report.guards[guard.name].statuses[guard.status] += count
            if change := result.change:
                report.changes[change.old, change.new] += count
        for number, row in enumerate(rows, report.rows + 1):
            row.number, result = number, row.result
            if row.is_reused:
                report.reused += 1
            if not result.has_passed:
                self._keep(report.failures, row)
            if result.other and result.change:
                self._keep(report.changed, row)
            if "label" in row.values and self._is_wrong(row.values, result):
                self._keep(report.mistakes, row)
        report.rows += len(rows)

    def _keep(self, examples: list[RowResult], row: Row) -> None:
        if len(examples) < MOST_EXAMPLES:
            examples.append(self.described(row))

    def _is_wrong(self, values: Mapping[str, Any], result: RowResult) -> bool:
        """Counts the row's label. It is about the guard that the row names, or else about all."""
        if (label := read_label(values["label"], self._positive)) is None:
            if not is_blank(values["label"]):
                self._unclear += 1
            return False
        names, flagged = list(self.report.guards), result.status == "FAILED"
        if is_blank(named := values.get("guard")):
            self.report.labels = self.report.labels or Confusion()
            self.report.labels.add(flagged, label)
        else:
            names = [name for name, guard in self._runner.guards.items() if guard.name == named]
            own = self._runner.name_of(str(values.get("policy")), str(named))
            names = [own] if own in names else names
            if not names:
                self._foreign += 1
            flagged = any(result.guards[name].status == "FAILED" for name in names if name in result.guards)
        for name in names:
            totals, guard = self.report.guards[name], result.guards.get(name)
            totals.labels = totals.labels or Confusion()
            totals.labels.add(guard is not None and guard.status == "FAILED", label)
            if guard and guard.score is not None:
                self._scores[name][binned(guard.score), label] += 1
        return bool(names) and flagged != label

    def finish(self) -> None:
        report = self.report
        if not report.rows:
            why = "no policy matches any of its calls" if report.unmatched else "there are no LLM calls in it"
            raise UsageError(f"{report.dataset}: {why}")
        for name, guard in self._runner.guards.items():
            report.guards[name].sweep = sweep(guard, self._scores[name], report.false_alarm_rate)
        counted = {
            "Labels that are neither 1 nor 0 (name the one to flag with --positive)": self._unclear,
            "Labels for a guard that did not run": self._foreign,
            "Calls that no policy matches": report.unmatched,
        }
        report.notes += [f"{what}: {count:,}, left out." for what, count in counted.items() if count]
