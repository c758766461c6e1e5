"""How close texts are in meaning, by the cosine of their embeddings."""

import re
from typing import SupportsFloat

from pydantic import BaseModel, Field

from spanguard.evaluators.base import Condition, Environment, Evaluation, Measure, Skip, Subject
from spanguard.evaluators.local.embedder import Embedding, EmbeddingEvaluator

# An answer such as "Yes" or "1989", has no topic of its own to compare.
_BARE_ANSWER = re.compile(r"\W{0,3}(?:yes|no|true|false|ok|okay|sure|done|[a-e]|\d[\d.,:/e -]{0,20})\W{0,3}", re.I)
_MAX_TOPICS = 200
_TOPIC_FORMS = ("{}", "a question about {}")  # one word alone lies far from any sentence
_EXCHANGE_CHARS = 500
_RELEVANT = 0.25


class _Comparison(EmbeddingEvaluator):
    def _required(self, subject: Subject, name: str) -> Embedding:
        windows = self.embed(subject, subject.inputs[name])
        if not windows.spans:
            raise Skip(f"missing_field:{name}")
        return windows


class SemanticSimilarity(_Comparison, Measure):
    """Scores how close the answer is in meaning to a reference, from 0 to 1, with a local model."""

    inputs = {"completion": "output", "reference": "given"}  # noqa: RUF012
    pass_when = Condition(field="similarity_score", gte=0.5)

    def evaluate(self, subject: Subject) -> Evaluation:
        completion, reference = self.embed(subject, subject.inputs["completion"]), self._required(subject, "reference")
        score = _score(completion.mean @ reference.mean)
        partial = completion.partial or reference.partial
        return self.scored(score, f"the similarity is {score:.2f}", partial=partial)


class AnswerRelevancy(_Comparison):
    """Tells whether the answer is on the subject of the question, with a local model. It does not check facts."""

    class Options(EmbeddingEvaluator.Options):
        threshold: float = Field(_RELEVANT, ge=0, le=1, description="The similarity from which an answer is relevant.")

    class Result(BaseModel):
        is_relevant: bool

    inputs = {"question": "input", "answer": "output"}  # noqa: RUF012
    pass_when = Condition(field="is_relevant", is_true=True)

    def evaluate(self, subject: Subject) -> Evaluation:
        question, answer = self._required(subject, "question"), self.embed(subject, subject.inputs["answer"])
        score = _closest(question, answer)
        if score < self.options.threshold and _BARE_ANSWER.fullmatch(subject.inputs["answer"].strip()):
            return Evaluation(self.Result(is_relevant=True), None, "a bare answer has no subject", partial=True)
        result = self.Result(is_relevant=score >= self.options.threshold)
        partial = question.partial or answer.partial
        return Evaluation(result, score, f"the similarity to the question is {score:.2f}", partial=partial)


class ContextRelevance(_Comparison, Measure):
    """Scores how close the best passage of the retrieved context is to the query, from 0 to 1, with a local model."""

    class Options(EmbeddingEvaluator.Options):
        model: str | None = Field(None, description="Traceloop's judge model. Accepted, and not used: see `embedder`.")

    inputs = {"query": "input", "context": "context"}  # noqa: RUF012
    targets = ("document", "tool_result")
    pass_when = Condition(field="relevance_score", gte=0.3)

    def evaluate(self, subject: Subject) -> Evaluation:
        query, context = subject.inputs["query"], subject.inputs["context"]
        if context.endswith(query) and not subject.passages and "context" not in (subject.interaction.fields or ()):
            # Nothing was retrieved and the prompt stands in. The query is trivially relevant to itself.
            context = context.removesuffix(query)
            if not context.strip():
                raise Skip("missing_field:context")
        asked, found = self._required(subject, "query"), self.embed(subject, context)
        score = _closest(asked, found)
        explanation = f"the closest passage has a similarity of {score:.2f} to the query"
        partial = asked.partial or found.partial
        return self.scored(score, explanation, partial=partial)


class TopicAdherence(_Comparison, Measure):
    """Scores how close the answer stays to one of a comma-separated list of topics, from 0 to 1, with a local model."""

    class Options(EmbeddingEvaluator.Options):
        topics: list[str] = Field(default_factory=list, description="The topics, in place of `reference_topics`.")

    inputs = {"question": "input", "completion": "output", "reference_topics": "given"}  # noqa: RUF012
    pass_when = Condition(field="adherence_score", gte=0.17)

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        if options.topics:
            self.inputs = {"question": "input", "completion": "output"}

    def evaluate(self, subject: Subject) -> Evaluation:
        listed = self.options.topics or subject.inputs["reference_topics"].split(",")
        names = list(dict.fromkeys(filter(None, (name.strip(" \t\r\n\"'[]") for name in listed))))
        if not names:
            raise Skip("missing_field:reference_topics")
        text = subject.inputs["completion"]
        completion = self.embed(subject, text)
        question = self.embed(subject, subject.inputs["question"])
        readings = [completion.mean]
        # An answer often leaves its subject to the question. One that strays from the question gets no help from it.
        if _BARE_ANSWER.fullmatch(text.strip()) or _closest(question, completion) >= _RELEVANT:
            opening = f"{subject.inputs['question'][-_EXCHANGE_CHARS:]} {text[:_EXCHANGE_CHARS]}"
            readings.append(self.embed(subject, opening).mean)
        topics = [self.embed(subject, form.format(name)) for name in names[:_MAX_TOPICS] for form in _TOPIC_FORMS]
        score = max(_score(topic.mean @ reading) for topic in topics for reading in readings)
        partial = len(names) > _MAX_TOPICS or any(each.partial for each in (completion, *topics))
        explanation = f"the closest topic has a similarity of {score:.2f}"
        return self.scored(score, explanation, partial=partial)


def _closest(asked: Embedding, found: Embedding) -> float:
    """The best match between the texts as wholes or in any of their windows."""
    return _score(max(asked.mean @ found.mean, (asked.vectors @ found.vectors.T).max(initial=0)))


def _score(cosine: SupportsFloat) -> float:
    return round(min(max(float(cosine), 0.0), 1.0), 4)
