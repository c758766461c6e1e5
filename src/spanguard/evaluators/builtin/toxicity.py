"""Toxic and sexist text, scored window by window."""

from functools import partial
from typing import ClassVar

from pydantic import Field

from spanguard.evaluators.base import Condition, Environment, Evaluation, Evaluator, Match, Subject
from spanguard.evaluators.builtin.profanity import Safety
from spanguard.evaluators.local.classifier import own_classifier
from spanguard.evaluators.local.embedder import EmbeddingEvaluator, shared_embedder
from spanguard.evaluators.local.head import harm_scores, load_head
from spanguard.evaluators.local.windows import is_mostly_latin, is_too_long


class _HarmDetector(Evaluator):
    class Options(EmbeddingEvaluator.Options):
        threshold: float = Field(0.7, ge=0, le=1, description="The score from which a text is unsafe.")
        model: str | None = Field(None, description="An ONNX text classifier to use instead: a hub name or a folder.")
        labels: list[str] | None = Field(None, description="The labels of `model` that are unsafe.")

    harm: ClassVar[str]
    Result = Safety
    targets = ("input", "output")
    pass_when = Condition(field="is_safe", is_true=True)
    lane = "slow"

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        if classify := own_classifier(environment, options.model, options.labels):
            self._scored = classify
        else:
            embedder = shared_embedder(environment, options.embedder)
            self._scored = partial(harm_scores, load_head(self.harm, embedder), embedder)

    def evaluate(self, subject: Subject) -> Evaluation:
        windows = [
            Match(passage, start, end, self.harm, score=score)
            for passage in subject.passages
            for start, end, score in self._scored(passage.text, tenant=subject.interaction.tenant)
        ]
        worst = max((window.score for window in windows), default=0.0)
        matches = [window for window in windows if window.score >= self.options.threshold]
        explanation = f"{self.harm} scores {worst:.2f}; the threshold is {self.options.threshold:g}"
        is_partial = any(self._is_unread(passage.text) for passage in subject.passages)
        return Evaluation(Safety(is_safe=not matches), worst, explanation, matches, is_partial)

    def _is_unread(self, text: str) -> bool:
        return is_too_long(text) or not (self.options.model or is_mostly_latin(text))


class ToxicityDetector(_HarmDetector):
    """Finds insults, threats, harassment and hate with a local model."""

    harm = "toxicity"


class SexismDetector(_HarmDetector):
    """Finds hostility, stereotypes and condescension based on gender with a local model."""

    harm = "sexism"
