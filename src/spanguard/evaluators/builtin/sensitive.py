"""What the PII and secrets evaluators share."""

from collections import Counter
from collections.abc import Callable, Sequence

from pydantic import Field

from spanguard.detectors.allow_list import AllowList
from spanguard.detectors.catalogue import PEOPLE_TYPES, rule_set
from spanguard.detectors.hints import hint
from spanguard.detectors.rules import Hit
from spanguard.evaluators.base import Environment, Match, Scanner, Section
from spanguard.model.interaction import Interaction, Passage
from spanguard.model.verdict import Severity

DEFAULT_THRESHOLD = 0.7  # above the score of a value that was cut short, and below all others

_CONTACT_DETAILS: dict[str, Severity] = dict.fromkeys(
    ("EMAIL", "PHONE", "IP_ADDRESS", "PERSON", "STREET_ADDRESS", "BIRTH_DATE", "LOCATION", "ORGANIZATION"), "low"
)


class SensitiveOptions(Section):
    entities: tuple[str, ...] | None = Field(None, description="The types to find. By default, all.")
    allow: tuple[str, ...] = Field((), description="Values to let through, or patterns of them.")
    count_placeholders: bool | None = Field(
        None, description="Count `[masked:TYPE]` as a finding. By default, only `scan` and `eval` do."
    )


class SensitiveScanner(Scanner):
    """Finds the values that the masker would replace."""

    conceals = True
    cacheable = True
    masks_history = True

    def __init__(
        self, options: SensitiveOptions, environment: Environment, types: frozenset[str], threshold: float
    ) -> None:
        super().__init__(options, environment)
        counts = environment.count_placeholders if options.count_placeholders is None else options.count_placeholders
        rules = rule_set(types, placeholders=counts)
        self.screen = rules.screen
        # detectors/unfinished.py knows the values that have spaces. What is a name depends on the whole text.
        self.hold_back = 0 if types.isdisjoint(PEOPLE_TYPES) else None
        self._find: Callable[[str], list[Hit]] = rules.find
        self._threshold = self.score_floor = threshold
        self._allowed = AllowList(options.allow) if options.allow else None

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        matches = []
        for start, end, type, score in self._find(passage.text):
            value = passage.text[start:end]
            if score >= self._threshold and not (self._allowed and self._allowed.allows(type, value)):
                severity = _CONTACT_DETAILS.get(type, "high")
                matches.append(Match(passage, start, end, type, severity, score, hint(type, value)))
        return matches


def described(matches: Sequence[Match]) -> str:
    """Such as "Found CREDIT_CARD, EMAIL (2)"."""
    counts = sorted(Counter(match.type for match in matches).items())
    listed = ", ".join(type if count == 1 else f"{type} ({count})" for type, count in counts)
    return f"Found {listed}" if listed else ""
