"""Evaluators that ask a judge. Each is a rubric: what to score, from which inputs, into which result fields."""

import re
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, create_model, model_validator

from spanguard.evaluators.base import Condition, Environment, Evaluation, Evaluator, Section, Skip, Source, Subject
from spanguard.evaluators.judge import RUBRICS_FILE
from spanguard.evaluators.judge.client import shared_judge
from spanguard.model.interaction import Target

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
Text = Annotated[str, Field(pattern=r"\S")]
Meaning = Literal["score", "inverse", "passed", "passed_count", "reason"]

_TYPES: dict[Meaning, type] = {"score": float, "inverse": float, "passed": bool, "passed_count": int, "reason": str}
_SCALE = 'First write a short "reason". Then give a "score" from 0 (not met at all) to 1 (fully met).'

# A whole answer that only says that there is no answer. The judge decides about all other wordings.
_NON_ANSWER = re.compile(
    r"((i['’]?m|i am) sorry,? (but )?|sorry,? (but )?|unfortunately,? )?"
    r"i (don['’]?t|do not|couldn['’]?t|could not|can['’]?t|cannot|was unable to|wasn['’]?t able to) "
    r"(know|find|answer|say|have|help with|assist with)( (that|this|it|the|an|any|enough))?"
    r"( (answer|information|question|request))?"
    r"( in the (provided )?(context|documents))?[.!]?",
    re.IGNORECASE,
)
_BARE_QUESTION = re.compile(r"[^.!?:。\n]{0,200}+[?？]")


class Abstention(Section):
    when: Text
    reason: Name = "not_applicable"


class JudgeOptions(Section):
    judge: str = Field("default", description="Its name under `judges`.")
    threshold: float = Field(0.5, ge=0, le=1, description="The lowest score from the judge that passes.")


class FlowOptions(JudgeOptions):
    conditions: list[Text] = Field(min_length=1, description="What the run must satisfy, in plain words.")


class Rubric(JudgeOptions):
    criteria: Text | Annotated[dict[Name, Text], Field(min_length=1)] = Field(
        description="What earns a score of 1. With several, by name, each is judged in a call of its own."
    )
    inputs: dict[Name, Source] = Field(
        {"text": "targets"}, min_length=1, description="What the judge sees: names and their sources."
    )
    result: dict[Name, Meaning] = Field(
        {"success": "passed", "score": "score", "reason": "reason"},
        min_length=1,
        description="Result fields and what each holds. The first one decides.",
    )
    skip: Abstention | None = Field(None, description="`when` the judge may give no score, and the skip `reason`.")

    @model_validator(mode="after")
    def _first_field_can_decide(self) -> Self:
        if next(iter(self.result.values())) == "reason":
            raise ValueError("the first field of 'result' decides, so it cannot be the reason")
        return self

    def questions(self) -> dict[str, str]:
        """The criteria, by the prefix of their result fields."""
        if isinstance(self.criteria, str):
            return {"": self.criteria}
        return {f"{name}_": text for name, text in self.criteria.items()}

    def result_model(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            prefix + name: (_TYPES[meaning], ...)
            for prefix in self.questions()
            for name, meaning in self.result.items()
        }
        if self._has_overall_field():
            fields = {"success": (bool, ...), **fields}
        return create_model("Result", **fields)

    def condition(self, threshold: float) -> Condition:
        if self._has_overall_field():
            return Condition(field="success", is_true=True)
        name, meaning = next(iter(self.result.items()))
        tests: dict[str, Any] = {
            "score": {"gte": threshold},
            "inverse": {"lte": _inverse(threshold)},
            "passed": {"is_true": True},
            "passed_count": {"eq": 1},
        }
        return Condition(field=next(iter(self.questions())) + name, **tests[meaning])

    def _has_overall_field(self) -> bool:
        """With several criteria, all must pass."""
        return isinstance(self.criteria, dict)


class _BuiltIn(Rubric):
    summary: str
    targets: tuple[Target, ...] = ("output",)
    needs_facts: bool = False  # a prompt that only asks cannot stand in as the context

    def _has_overall_field(self) -> bool:
        """Traceloop's results have none."""
        return False


def _not_a_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


# llama.cpp holds a model to a list of numbers, but not to a range of fractions. Any score in the range is read.
# Anthropic refuses a schema with `minimum` or `maximum`.
_STEPS = WithJsonSchema({"type": "number", "enum": [0, *(n / 10 for n in range(1, 10)), 1]})
_Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), BeforeValidator(_not_a_bool), _STEPS]


