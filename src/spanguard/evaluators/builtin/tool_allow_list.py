"""Checks which tools a model calls, and with what."""

from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from spanguard.evaluators.base import Condition, Environment, Evaluation, Evaluator, Section, Subject
from spanguard.evaluators.builtin.json_schema import JsonSchema
from spanguard.evaluators.builtin.text import is_among, parse_json
from spanguard.model.messages import ToolCall


class ToolAllowList(Evaluator):
    """Checks that each tool call is to a listed tool, with arguments that fit its schema.

    Set `tools`, `schemas` or both.
    """

    class Options(Section):
        tools: list[str] = Field(default_factory=list, description="Allowed names; `*` stands for any text.")
        schemas: dict[str, dict[str, Any]] = Field(
            default_factory=dict,
            description="A JSON Schema for the arguments, by tool name. These tools are allowed too.",
        )

        @model_validator(mode="after")
        def _lists_something(self) -> Self:
            if not self.model_fields_set:
                raise ValueError("set 'tools' or 'schemas'; `tools: []` allows no tool")
            return self

    class Result(BaseModel):
        is_allowed: bool
        violation_count: int

    inputs = {}  # noqa: RUF012
    targets = ("tool_call",)
    pass_when = Condition(field="is_allowed", is_true=True)

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self._schemas = {name: JsonSchema(schema, f"schemas.{name}") for name, schema in options.schemas.items()}

    def evaluate(self, subject: Subject) -> Evaluation:
        calls = {(call.name, call.arguments): call for call in subject.interaction.own_tool_calls()}
        problems = [problem for call in calls.values() if (problem := self._problem(call))]
        result = self.Result(is_allowed=not problems, violation_count=len(problems))
        return Evaluation(result, explanation="; ".join(problems[:5]))

    def _problem(self, call: ToolCall) -> str:
        if call.name not in self._schemas:
            return "" if is_among(call.name, self.options.tools) else f"'{call.name[:100]}' is not an allowed tool"
        try:
            problem = self._schemas[call.name].problem(parse_json(call.arguments.strip() or "{}"))
        except ValueError:
            problem = "they are not JSON"
        return problem and f"arguments of '{call.name}': {problem}"
