"""What the console knows of a guard from its settings alone. No user code is imported, and no model is loaded."""

from collections.abc import Sequence
from typing import NamedTuple

from spanguard.config.policies import Condition, GuardSettings
from spanguard.evaluators.base import Evaluator
from spanguard.evaluators.registry import BUILT_IN, find_evaluator
from spanguard.model.interaction import TARGETS, Target

_COMPARISONS = ("lt", "lte", "gt", "gte")
# Evaluators whose true-or-false result compares their score with an option: that option, and the test that passes.
_THRESHOLD_OPTIONS = {
    "pii-detector": ("probability_threshold", "lt"),
    "prompt-injection": ("threshold", "lt"),
    "agent-hijack": ("threshold", "lt"),
    "toxicity-detector": ("threshold", "lt"),
    "sexism-detector": ("threshold", "lt"),
    "agent-tool-trajectory": ("threshold", "gte"),
    "answer-relevancy": ("threshold", "gte"),
}
_SCORE_ONLY_WHAT_THEY_REPORT = ("pii-detector", "prompt-injection")


class Threshold(NamedTuple):
    """The comparison by which a guard's score decides its verdict."""

    field: str
    test: str  # the one that passes
    threshold: float
    setting: str  # where it is changed
    known_from: float | None = None  # scores below it were recorded as 0


def builtin_evaluator(slug: object) -> type[Evaluator] | None:
    return find_evaluator(slug) if isinstance(slug, str) and slug in BUILT_IN else None


def targets_of(guard: GuardSettings) -> Sequence[Target]:
    """The kinds of text that it reads. Users' own code may read any."""
    evaluator = builtin_evaluator(guard.evaluator)
    return guard.targets or (evaluator.targets if evaluator else TARGETS)


def threshold_of(guard: GuardSettings, condition: Condition) -> Threshold | None:
    """None if more than one number decides, so that counts of scores cannot tell what a rerun would give."""
    if guard.escalate:
        return None
    evaluator = builtin_evaluator(guard.evaluator)
    options = dict(evaluator.Options.model_validate(guard.options)) if evaluator else {}
    option, test = _THRESHOLD_OPTIONS.get(str(guard.evaluator), ("", ""))
    floor = options[option] if guard.evaluator in _SCORE_ONLY_WHAT_THEY_REPORT else None
    if evaluator and "judge" in options and "threshold" in options and not guard.pass_when:
        rubric = getattr(evaluator, "rubric", None)
        field, meaning = next(iter((rubric.result if rubric else options["result"]).items()))
        if meaning == "inverse":  # the judge's score turned round, as for the share of an answer that is made up
            return Threshold(field, "lte", round(1 - options["threshold"], 6), "pass_when")
        return Threshold("score", "gte", options["threshold"], "options.threshold")
    if condition.test in _COMPARISONS:
        return Threshold(condition.field, condition.test, getattr(condition, condition.test), "pass_when", floor)
    if evaluator and option and condition == evaluator.pass_when:
        return Threshold("score", test, options[option], f"options.{option}", floor)
    return None
