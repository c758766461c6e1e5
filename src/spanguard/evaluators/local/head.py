"""Small shipped networks that classify a window from its embedding and its words."""

import math
import zlib
from collections.abc import Sequence
from functools import cache
from importlib import resources
from itertools import pairwise
from typing import NamedTuple

from spanguard.common.errors import UsageError
from spanguard.evaluators.builtin.lexicon import Lexicon, WordSpan, read_word_list, sentence_spans
from spanguard.evaluators.builtin.profanity import swear_words
from spanguard.evaluators.local.classifier import ScoredWindow, sigmoid
from spanguard.evaluators.local.embedder import Embedder, Embedding
from spanguard.evaluators.local.runtime import Floats
from spanguard.model.telemetry import Tenant

FORMAT = 1
BUCKETS = 1 << 15
# Its embedding is stored with the weights, to tell whether an embedder is the one they were trained on.
PROBE = "The committee will meet again on Thursday to discuss the budget."

# A polite sentence can hide a rude one beside it, so sentences are read alone too: all those of a doubtful window,
# and any with a harsh word. Out of context they mislead more often, hence the penalty.
_DOUBTFUL, _CERTAIN, _ALONE_PENALTY = -3.5, 2.5, 1.3  # logits
_HARSH = ("insult", "demeaning", "dehumanising", "violence", "contempt")
# Each window is another chance of a false alarm, so a long text needs stronger evidence. Padding gains only so much.
_LENGTH_PENALTY, _MOST_WINDOWS = 0.8, 5


class Features(NamedTuple):
    dense: Floats  # for each window, its embedding and which kinds of words it holds
    buckets: list[list[int]]  # for each window, its hashed words and word pairs


@cache
def _vocabulary() -> tuple[Lexicon, dict[str, set[str]]]:
    kinds = read_word_list("toxicity_words")
    return Lexicon(swear_words().entries.union(*kinds.values())), kinds


def features(text: str, windows: Embedding) -> Features:
    import numpy as np

    lexicon, kinds = _vocabulary()
    marks = np.zeros((len(windows.spans), 3 + len(kinds)), np.float32)
    buckets = []
    for at, (start, end) in enumerate(windows.spans):
        words = lexicon.words(text[start:end])
        sworn = {kind for kind, _ in swear_words().among(words, text[start:end])}
        grams = _grams(words)
        marks[at, :3] = [kind in sworn for kind in ("mild", "obscene", "slur")]
        marks[at, 3:] = [not grams.isdisjoint(entries) for entries in kinds.values()]
        buckets.append(sorted({zlib.crc32(gram.encode(errors="replace")) % BUCKETS for gram in grams}))
    return Features(np.hstack([windows.vectors, marks]), buckets)


class Head(NamedTuple):
    """One hidden layer on the dense features, plus a linear model on all of them."""

    weights: dict[str, Floats]
    labels: Sequence[str]

    def logits(self, found: Features) -> Floats:
        """Windows by labels."""
        import numpy as np

        weights = self.weights
        hidden = np.maximum(found.dense @ weights["hidden"] + weights["hidden_bias"], 0)
        logits: Floats = hidden @ weights["output"] + found.dense @ weights["direct"] + weights["bias"]
        for row, buckets in zip(logits, found.buckets, strict=True):
            row += weights["words"][buckets].sum(axis=0) / max(len(buckets), 1) ** 0.5
        return logits


def harm_scores(head: Head, embedder: Embedder, text: str, *, tenant: Tenant = ()) -> list[ScoredWindow]:
    """For a head with one output: each window's score, or that of its worst sentence."""
    windows = embedder.embed_windows(text, tenant=tenant)
    logits = head.logits(features(text, windows))[:, 0]
    for at, (start, end) in enumerate(windows.spans):
        if logits[at] < _CERTAIN:
            for sentence in _suspects(text[start:end], is_doubtful=logits[at] > _DOUBTFUL):
                alone = head.logits(features(sentence, embedder.embed_windows(sentence, tenant=tenant)))
                logits[at] = (alone - _ALONE_PENALTY).max(initial=logits[at])
    logits -= _LENGTH_PENALTY * math.log(min(len(logits), _MOST_WINDOWS) or 1)
    return [
        ScoredWindow(*span, round(float(score), 4)) for span, score in zip(windows.spans, sigmoid(logits), strict=True)
    ]


def _suspects(window: str, *, is_doubtful: bool) -> list[str]:
    """The window's sentences that are worth an embedding of their own."""
    sentences = [window[start:end] for start, end in sentence_spans(window)]
    return [each for each in sentences if len(sentences) > 1 and " " in each and (is_doubtful or _is_harsh(each))]


def _is_harsh(sentence: str) -> bool:
    lexicon, kinds = _vocabulary()
    words = lexicon.words(sentence)
    grams = _grams(words)
    return any(swear_words().among(words, sentence)) or any(not grams.isdisjoint(kinds[kind]) for kind in _HARSH)


def _grams(words: Sequence[WordSpan]) -> set[str]:
    names = [word for word, _, _ in words]
    return {*names, *map(" ".join, pairwise(names))}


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
