"""The PII evaluator."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from spanguard.config.policies import Condition
from spanguard.config.section import Section
from spanguard.detectors.allow_list import AllowList
from spanguard.detectors.catalogue import PII_TYPES, rule_set, types_named
from spanguard.evaluators.base import Environment, Evaluation, Match, Scanner
from spanguard.model.interaction import Interaction, Passage


class PiiOptions(Section):
    probability_threshold: float = Field(0.7, ge=0, le=1)
    entities: tuple[str, ...] | None = None
    allow: tuple[str, ...] = ()


class PiiResult(BaseModel):
    has_pii: bool
    reason: str


class PiiDetector(Scanner):
    """Finds emails, phone numbers, payment cards, IBANs, public IP addresses and national ids."""

    slug = "pii-detector"
    Options = PiiOptions
    Result = PiiResult
    targets = ("input", "output", "tool_call", "tool_result", "document")
    pass_when = Condition(field="has_pii", is_false=True)

    def __init__(self, options: PiiOptions, environment: Environment) -> None:
        super().__init__(options, environment)
        self._rules = rule_set(PII_TYPES if options.entities is None else types_named(options.entities, PII_TYPES))
        self._allowed = AllowList(options.allow)
        self.screen = self._rules.screen

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        return [
            Match(passage, start, end, type, "low" if type == "EMAIL" else "high", score)
            for start, end, type, score in self._rules.find(passage.text)
            if not self._allowed.allows(type, passage.text[start:end])
        ]

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        reason = ", ".join(sorted({match.type for match in matches}))
        return Evaluation(PiiResult(has_pii=bool(matches), reason=reason), float(bool(matches)), reason, matches)
