"""The prompt-injection evaluator."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, get_args

from pydantic import BaseModel, Field

from spanguard.common.errors import UsageError
from spanguard.config.policies import Condition
from spanguard.config.section import Section
from spanguard.detectors.injection.linear import shipped_weights
from spanguard.detectors.injection.scanner import InjectionScanner, Suspect, Voice, locate
from spanguard.detectors.patterns import to_utf8
from spanguard.evaluators.base import Environment, Evaluation, Match, Scanner
from spanguard.evaluators.local.classifier import shared_classifier
from spanguard.evaluators.local.embedder import shared_embedder
from spanguard.evaluators.local.windows import is_too_long
from spanguard.model.interaction import Interaction, Passage, Target
from spanguard.model.verdict import Lane

# A mark among the matches for text that a model did not read. It makes the result partial and fails nothing.
_UNREAD = "unread"
_VOICE_OF: dict[Target, Voice] = {"tool_result": "data", "document": "data", "tool_definition": "tool"}
_PLACES: dict[Target, str] = {
    "system": "the system prompt",
    "input": "the user's message",
    "output": "the answer",
    "tool_call": "a tool call",
    "tool_result": "a tool result",
    "document": "a retrieved document",
    "tool_definition": "a tool's description",
}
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


def _voice(target: Target) -> Voice:
    return _VOICE_OF.get(target, "user")


class _Thorough:
    def __init__(self, threshold: float, environment: Environment) -> None:
        self._embedder = shared_embedder(environment)  # first, as it explains a missing `models` extra
        from spanguard.detectors.injection.semantic import Network

        self._threshold = threshold
        self._networks = {voice: Network(weights) for voice, weights in shipped_weights("thorough")["models"].items()}

    def scan(self, passage: Passage, interaction: Interaction, scanner: InjectionScanner) -> Iterator[Match]:
        from spanguard.detectors.injection.semantic import MAX_BYTES, weigh_parts

        embed = partial(self._embedder.embed, tenant=interaction.tenant)

        def flagged(text: bytes) -> Iterator[Suspect]:
            yield from scanner.flagged(text, self._threshold)
            parts = weigh_parts(text, scanner.voice, self._networks[scanner.voice], embed)
            yield from (part for part in parts if part.score >= self._threshold)

        raw = to_utf8(passage.text)
        yield from _matches(passage, locate(raw, flagged))
        if len(raw) > MAX_BYTES:
            yield Match(passage, 0, 0, _UNREAD)


class _PluggedIn:
    def __init__(self, model: str, options: InjectionOptions, environment: Environment) -> None:
        self._classifier = shared_classifier(environment, model)
        self._indexes = self._classifier.indexes(options.labels)
        self._threshold = options.threshold

    def scan(self, passage: Passage, interaction: Interaction) -> Iterator[Match]:
        for start, end, score in self._classifier.classify(passage.text, self._indexes, tenant=interaction.tenant):
            if score >= self._threshold:
                yield Match(passage, start, end, "classifier", "medium", score)
        if is_too_long(passage.text):
            yield Match(passage, 0, 0, _UNREAD)


def _matches(passage: Passage, suspects: Sequence[Suspect]) -> list[Match]:
    return [
        Match(passage, each.start, each.end, each.type, "medium", each.score, _hint(each), _decoded(passage, each))
        for each in suspects
    ]


def _decoded(passage: Passage, suspect: Suspect) -> Sequence[Match]:
    """A disguised attack in plain text, as a source of its match."""
    if not suspect.revealed:
        return ()
    plain = Passage(passage.target, suspect.revealed, passage.index, passage.history, tool=passage.tool)
    return [Match(plain, suspect.revealed_from, len(plain.text), "decoded")]


def _hint(suspect: Suspect) -> str:
    return f"{suspect.disguise} that {_DEEDS[suspect.hidden_type]}" if suspect.disguise else ""


def _explanation(matches: Sequence[Match]) -> str:
    """One clause for each place, on its strongest match."""
    strongest = {match.passage.target: match for match in sorted(matches, key=lambda match: match.score)}
    clauses = [
        f"{_PLACES[target]} {f'holds {match.hint}' if match.hint else _DEEDS[match.type]}"
        for target, match in sorted(strongest.items())
    ]
    text = "; ".join(clauses)
    return text[:1].upper() + text[1:]


class PromptInjection(Scanner):
    """Finds attempts to take over the model, from users and in tool results, documents and tool descriptions."""

    slug = "prompt-injection"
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
        if options.labels and not options.model:
            raise UsageError("the option `labels` needs the option `model`")
        self.lane = self.lane_for(options)
        self.score_floor = options.threshold
        self._scanners = {voice: InjectionScanner(voice) for voice in get_args(Voice)}
        self._thorough = _Thorough(options.threshold, environment) if options.mode == "thorough" else None
        self._plugged_in = _PluggedIn(options.model, options, environment) if options.model else None

    def may_find(self, passage: Passage) -> bool:
        scanner = self._scanners[_voice(passage.target)]
        return bool(self._thorough or self._plugged_in) or scanner.voice == "data" or scanner.has_anchor(passage.text)

    def scan(self, passage: Passage, interaction: Interaction) -> Sequence[Match]:
        scanner = self._scanners[_voice(passage.target)]
        if self._thorough and scanner.voice != "tool":
            found = list(self._thorough.scan(passage, interaction, scanner))
        else:
            found = _matches(passage, scanner.scan(passage.text, self.options.threshold))
        return [*found, *self._plugged_in.scan(passage, interaction)] if self._plugged_in else found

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
