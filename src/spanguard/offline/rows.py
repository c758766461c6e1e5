"""What becomes of a dataset's rows: the task answers them, and the guards judge their calls."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from spanguard.detectors.catalogue import ALL_TYPES
from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import STATUS_ORDER, Outcome
from spanguard.offline.calls import calls_of, last_question, unanswered
from spanguard.offline.cells import CellError, is_blank
from spanguard.offline.columns import Values
from spanguard.offline.dataset import Row
from spanguard.offline.replies import TaskError
from spanguard.offline.results import RowResult, masked_texts
from spanguard.offline.runner import RowRunner
from spanguard.offline.tasks import Task

Prepared = list[Interaction] | RowResult  # a row's calls, or why it has none

_NO_TEXT = RowResult("SKIPPED", problem="the row has no text")


class RowGrader:
    """Gives each row its verdict under the first runner, and under a second one that it is compared with."""

    def __init__(self, runners: Sequence[RowRunner], task: Task | None, given: Mapping[str, str]) -> None:
        self._runners, self._task, self._given = runners, task, given

    def grade(self, rows: list[Row]) -> list[Row]:
        """The same rows, each with its result."""
        prepared = list(map(self._answered if self._task else self._calls, rows))
        calls = [call for each in prepared if isinstance(each, list) for call in each]
        outcomes, *compared = (runner.evaluate(calls, recorded=rows[0].call is not None) for runner in self._runners)
        others, end = compared[0] if compared else [], 0
        for row, each in zip(rows, prepared, strict=True):
            if isinstance(each, list):
                start, end = end, end + len(each)
                each = self._result(row, outcomes[start:end], others[start:end])
            row.result = each
        return rows

    def with_texts(self, row: Row) -> RowResult:
        """Its result, with its id and texts."""
        if (result := row.result).has_texts:
            return result
        call = self._last_call(row)
        if not self._task:
            return _shown(row, result, call, Redactor(call))
        return _shown(row, result, replace(call, output=()), self._redactor_of_unanswered(call))

    def _last_call(self, row: Row) -> Interaction:
        return Interaction() if isinstance(calls := self._calls(row), RowResult) else calls[-1]

    def _redactor_of_unanswered(self, call: Interaction) -> Redactor:
        """The row gets no verdict, but what the fast guards conceal must still be hidden."""
        policies = [policy for runner in self._runners for policy in runner.policies]
        return _joined(Redactor(call), [each.evaluate(call, shed="slow") for each in policies])

    def _result(self, row: Row, outcomes: list[Outcome], others: list[Outcome]) -> RowResult:
        """Most rows are never shown, so their texts are masked now only if `with_texts` could not do it later."""
        result, every = self._runners[0].result_of(outcomes), outcomes + others
        if others:
            result = replace(result, other=self._runners[1].result_of(others))
        # The masker will see only the last call, so no other may have anything to hide or to show.
        types = ALL_TYPES if len(outcomes) == 1 else ()
        is_last_shown = len(outcomes) == 1 or result.status == "PASSED"
        if is_last_shown and not self._task and _conceal_only(types, every):
            return result
        shown = max(reversed(outcomes), key=lambda it: max((STATUS_ORDER[v.status] for v in it.verdicts), default=0))
        return _shown(row, result, shown.interaction, _joined(shown.redactor, every))

    def _calls(self, row: Row, values: Values | None = None) -> Prepared:
        if row.problem:
            return RowResult("ERROR", problem=row.problem)
        if values is None and row.call:
            return [row.call]
        try:
            return calls_of(values or row.values, self._given) or _NO_TEXT
        except (ValueError, TypeError, RecursionError) as error:
            return _unreadable(error)

    def _answered(self, row: Row) -> Prepared:
        assert self._task
        recorded = row.call
        if row.problem or (recorded and (recorded.kind != "llm" or recorded.is_supplement)):
            return self._calls(row)
        if recorded and "input" in recorded.missing:
            return RowResult("SKIPPED", problem="the recording lacks this call's input")
        try:
            values = unanswered(row.values)
            returned = self._task(values | last_question(values), row.cells or {})
        except TaskError as error:
            redactor = self._redactor_of_unanswered(self._last_call(row))
            return RowResult("ERROR", problem=f"the task failed: {redactor.quote(str(error))}")
        except (ValueError, TypeError, RecursionError) as error:
            return _unreadable(error)
        if not recorded:
            return self._calls(row, values | returned)
        answers = self._calls(row, returned)
        return [_with_answer(recorded, each) for each in answers] if isinstance(answers, list) else answers


def _with_answer(recorded: Interaction, answer: Interaction) -> Interaction:
    sent, documents = [*recorded.input, *answer.input], answer.documents or recorded.documents
    return replace(recorded, input=sent, output=answer.output, documents=documents, missing=(), failed=False)


def _conceal_only(types: Collection[str], outcomes: Sequence[Outcome]) -> bool:
    redactors = {outcome.redactor for outcome in outcomes for verdict in outcome.verdicts if not verdict.clean}
    return not redactors or all(it.is_complete and all(one.type in types for one in it.matches) for it in redactors)


def _joined(redactor: Redactor, outcomes: Sequence[Outcome]) -> Redactor:
    """One turn or config may hide what another shows."""
    joined = redactor.also(match for outcome in outcomes for match in outcome.redactor.matches)
    joined.is_complete = all(outcome.redactor.is_complete for outcome in outcomes)
    return joined


def _shown(row: Row, result: RowResult, call: Interaction, redactor: Redactor) -> RowResult:
    name = "" if is_blank(name := row.values.get("id")) else str(name)
    if not row.call:  # a recorded call has its span's ids
        name = redactor.text(name)
    return replace(result, has_texts=True, id=name, **masked_texts(call, redactor))


def _unreadable(error: Exception) -> RowResult:
    """A library's message may quote the row."""
    why = str(error) if isinstance(error, CellError) else type(error).__name__
    return RowResult("ERROR", problem=f"the row cannot be read: {why}")
