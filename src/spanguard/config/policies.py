"""Settings of policies, their guards and their result spans."""

from typing import Any, Literal

from pydantic import Field

from spanguard.config.section import Section
from spanguard.model.interaction import Target


class Condition(Section):
    """When a guard passes: one test on one field of the evaluator's result."""

    field: str
    eq: Any = None
    neq: Any = None
    gt: float | None = None
    gte: float | None = None
    lt: float | None = None
    lte: float | None = None
    between: tuple[float, float] | None = None
    is_true: bool | None = None
    is_false: bool | None = None


class GuardSettings(Section):
    evaluator: str
    name: str = ""
    targets: list[Target] | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    pass_when: Condition | None = None
    allow_fingerprints: list[str] = Field(default_factory=list)


class PolicySettings(Section):
    guards: list[GuardSettings]


class ResultSettings(Section):
    detail: Literal["standard", "full", "findings"] = "standard"


def default_policies() -> dict[str, PolicySettings]:
    slugs = ("pii-detector", "secrets-detector", "prompt-injection")
    return {"default": PolicySettings(guards=[GuardSettings(evaluator=slug) for slug in slugs])}
