"""Any ONNX text classifier in the Hugging Face layout."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from spanguard.common.errors import UsageError
from spanguard.detectors.patterns import Span
from spanguard.evaluators.base import Environment
from spanguard.evaluators.local.files import ModelFiles
from spanguard.evaluators.local.runtime import Floats, LocalModel
from spanguard.model.telemetry import Tenant

_WINDOW_BYTES = 300  # the objects around its array
_BENIGN = re.compile(r"safe|benign|neutral|normal|clean|ok|legit\w*|nothate|(label_)?0|(not?|non)[ _-].*|nontoxic")


class ScoredWindow(NamedTuple):
    start: int
    end: int
    score: float


class TextClassifier(LocalModel):
    """A model that gives each window of a text a probability for each label."""

    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files)
        self._name = files.name
        if self.sample.ndim != 1:
            raise UsageError(f"model '{files.name}' is not a text classifier: it has an output for each token")
        self.labels = read_labels(files, len(self.sample))
        multi_label = files.settings().get("problem_type") == "multi_label_classification"
        self._exclusive = len(self.labels) > 1 and not multi_label  # a window has exactly one label

    def indexes(self, wanted: Sequence[str] | None) -> list[int]:
        """The places of these labels; by default, of all whose name does not say that the text is harmless."""
        known = [label.lower() for label in self.labels]
        listed = ", ".join(self.labels)
        if wanted:
            if unknown := [label for label in wanted if label.lower() not in known]:
                raise UsageError(f"model '{self._name}' has no label '{unknown[0]}'; its labels are {listed}")
            return sorted({known.index(label.lower()) for label in wanted})
        flagged = [at for at, label in enumerate(known) if len(known) == 1 or not _BENIGN.fullmatch(label)]
        if not flagged or (self._exclusive and len(flagged) == len(known)):
            raise UsageError(f"model '{self._name}': set the option `labels` to those that should fail, of {listed}")
        return flagged

    def classify(self, text: str, indexes: list[int], *, tenant: Tenant = ()) -> list[ScoredWindow]:
        """For each window, the probability that it has one of these labels."""
        scored = []
        for span, probabilities in self.cached(text, tenant, self._probabilities):
            score = probabilities[indexes].sum() if self._exclusive else probabilities[indexes].max()
            scored.append(ScoredWindow(*span, round(min(float(score), 1.0), 4)))
        return scored

    def _probabilities(self, text: str) -> tuple[list[tuple[Span, Floats]], int]:
        activation = softmax if self._exclusive else sigmoid
        windows = [(each.span, activation(self.run(each.ids))) for each in self.windower.split(text)]
        return windows, len(windows) * (_WINDOW_BYTES + self.sample.nbytes)


def own_classifier(
    environment: Environment, model: str | None, labels: Sequence[str] | None
) -> Callable[..., list[ScoredWindow]] | None:
    """`classify` for a guard's options `model` and `labels`, if it has a model."""
    if model:
        classifier = TextClassifier.shared(environment, model)
        return partial(classifier.classify, indexes=classifier.indexes(labels))
    if labels:
        raise UsageError("the option `labels` needs the option `model`")
    return None


def read_labels(files: ModelFiles, count: int) -> list[str]:
    # transformers leaves the names out of config.json when they are its defaults.
    named = files.settings().get("id2label") or {str(at): f"LABEL_{at}" for at in range(min(count, 2))}
    if not isinstance(named, dict) or named.keys() != {str(at) for at in range(count)}:
        raise UsageError(f"model '{files.name}' is not a classifier: id2label does not name its {count} outputs")
    return [str(named[str(at)]) for at in range(count)]


def softmax(logits: Floats) -> Floats:
    import numpy as np

    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def sigmoid(logits: Floats) -> Floats:
    import numpy as np

    shares: Floats = (1 + np.tanh(logits / 2)) / 2
    return shares
