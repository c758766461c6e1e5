"""Any ONNX text classifier in the Hugging Face layout."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from spanguard.common.cache import CACHE
from spanguard.common.errors import UsageError
from spanguard.detectors.patterns import Span
from spanguard.evaluators.base import Environment
from spanguard.evaluators.local.files import ModelFiles, locate
from spanguard.evaluators.local.runtime import Runtime
from spanguard.evaluators.local.windows import Windower
from spanguard.model.telemetry import Tenant

if TYPE_CHECKING:
    from spanguard.evaluators.local.runtime import Floats

_WINDOW_BYTES = 300  # the objects around its array
_BENIGN = re.compile(r"safe|benign|neutral|normal|clean|ok|legit\w*|nothate|(label_)?0|(not?|non)[ _-].*|nontoxic")


class ScoredWindow(NamedTuple):
    start: int
    end: int
    score: float


class TextClassifier:
    """A model that gives each window of a text a probability for each label."""

    def __init__(self, files: ModelFiles) -> None:
        self._name = files.name
        self._identity = object()  # stands for this model in the cache, without keeping it alive
        self._windower = Windower(files, 256, 48)
        self._runtime = Runtime(files)
        if self._runtime.sample.ndim != 1:
            raise UsageError(f"model '{files.name}' is not a text classifier: it has an output for each token")
        self.labels = read_labels(files, len(self._runtime.sample))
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
        key = tenant, self._identity, text
        windows: list[tuple[Span, Floats]] | None = CACHE.get(key)
        if windows is None:
            activation = softmax if self._exclusive else sigmoid
            windows = [(each.span, activation(self._runtime.run(each.ids))) for each in self._windower.split(text)]
            CACHE.put(key, windows, sys.getsizeof(text) + len(windows) * (_WINDOW_BYTES + self._runtime.sample.nbytes))
        scored = []
        for span, probabilities in windows:
            score = probabilities[indexes].sum() if self._exclusive else probabilities[indexes].max()
            scored.append(ScoredWindow(*span, round(min(float(score), 1.0), 4)))
        return scored


def shared_classifier(environment: Environment, name: str) -> TextClassifier:
    return environment.share((TextClassifier, name), lambda: TextClassifier(locate(name, environment.base_dir)))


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
