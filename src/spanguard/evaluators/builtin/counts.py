"""Evaluators that count."""

import math
from typing import ClassVar

from pydantic import BaseModel

from spanguard.evaluators.base import Condition, Evaluation, Evaluator, Measure, Skip, Subject
from spanguard.evaluators.builtin.text import json_or_text, words

_LARGEST_EXPONENT = 700  # providers write -9999 for a token that they do not rank


class CharCount(Evaluator):
    """Counts characters (Unicode code points)."""

    class Result(BaseModel):
        char_count: int

    pass_when = Condition(field="char_count", lte=12_000)

    def evaluate(self, subject: Subject) -> Evaluation:
        count = len(subject.inputs["text"])
        return Evaluation(self.Result(char_count=count), count, f"{count} characters")


class WordCount(Evaluator):
    """Counts words. Each Chinese or Japanese character counts as one."""

    class Result(BaseModel):
        word_count: int

    pass_when = Condition(field="word_count", lte=2000)

    def evaluate(self, subject: Subject) -> Evaluation:
        count = len(words(subject.inputs["text"]))
        return Evaluation(self.Result(word_count=count), count, f"{count} words")


class _Ratio(Measure):
    inputs = {"numerator_text": "output", "denominator_text": "input"}  # noqa: RUF012
    counts_words: ClassVar[bool]

    def evaluate(self, subject: Subject) -> Evaluation:
        texts = subject.inputs["numerator_text"], subject.inputs["denominator_text"]
        above, below = (len(words(text) if self.counts_words else text) for text in texts)
        if not below:
            raise Skip("missing_field:denominator_text")
        return self.scored(above / below, f"{above} to {below}")


class CharCountRatio(_Ratio):
    """Divides the characters of one text by those of another."""

    pass_when = Condition(field="char_ratio", lte=100)
    counts_words = False


class WordCountRatio(_Ratio):
    """Divides the words of one text by those of another."""

    pass_when = Condition(field="word_ratio", lte=100)
    counts_words = True


class Perplexity(Measure):
    """Computes perplexity from token log probabilities.

    `logprobs` is a JSON list of natural logarithms, or the `logprobs` object of an OpenAI reply.
    """

    inputs = {"logprobs": "given"}  # noqa: RUF012
    pass_when = Condition(field="perplexity_score", lte=20)

    def evaluate(self, subject: Subject) -> Evaluation:
        logprobs = _logprobs(json_or_text(subject.inputs["logprobs"]))
        if not logprobs:
            raise Skip("missing_field:logprobs")
        return self.scored(math.exp(min(-sum(logprobs) / len(logprobs), _LARGEST_EXPONENT)))


def _logprobs(given: object) -> list[float]:
    match given:
        case list(items) | {"content": list(items)} | {"token_logprobs": list(items)}:
            # The first token of an echoed prompt has null.
            values = [item.get("logprob", "") if isinstance(item, dict) else item for item in items if item is not None]
            if all(type(value) in (int, float) and value < 1e-3 for value in values):
                return values
    raise ValueError("logprobs should be a JSON list of numbers that are 0 or less")
