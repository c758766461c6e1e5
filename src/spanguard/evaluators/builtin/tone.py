"""The emotion that a text expresses."""

from pydantic import BaseModel

from spanguard.evaluators.base import Condition, Environment, Evaluation, Subject
from spanguard.evaluators.local.classifier import softmax
from spanguard.evaluators.local.embedder import EmbeddingEvaluator
from spanguard.evaluators.local.head import features, load_head
from spanguard.evaluators.local.windows import is_mostly_latin

_CLEAR = 0.6  # an emotion this strong in one window is the tone of a text that is otherwise neutral


class ToneDetection(EmbeddingEvaluator):
    """Names the tone with a local model: neutral, joy, anger, sadness, fear, surprise or disgust."""

    class Result(BaseModel):
        tone: str
        score: float

    pass_when = Condition(field="tone", neq="anger")

    def __init__(self, options: EmbeddingEvaluator.Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self._head = load_head("tone", self.embedder)

    def evaluate(self, subject: Subject) -> Evaluation:
        text = subject.inputs["text"]
        windows = self.embed(subject, text)
        tone, score = "neutral", 1.0
        if windows.spans:
            shares = softmax(self._head.logits(features(text, windows)))
            peaks = dict(zip(self._head.labels, shares.max(axis=0).tolist(), strict=True))
            means = dict(zip(self._head.labels, shares.mean(axis=0).tolist(), strict=True))
            clear = {label: peak for label, peak in peaks.items() if peak >= _CLEAR and label != "neutral"}
            tone, score = max((clear or means).items(), key=lambda each: each[1])
        result = self.Result(tone=tone, score=round(score, 4))
        partial = windows.partial or not is_mostly_latin(text)
        return Evaluation(result, result.score, f"the tone is {tone}", partial=partial)
