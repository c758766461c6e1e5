"""Small shipped networks that classify a window from its embedding and its words."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import cache
from importlib import resources
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from spanguard.evaluators.lexicon import Lexicon, read_word_list, sentence_spans
from spanguard.evaluators.local.embedder import Embedder, Windows
from spanguard.evaluators.profanity import swear_words
from spanguard.model.errors import UsageError
from spanguard.model.telemetry import Tenant

if TYPE_CHECKING:
    from spanguard.evaluators.local.runtime import Floats

FORMAT = 1
BUCKETS = 1 << 15
# Its embedding is stored with the weights, to tell whether an embedder is the one they were trained on.
PROBE = "The committee will meet again on Thursday to discuss the budget."

# A polite sentence can hide a rude one beside it, so the sentences of a window with a logit in this range are read
# alone too. Out of context they mislead more often, hence the penalty.
_DOUBTFUL, _ALONE_PENALTY = (-3.5, 2.5), 1.3


class Features(NamedTuple):
    dense: Floats  # for each window, its embedding and which kinds of words it holds
    buckets: list[list[int]]  # for each window, its hashed words and word pairs


@cache
def _vocabulary() -> tuple[Lexicon, dict[str, set[str]]]:
    kinds = read_word_list("toxicity_words.txt")
    return Lexicon(swear_words().entries.union(*kinds.values())), kinds


def features(text: str, windows: Windows) -> Features:
    import numpy as np

    lexicon, kinds = _vocabulary()
    marks = np.zeros((len(windows.spans), 3 + len(kinds)), np.float32)
    buckets = []
    for at, (start, end) in enumerate(windows.spans):
        words = lexicon.words(text[start:end])
        sworn = {kind for kind, _ in swear_words().among(words, text[start:end])}
        names = [word for word, _, _ in words]
        grams = {*names, *map(" ".join, pairwise(names))}
        marks[at, :3] = [kind in sworn for kind in ("mild", "obscene", "slur")]
        marks[at, 3:] = [not grams.isdisjoint(entries) for entries in kinds.values()]
        buckets.append(sorted({zlib.crc32(gram.encode(errors="replace")) % BUCKETS for gram in grams}))
    return Features(np.hstack([windows.vectors, marks]), buckets)


class Head:
    """One hidden layer on the dense features, plus a linear model on all of them."""

    def __init__(self, weights: dict[str, Floats], labels: Sequence[str]) -> None:
        self.weights = weights
        self.labels = labels

    def logits(self, found: Features) -> Floats:
        """Windows by labels."""
        import numpy as np

        weights = self.weights
        hidden = np.maximum(found.dense @ weights["hidden"] + weights["hidden_bias"], 0)
        logits: Floats = hidden @ weights["output"] + found.dense @ weights["direct"] + weights["bias"]
        for row, buckets in zip(logits, found.buckets, strict=True):
            row += weights["words"][buckets].sum(axis=0) / max(len(buckets), 1) ** 0.5
        return logits


def worst_logits(head: Head, embedder: Embedder, text: str, tenant: Tenant = ()) -> tuple[Windows, Floats]:
    """For a head with one output: each window's logit, or that of its worst sentence."""
    windows = embedder.embed_windows(text, tenant=tenant)
    logits = head.logits(features(text, windows))[:, 0]
    for at, (start, end) in enumerate(windows.spans):
        if _DOUBTFUL[0] < logits[at] < _DOUBTFUL[1]:
            sentences = [text[start + first : start + last] for first, last in sentence_spans(text[start:end])]
            for sentence in sentences if len(sentences) > 1 else ():
                if " " in sentence:
                    alone = head.logits(features(sentence, embedder.embed_windows(sentence, tenant=tenant)))
                    logits[at] = (alone - _ALONE_PENALTY).max(initial=logits[at])
    return windows, logits


def load_head(name: str, embedder: Embedder) -> Head:
    import numpy as np

    path = resources.files("spanguard.evaluators") / "data" / f"{name}.npz"
    with path.open("rb") as file, np.load(file) as stored:
        if stored["format"] != FORMAT:
            raise UsageError(f"the {name} weights are of another version; install spanguard again")
        probe, labels = stored["probe"], stored["labels"].tolist()
        weights = {key: stored[key].astype(np.float32) for key in stored if stored[key].dtype == np.float16}
    if embedder.dimensions != len(probe) or embedder.embed([PROBE])[0] @ probe < 0.95:
        raise UsageError(f"the {name} weights fit only all-MiniLM-L6-v2, and `embedder` names another model")
    return Head(weights, labels)
