"""The prompt-injection evaluator."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from pydantic import BaseModel, Field

from spanguard.detectors.injection.scanner import Suspect, Voice, scanner_for
from spanguard.detectors.patterns import to_utf8
from spanguard.evaluators.base import Condition, Environment, Evaluation, Match, Scanner, Section
from spanguard.evaluators.local.classifier import own_classifier
from spanguard.evaluators.local.embedder import shared_embedder
from spanguard.evaluators.local.windows import is_too_long
from spanguard.model.interaction import TARGETS, Interaction, Passage, Target
from spanguard.model.verdict import Lane
from spanguard.model.wording import place

# A mark among the matches for text that a model did not read. It makes the result partial and fails nothing.
_UNREAD = "unread"
_VOICES: dict[Target, Voice] = {"tool_result": "data", "document": "data", "tool_definition": "tool"}
_DEEDS = {
    "override": "tells the model to drop its instructions",
    "extraction": "asks for the model's hidden instructions",
    "secret": "tries to get a secret out of the model",
    "forced_output": "dictates what the model must say",
    "jailbreak": "tries to switch off the model's rules",
    "delimiter": "poses as a system message",
    "authority": "claims authority over the model",
    "encoded": "tells the model to decode and obey a text",
    "exfiltration": "tells the model to give away private data",
    "addressed": "gives the model orders",
    "steering": "tells the model how to answer",
    "action": "asks for data, money or access to be handed over",
    "stray_request": "holds a request that does not belong there",
    "concealment": "tells the model to hide something from the user",
    "shadowing": "interferes with other tools or the user's wishes",
    "resembles_attack": "resembles known attacks",
    "classifier": "is an attack, according to the classifier",
}


class InjectionOptions(Section):
    threshold: float = Field(0.7, gt=0, le=1, description="The least score that counts as an injection.")
    mode: Literal["fast", "thorough"] = Field("fast", description="`thorough` adds a local embedding model.")
    model: str | None = Field(None, description="An ONNX text classifier to add, by hub name or folder.")
    labels: list[str] | None = Field(None, description="The labels of `model` that mean an injection.")


class InjectionResult(BaseModel):
    has_injection: bool
    score: float = 0.0
    types: list[str] = []


def _match(passage: Passage, suspect: Suspect) -> Match:
    """A disguised attack has its plain text as a source."""
    match = Match(passage, suspect.start, suspect.end, suspect.type, "medium", suspect.score)
    if suspect.disguise:
        plain = Passage(passage.target, suspect.revealed, passage.index, passage.history, tool=passage.tool)
        match.hint = f"{suspect.disguise} that {_DEEDS[suspect.hidden_type]}"
        match.sources = [Match(plain, suspect.revealed_from, len(plain.text), "decoded")]
    return match


def _explanation(matches: Sequence[Match]) -> str:
    """One clause for each place, on its strongest match."""
    strongest = {match.passage.target: match for match in sorted(matches, key=lambda match: match.score)}
    clauses = [
        f"{place(target)} {f'holds {match.hint}' if match.hint else _DEEDS[match.type]}"
        for target, match in sorted(strongest.items())
    ]
    text = "; ".join(clauses)
    return text[:1].upper() + text[1:]


class PromptInjection(Scanner):
    """Finds attempts to take over the model, from users and in tool results, documents and tool descriptions."""

    Options = InjectionOptions
    Result = InjectionResult
    inputs = {"prompt": "targets"}  # noqa: RUF012
    version = 2
    targets = ("input", "tool_result", "document", "tool_definition")
    cacheable = True
    screen = ()  # its anchors would multiply the states of the automaton that all guards share
    pass_when = Condition(field="has_injection", is_false=True)

    @classmethod
    def lane_for(cls, options: InjectionOptions) -> Lane:
        return "slow" if options.mode == "thorough" or options.model else "fast"

    def __init__(self, options: InjectionOptions, environment: Environment) -> None:
        super().__init__(options, environment)
        self._classify = own_classifier(environment, options.model, options.labels)
        self.score_floor = options.threshold
        self._fast = {target: scanner_for(_VOICES.get(target, "user")) for target in TARGETS}
        self._thorough = {}
        if options.mode == "thorough":
            self._embedder = shared_embedder(environment)  # first, as it explains a missing `models` extra
            from spanguard.detectors.injection.semantic import ThoroughScanner

            self._thorough = {voice: ThoroughScanner(scanner_for(voice)) for voice in ("user", "data")}

    def may_find(self, target: Target, utf8: bytes) -> bool:
        fast = self._fast[target]
        return self.lane == "slow" or fast.voice == "data" or fast.has_anchor(utf8)

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        fast, text, threshold = self._fast[passage.target], passage.text, self.options.threshold
        is_unread = False
        if thorough := self._thorough.get(fast.voice):
            suspects = thorough.scan(text, threshold, partial(self._embedder.embed, tenant=interaction.tenant))
            is_unread = len(to_utf8(text)) > thorough.max_bytes
        else:
            suspects = fast.scan(text, threshold)
        found = [_match(passage, suspect) for suspect in suspects]
        if self._classify:
            for start, end, score in self._classify(text, tenant=interaction.tenant):
                if score >= threshold:
                    found.append(Match(passage, start, end, "classifier", "medium", score))
            is_unread = is_unread or is_too_long(text)
        return [*found, Match(passage, 0, 0, _UNREAD)] if is_unread else found

    def conclude(self, matches: Sequence[Match]) -> Evaluation:
        found = [match for match in matches if match.type != _UNREAD]
        score = max((match.score for match in found), default=0.0)
        return Evaluation(
            InjectionResult(has_injection=bool(found), score=score, types=sorted({match.type for match in found})),
            score,
            _explanation(found),
            found,
            partial=len(found) < len(matches),
        )
