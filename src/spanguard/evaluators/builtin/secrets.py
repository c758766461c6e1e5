"""The secrets evaluator."""

from collections.abc import Sequence

from pydantic import BaseModel

from spanguard.detectors.catalogue import SECRET_TYPES, types_named
from spanguard.evaluators.base import Condition, Environment, Evaluation, Match
from spanguard.evaluators.builtin.sensitive import DEFAULT_THRESHOLD, SensitiveOptions, SensitiveScanner, described
from spanguard.model.interaction import TARGETS


class SecretsDetector(SensitiveScanner):
    """Finds providers' keys, private keys, JWTs, and credentials in URLs, headers and assignments."""

    class Result(BaseModel):
        has_secret: bool
        types: list[str]

    Options = SensitiveOptions
    targets = TARGETS
    pass_when = Condition(field="has_secret", is_false=True)

    def __init__(self, options: SensitiveOptions, environment: Environment) -> None:
        types = SECRET_TYPES if options.entities is None else types_named(options.entities, SECRET_TYPES)
        super().__init__(options, environment, types, DEFAULT_THRESHOLD)

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        result = self.Result(has_secret=bool(matches), types=sorted({match.type for match in matches}))
        return Evaluation(result, max((match.score for match in matches), default=0.0), described(matches), matches)