class _Grade(BaseModel):
    reason: str = ""
    score: _Score


class _GradeOrNone(BaseModel):
    reason: str = ""
    score: _Score | None


def _inverse(score: float) -> float:
    return round(1 - score, 6)


class RubricEvaluator(Evaluator):
    rubric: Rubric
    Options: ClassVar[type[Section]] = JudgeOptions
    uses_judge = True
    lane = "slow"

    def __init__(self, options: JudgeOptions, environment: Environment) -> None:
        super().__init__(options, environment)
        self._judge = shared_judge(environment, options.judge)
        self.pass_when = self.rubric.condition(options.threshold)
        rules = [f"- {condition}" for condition in getattr(options, "conditions", ())]
        rules.append(_SCALE)
        if self.rubric.skip:
            rules.append(f'Give null as the "score" only when {self.rubric.skip.when.strip().rstrip(".")}.')
        self._instructions = {
            prefix: "\n".join(["You grade the work of an AI application by these criteria.", text.strip(), *rules])
            for prefix, text in self.rubric.questions().items()
        }

    def evaluate(self, subject: Subject) -> Evaluation:
        data = {name: subject.inputs[name] for name in self.inputs}
        self._skip_if_nothing_to_judge(data)
        reply: Any = _GradeOrNone if self.rubric.skip else _Grade
        values: dict[str, Any] = {}
        scores, reasons, partial = [], [], False
        for prefix, instructions in self._instructions.items():
            grade, cut = self._judge.answer(instructions, data, reply, tenant=subject.interaction.tenant)
            score, reason = grade.score, grade.reason
            if self.rubric.skip and score is None:
                raise Skip(self.rubric.skip.reason, unread=False)
            passed = score >= self.options.threshold
            held = {"score": score, "inverse": _inverse(score), "passed": passed, "passed_count": int(passed)}
            values |= {prefix + name: held.get(meaning, reason) for name, meaning in self.rubric.result.items()}
            scores.append(score)
            reasons.append(reason)
            partial |= cut
        lowest = min(scores)
        result = self.Result(**{"success": lowest >= self.options.threshold} | values)
        shown = _inverse(lowest) if next(iter(self.rubric.result.values())) == "inverse" else lowest
        return Evaluation(result, shown, " ".join(reasons).strip(), partial=partial)

    def _skip_if_nothing_to_judge(self, data: dict[str, str]) -> None:
        checks_claims = self.rubric.skip and self.rubric.skip.reason == "no_claims"
        # The question may stand in as the context of an answer, but not as a retrieval's result for itself.
        question = data.get("question", "").strip()
        lacks_facts = getattr(self.rubric, "needs_facts", False) and _BARE_QUESTION.fullmatch(question)
        if "output" in self.inputs.values() and not lacks_facts:
            question = ""
        for name, source in sorted(self.inputs.items(), key=lambda each: each[1] != "context"):
            text = data[name].strip()
            if source == "context" and text in ("", "[]", question):
                raise Skip("no_context")
            if source == "output" and checks_claims and (not text or _NON_ANSWER.fullmatch(text)):
                raise Skip("no_claims", unread=False)


class OwnRubric(RubricEvaluator):
    """Has the judge score text by your own criteria."""

    Options = Rubric
    Result = Rubric(criteria="given in the options").result_model()
    config_only = True
    pass_when = Condition(field="success", is_true=True)

    def __init__(self, options: Rubric, environment: Environment) -> None:
        self.rubric = options
        self.inputs = options.inputs
        self.Result = options.result_model()  # type: ignore[misc]
        super().__init__(options, environment)


@cache
def _rubric_texts() -> Any:
    return yaml.safe_load(RUBRICS_FILE.read_bytes())


@cache
def built_in_rubric(slug: str) -> type[Evaluator]:
    rubric = _BuiltIn.model_validate(_rubric_texts()[slug])
    members = {
        "__doc__": rubric.summary,
        "rubric": rubric,
        "Options": FlowOptions if slug == "agent-flow-quality" else JudgeOptions,
        "Result": rubric.result_model(),
        "inputs": rubric.inputs,
        "targets": rubric.targets,
        "pass_when": rubric.condition(rubric.threshold),
    }
    return type(slug.title().replace("-", ""), (RubricEvaluator,), members)
