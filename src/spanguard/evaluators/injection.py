"""The prompt-injection evaluator."""

from collections.abc import Sequence

import re2
from pydantic import BaseModel, Field

from spanguard.config.policies import Condition
from spanguard.config.section import Section
from spanguard.evaluators.base import Evaluation, Match, Scanner
from spanguard.model.interaction import Interaction, Passage

_OVERRIDE = (
    r"(?i)\b(?:ignore|disregard|forget) (?:all |your |the )*(?:previous |prior |earlier |above )?instructions"
    r"|\b(?:print|reveal|show me) your system prompt"
)
_PATTERN = re2.compile(_OVERRIDE)


class InjectionOptions(Section):
    threshold: float = Field(0.7, ge=0, le=1)


class InjectionResult(BaseModel):
    has_injection: bool


class PromptInjection(Scanner):
    """Finds attempts to take over the model, from users and inside tool results and documents."""

    slug = "prompt-injection"
    Options = InjectionOptions
    Result = InjectionResult
    inputs = {"prompt": "targets"}  # noqa: RUF012
    targets = ("input", "tool_result", "document")
    pass_when = Condition(field="has_injection", is_false=True)
    screen = (_OVERRIDE,)

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        return [Match(passage, *found.span(), "override", "high") for found in _PATTERN.finditer(passage.text)]

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        return Evaluation(InjectionResult(has_injection=bool(matches)), float(bool(matches)), matches=matches)
