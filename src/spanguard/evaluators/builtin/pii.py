"""The PII evaluator."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from spanguard.common.errors import UsageError
from spanguard.detectors.catalogue import NAME_TYPES, PEOPLE_TYPES, PII_TYPES, types_named
from spanguard.detectors.rules import disjoint
from spanguard.detectors.supplied import Supplied
from spanguard.evaluators.base import Condition, Environment, Evaluation, Match
from spanguard.evaluators.builtin.sensitive import DEFAULT_THRESHOLD, SensitiveOptions, SensitiveScanner, described
from spanguard.evaluators.local.entities import NameFinder
from spanguard.model.interaction import Interaction, Passage
from spanguard.model.verdict import Lane

_MODEL_DEFAULTS = frozenset({"PERSON", "LOCATION"})


class PiiDetector(SensitiveScanner):
    """Finds emails, phone numbers, payment cards, IBANs, public IP addresses and national ids."""

    class Options(SensitiveOptions):
        probability_threshold: float = Field(DEFAULT_THRESHOLD, ge=0, le=1, description="The lowest score that counts.")
        ignore_echo: bool = Field(
            False, description="Pass output that only repeats a value from the user or the system."
        )
        model: str | None = Field(
            None, description="An ONNX token classifier for names and places: a hub name or folder."
        )

    class Result(BaseModel):
        has_pii: bool
        reason: str
        types: list[str]

    targets = ("input", "output", "tool_call", "tool_result", "document")
    pass_when = Condition(field="has_pii", is_false=True)

    @classmethod
    def lane_for(cls, options: Options) -> Lane:
        return "slow" if options.model else "fast"

    def __init__(self, options: Options, environment: Environment) -> None:
        known = PII_TYPES | PEOPLE_TYPES | NAME_TYPES
        chosen = None if options.entities is None else types_named(options.entities, known)
        if chosen and (only_by_model := chosen & NAME_TYPES - PEOPLE_TYPES) and not options.model:
            raise UsageError(f"entity {min(only_by_model)} needs the option 'model', an ONNX token classifier")
        types = chosen or (PII_TYPES | _MODEL_DEFAULTS if options.model else PII_TYPES)
        rule_types = types - NAME_TYPES if options.model else types
        super().__init__(options, environment, rule_types, options.probability_threshold)
        self.cacheable = not options.ignore_echo
        self._last_supplied: tuple[list[str], Supplied] | None = None  # one call's passages are scanned in a row
        by_rule = self._find_by_rule = self._find
        if options.model:
            by_model = NameFinder(environment, options.model, types, self._threshold)
            self._find = lambda text: disjoint(by_rule(text) + by_model(text))
            self.screen = ()

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        matches = super().scan(passage, interaction)
        if matches and self.options.ignore_echo and passage.target in ("output", "tool_call"):
            supplied = self._supplied(interaction)
            return [match for match in matches if not supplied.has(match.type, match.value)]
        return matches

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        reason = described(matches)
        types = sorted({match.type for match in matches})
        result = self.Result(has_pii=bool(matches), reason=reason or "No PII found", types=types)
        return Evaluation(result, max((match.score for match in matches), default=0.0), reason, matches)

    def _supplied(self, interaction: Interaction) -> Supplied:
        texts = [message.text for message in interaction.input if message.role in ("user", "system")]
        last = self._last_supplied
        if last is None or last[0] != texts:
            last = self._last_supplied = texts, Supplied(texts, self._find_by_rule, (interaction.tenant, self))
        return last[1]
