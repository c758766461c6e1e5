"""Checks JSON."""

from typing import Any

from pydantic import BaseModel, Field

from spanguard.common.errors import UsageError
from spanguard.evaluators.base import Condition, Environment, Evaluation, Evaluator, Subject
from spanguard.evaluators.builtin.text import FenceOptions, code_pieces, parse_json


class JsonValidator(Evaluator):
    """Checks that the text is JSON, and that it fits a JSON Schema if you give one.

    NaN, comments, trailing commas and nesting of about 900 levels or more are invalid. A schema's `$ref` must point
    inside it, its patterns are RE2, and its `format` is not checked.
    """

    class Options(FenceOptions):
        enable_schema_validation: bool | None = Field(None, description="On by default when there is a schema.")
        schema_string: str | dict[str, Any] | None = Field(None, description="A JSON Schema, as JSON text or as YAML.")

    class Result(BaseModel):
        is_valid_json: bool

    pass_when = Condition(field="is_valid_json", is_true=True)

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self._schema = None
        written = options.schema_string
        if options.enable_schema_validation and written in (None, ""):
            raise UsageError("enable_schema_validation needs a schema_string")
        if written and options.enable_schema_validation is not False:
            from spanguard.evaluators.builtin.json_schema import JsonSchema

            try:
                schema = parse_json(written) if isinstance(written, str) else written
            except ValueError as error:
                raise UsageError(f"schema_string: not JSON: {error}") from None
            self._schema = JsonSchema(schema, "schema_string")

    def evaluate(self, subject: Subject) -> Evaluation:
        problem = next(filter(None, map(self._problem, code_pieces(subject, self.options, "json"))), "")
        return Evaluation(self.Result(is_valid_json=not problem), explanation=problem)

    def _problem(self, text: str) -> str:
        try:
            value = parse_json(text)
        except ValueError as error:
            return f"not JSON: {error}"
        return self._schema.problem(value) if self._schema else ""
