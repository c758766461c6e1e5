"""Compares the tool calls that an agent made with those expected."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from spanguard.common.errors import UsageError
from spanguard.evaluators.base import Condition, Environment, Evaluation, Evaluator, Section, Subject
from spanguard.evaluators.builtin.text import canonical_json, json_or_text

_Call = tuple[str, str]  # the name, and the arguments if they count


class ToolTrajectory(Evaluator):
    """Scores the share of expected tool calls that were made."""

    class Options(Section):
        threshold: float = Field(1.0, ge=0, le=1, description="The lowest score that passes.")
        order_sensitive: bool = Field(False, description="Counts only calls made in the expected order.")
        mismatch_sensitive: bool = Field(False, description="Lowers the score for each call that was not expected.")
        input_params_sensitive: bool = Field(False, description="Counts only calls with the expected arguments.")
        expected: list[Any] | None = Field(
            None, description="Names or `{name, input}`, in place of `expected_tool_calls`."
        )

    class Result(BaseModel):
        success: bool
        score: float
        reason: str

    inputs = {"executed_tool_calls": "tool_calls", "expected_tool_calls": "given"}  # noqa: RUF012
    targets = ("tool_call",)
    pass_when = Condition(field="success", is_true=True)

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self._expected = None
        if options.expected is not None:
            self.inputs = {"executed_tool_calls": "tool_calls"}
            try:
                self._expected = self._calls(options.expected, "expected")
            except ValueError as error:
                raise UsageError(str(error)) from None

    def evaluate(self, subject: Subject) -> Evaluation:
        made = self._calls(json_or_text(subject.inputs["executed_tool_calls"]), "executed_tool_calls")
        if (expected := self._expected) is None:
            expected = self._calls(json_or_text(subject.inputs["expected_tool_calls"]), "expected_tool_calls")
        matched = (Counter(made) & Counter(expected)).total()
        unexpected = len(made) - matched
        if self.options.order_sensitive:
            matched = _common_in_order(made, expected)
        out_of = len(expected) + unexpected if self.options.mismatch_sensitive else len(expected)
        score = matched / out_of if out_of else 1.0
        reason = f"{matched} of {len(expected)} expected calls were made, and {unexpected} others"
        result = self.Result(success=score >= self.options.threshold, score=score, reason=reason)
        return Evaluation(result, score, reason)

    def _calls(self, listed: object, where: str) -> list[_Call]:
        calls = []
        for item in listed if isinstance(listed, list) else [None]:
            match item:
                case str(name):
                    arguments = None
                case {"function": {"name": str(name), **call}} | {"name": str(name), **call}:
                    arguments = next((call[key] for key in ("input", "arguments", "args") if key in call), None)
                case _:
                    raise ValueError(f"{where}: should be a JSON list of {{name, input}}")
            arguments = json_or_text(arguments) if isinstance(arguments, str) else arguments
            calls.append((name, canonical_json(arguments or {}) if self.options.input_params_sensitive else ""))
        return calls


def _common_in_order(one: Sequence[_Call], other: Sequence[_Call]) -> int:
    """The length of the longest common subsequence, by Hyyrö's method: each row of the table is one integer."""
    places: dict[_Call, int] = defaultdict(int)
    for position, call in enumerate(other):
        places[call] |= 1 << position
    row = full = (1 << len(other)) - 1
    for call in one:
        matched = row & places.get(call, 0)
        row = ((row + matched) | (row - matched)) & full
    return len(other) - row.bit_count()
