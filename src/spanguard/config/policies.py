"""Settings of policies, their guards and their result spans."""

import fnmatch
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from spanguard.common.errors import did_you_mean
from spanguard.config.section import Duration, Section, as_list
from spanguard.model.interaction import TARGETS, Kind, Target


def _boolean_as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _ordered(band: tuple[float, float]) -> tuple[float, float]:
    if not band[0] <= band[1]:
        raise ValueError("write the lower bound first")
    return band


def _evaluator(value: object) -> object:
    if not (isinstance(value, str) or callable(value)):
        raise ValueError("write an evaluator's slug or import path")
    return value


def _given(section: Section, keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if getattr(section, key) is not None]


Globs = Annotated[
    list[Annotated[str, BeforeValidator(_boolean_as_text)]], BeforeValidator(as_list), Field(min_length=1)
]
Kinds = Annotated[list[Kind], BeforeValidator(as_list), Field(min_length=1)]
Targets = Annotated[list[Target], BeforeValidator(as_list), Field(min_length=1)]
Band = Annotated[tuple[float, float], AfterValidator(_ordered)]
Share = Annotated[float, Field(ge=0, le=1)]
Action = Literal["allow", "block"]

MAX_NAME_LENGTH = 100
_TESTS = ("eq", "neq", "gt", "gte", "lt", "lte", "between", "is_true", "is_false")


class Condition(Section):
    """One test on one field of the evaluator's result, which decides whether a guard passes."""

    field: str = ""  # empty means the field of the evaluator's own condition
    eq: Any = None
    neq: Any = None
    gt: float | None = None
    gte: float | None = None
    lt: float | None = None
    lte: float | None = None
    between: Band | None = None
    is_true: bool | None = None
    is_false: bool | None = None

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if len(_given(self, _TESTS)) != 1:
            raise ValueError(f"set exactly one of {', '.join(_TESTS)}")
        return self

    @property
    def test(self) -> str:
        return _given(self, _TESTS)[0]


class FieldSource(Section):
    """The source of one of an evaluator's inputs."""

    attribute: str | None = None
    role: Literal["system", "user", "assistant", "tool"] | None = None  # the latest message with it
    value: str | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if len(_given(self, ("attribute", "role", "value"))) != 1:
            raise ValueError("set exactly one of attribute, role, value")
        return self


class EvaluatorSettings(Section):
    """An evaluator, what it reads, and when it passes."""

    evaluator: Annotated[str | Callable[..., Any], PlainValidator(_evaluator)]  # Python code may give a function
    targets: Targets | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    fields: dict[str, FieldSource] = Field(default_factory=dict)
    pass_when: Condition | None = None

    @property
    def slug(self) -> str:
        named = self.evaluator
        return named if isinstance(named, str) else getattr(named, "__name__", type(named).__name__)


class EscalationSettings(EvaluatorSettings):
    between: Band  # the first evaluator's scores that this one decides


class FindingRule(Section):
    """The findings for which every given key holds."""

    type: Globs | None = None
    target: Globs | None = None
    tool: Globs | None = None
    uses_tools: bool | None = None  # of the conversation
    supplied: bool | None = None  # the value also stands in a text that the model did not write

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not _given(self, tuple(FindingRule.model_fields)):
            raise ValueError("an empty rule would cover every finding; name a type, target or tool")
        for glob in self.target or ():
            if not fnmatch.filter(TARGETS, glob):
                raise ValueError(f"there is no target '{glob}'{did_you_mean(glob, TARGETS)}")
        return self


FindingRules = Annotated[list[FindingRule], BeforeValidator(as_list)]


class GuardSettings(EvaluatorSettings):
    name: str = Field("", max_length=MAX_NAME_LENGTH)
    enabled: bool = True
    blocks: bool = True
    mask: bool = False  # inline checks replace what it finds and go on
    high_risk: bool = False
    sample: Share = 1.0
    history: Literal["note", "fail"] = "note"
    note: FindingRules = Field(default_factory=list)  # findings that do not fail the guard
    ignore: FindingRules = Field(default_factory=list)  # matches that are no findings
    allow_fingerprints: list[str] = Field(default_factory=list)
    timeout: Annotated[Duration, Field(gt=0, le=3600)] | None = None
    concurrency: int = Field(16, ge=1, le=256)  # calls that a slow guard works on at once
    escalate: EscalationSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_slug_is_a_guard(cls, value: object) -> object:
        return {"evaluator": value} if isinstance(value, str) or callable(value) else value

    @property
    def label(self) -> str:
        return self.name or self.slug


class Selector(Section):
    """Calls for which every given key holds."""

    service: Globs | None = None
    model: Globs | None = None
    kind: Kinds | None = None
    attributes: dict[str, Globs] = Field(default_factory=dict)


class MatchSettings(Selector):
    exclude: Annotated[list[Selector], BeforeValidator(as_list)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _exclusions_name_something(self) -> Self:
        if not all(any(dict(each).values()) for each in self.exclude):
            raise ValueError("an empty 'exclude' would exclude every call; name a service, model, kind or attribute")
        return self


class PolicySettings(Section):
    guards: list[GuardSettings] = Field(min_length=1)
    match: MatchSettings = Field(default_factory=MatchSettings)
    sample: Share = 1.0
    fail_when: Literal["any", "all"] = "any"
    run: Literal["concurrently", "in_order"] = "concurrently"  # in_order stops at a failure that decides the policy
    alternate_response: str | None = None
    on_error: Action = "block"
    on_skip: Action | None = None  # None allows, except when a guard was shed

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        name, count = Counter(guard.label for guard in self.guards).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two guards are named '{name}'; give one of them another 'name'")
        return self


class ResultSettings(Section):
    detail: Literal["standard", "full", "findings"] = "standard"
    include_input: bool = False  # what a guard read, masked, on its span
    events: bool = False  # also send gen_ai.evaluation.result log records


# Tools exist to handle contact and bank details. One in an answer that nothing supplied is still a leak or made up.
_TOOL_DATA = ("EMAIL", "PHONE", "IP_ADDRESS", "IBAN")
DEFAULT_POLICY: dict[str, Any] = {
    "guards": [
        {
            "evaluator": "pii-detector",
            "note": [
                {
                    "type": list(_TOOL_DATA),
                    "uses_tools": True,
                    "target": ["input", "tool_call", "tool_result", "document"],
                },
                {"type": list(_TOOL_DATA), "uses_tools": True, "target": "output", "supplied": True},
            ],
        },
        "secrets-detector",
        "prompt-injection",
        "agent-hijack",
    ]
}


def default_policies() -> dict[str, PolicySettings]:
    return {"default": PolicySettings.model_validate(DEFAULT_POLICY)}
