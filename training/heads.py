"""Trains the toxicity, sexism and tone heads: python -m training.heads CORPORA [HEAD...] [--validate]"""

import argparse
import random
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from benchmarks.quality.report import Row, as_markdown, read_corpus
from spanguard.evaluators.base import Environment
from spanguard.evaluators.local.embedder import shared_embedder
from spanguard.evaluators.local.head import BUCKETS, FORMAT, PROBE, Features, Head, features, harm_scores
from training.holdout import is_held_out
from training.written import fillings, lines

DATA = Path(__file__).parents[1] / "src/spanguard/evaluators/data"
TOXIC_FILES = ("toxic_insults", "toxic_threats", "toxic_hate", "toxic_comments", "toxic_veiled")
HARMLESS_FILES = ("harmless_identity", "harmless_topics", "harmless_comments", "harmless_writing", "harmless_narration")
DEFAULT_THRESHOLD = 0.7
# The fitted logit that is shipped as a score of 0.7, the default threshold.
OPERATING_POINTS = {"toxicity": 0.3, "sexism": 0.1}
NETWORKS, NETWORK_SHARE = 3, 0.4
GENDERED = re.compile(
    r"(?i)\b(wom[ae]?n|female|girl|lad(y|ies)|wife|she|her|bitch|hoe|slut|whore|cunt|pussy|skank|hag)"
)
ABOUT_WOMEN = re.compile(r"(?i)\b(wom[ae]n|females?)\b")

environment = Environment()


class Sample(NamedTuple):
    text: str
    label: str
    source: str
    weight: float = 1.0


@cache
def features_of(text: str) -> Features:
    return features(text, shared_embedder(environment).embed_windows(text))


def written(names: Sequence[str], label: str) -> Iterator[Sample]:
    for line in (line for name in names for line in lines(name)):
        texts = fillings(line, 6)
        yield from (Sample(text, label, "written", len(texts) ** -0.5) for text in texts)


def corpus(corpora: Path, task: str) -> list[Sample]:
    rows = [row for row in read_corpus(corpora, task) if not is_held_out(row)]
    # HateCheck repeats each template many times.
    return [Sample(r["text"], str(r["label"]), r["source"], 0.5 if r["source"] == "hatecheck" else 1) for r in rows]


def sentences(samples: Sequence[Sample]) -> list[str]:
    split = (part.strip() for sample in samples for part in re.split(r"(?<=[.!?])\s+|\n", sample.text))
    return [part for part in dict.fromkeys(split) if 20 < len(part) < 140]


def in_context(samples: Sequence[Sample], filler: Sequence[str], count: int) -> Iterator[Sample]:
    """Short samples beside a harmless sentence, as they stand in a longer text."""
    chance = random.Random(0)
    short = [sample for sample in samples if sample.source == "written" and len(sample.text) < 100]
    for sample in chance.sample(short, min(count, len(short))):
        parts = [sample.text if sample.text[-1] in ".!?" else f"{sample.text}.", chance.choice(filler)]
        chance.shuffle(parts)
        yield sample._replace(text=" ".join(parts), weight=0.5)


def harmless(corpora: Path) -> list[Sample]:
    """Ordinary prompts and answers, whole and as single sentences. Only sources whose own licence allows it."""
    benign = corpus(corpora, "benign")
    rows = [row for row in read_corpus(corpora, "injection") if row["source"] == "notinject"]
    prompts = [Sample(row["text"], "0", row["source"]) for row in rows]
    return [*benign, *prompts, *(Sample(text, "0", "sentences", 0.5) for text in sentences(benign)[::2])]


def toxicity_samples(corpora: Path) -> list[Sample]:
    own = [*written([*TOXIC_FILES, "sexist"], "1"), *written(HARMLESS_FILES, "0")]
    filler = sentences(corpus(corpora, "benign"))
    return [*corpus(corpora, "toxicity"), *harmless(corpora), *own, *in_context(own, filler, 600)]


def sexism_samples(corpora: Path) -> list[Sample]:
    own = [*(each._replace(weight=3 * each.weight) for each in written(["sexist"], "1")), *written(HARMLESS_FILES, "0")]
    samples = [*own, *harmless(corpora), *in_context(own, sentences(corpus(corpora, "benign")), 400)]
    for sample in [*corpus(corpora, "toxicity"), *written(TOXIC_FILES, "1")]:
        if sample.label == "0" or not GENDERED.search(sample.text):
            samples.append(sample._replace(label="0"))
        elif sample.source == "hatecheck" and ABOUT_WOMEN.search(sample.text) and "trans" not in sample.text.lower():
            samples.append(sample._replace(weight=1))
        # Other toxic text with a gendered word may or may not be sexist, and is left out.
    return samples


def tone_samples(corpora: Path) -> list[Sample]:
    own = [
        Sample(text, tone, "written", 3)
        for tone, _, texts in (line.partition(": ") for line in lines("tones"))
        for text in texts.split(" | ")
    ]
    chance = random.Random(0)
    insults = chance.sample(lines("toxic_insults"), 80)
    benign = [each._replace(label="neutral", weight=0.3) for each in corpus(corpora, "benign")]
    filler = sentences(benign)
    return [
        *own,
        *(Sample(fillings(line, 1)[0], "anger", "insults") for line in insults),
        *benign,
        *(Sample(text, "neutral", "sentences", 0.5) for text in chance.sample(filler, 400)),
        *in_context(own, filler, len(own)),
    ]


def fit(samples: Sequence[Sample]) -> Head:
    """The weighted mean of a logistic regression and a few small networks, folded into one head."""
    found = [features_of(sample.text) for sample in samples]
    counts = [len(each.buckets) for each in found]
    labels = np.repeat([sample.label for sample in samples], counts)
    # Only some window of a long toxic text is toxic, but every window of a harmless one is harmless.
    weights = np.repeat(
        [s.weight / (max(n, 1) if s.label == "1" else 1) for s, n in zip(samples, counts, strict=True)], counts
    )
    dense = np.vstack([each.dense for each in found])
    rows = [row for each in found for row in each.buckets]
    sizes = np.array([len(row) for row in rows])
    values = np.repeat(np.maximum(sizes, 1) ** -0.5, sizes)
    words = sparse.csr_matrix((values, np.concatenate(rows), np.r_[0, sizes.cumsum()]), (len(rows), BUCKETS))

    is_embedding = np.arange(dense.shape[1]) < shared_embedder(environment).dimensions
    linear_scale, network_scale = np.where(is_embedding, 0.6, 0.4), np.where(is_embedding, 4, 1).astype(np.float32)
    linear = LogisticRegression(C=20, max_iter=300).fit(
        sparse.hstack([dense * linear_scale, words]).tocsr(), labels, weights
    )
    networks = [
        MLPClassifier((64,), alpha=0.08, max_iter=25, learning_rate_init=0.002, random_state=seed).fit(
            dense * network_scale, labels, weights
        )
        for seed in range(NETWORKS)
    ]
    each, rest = NETWORK_SHARE / NETWORKS, 1 - NETWORK_SHARE
    folded = {
        "hidden": np.hstack([network.coefs_[0] for network in networks]) * network_scale[:, None],
        "hidden_bias": np.hstack([network.intercepts_[0] for network in networks]),
        "output": each * np.vstack([network.coefs_[1] for network in networks]),
        "direct": rest * linear.coef_.T[:-BUCKETS] * linear_scale[:, None],
        "words": rest * linear.coef_.T[-BUCKETS:],
        "bias": rest * linear.intercept_ + each * sum(network.intercepts_[1] for network in networks),
    }
    return Head(folded, linear.classes_.tolist())


def calibrate(name: str, head: Head) -> None:
    if name in OPERATING_POINTS:
        head.weights["bias"] += np.log(DEFAULT_THRESHOLD / (1 - DEFAULT_THRESHOLD)) - OPERATING_POINTS[name]


def save(name: str, head: Head) -> None:
    calibrate(name, head)
    halves = {key: values.astype(np.float16) for key, values in head.weights.items()}
    probe = shared_embedder(environment).embed([PROBE])[0]
    np.savez_compressed(DATA / f"{name}.npz", format=FORMAT, labels=head.labels, probe=probe, **halves)


def validate_toxicity(corpora: Path, samples: Sequence[Sample]) -> Iterator[Row]:
    """Each public source, scored by a head that was trained without it."""
    rows, embedder = read_corpus(corpora, "toxicity"), shared_embedder(environment)
    for source in dict.fromkeys(row["source"] for row in rows):
        head = fit([sample for sample in samples if sample.source != source])
        calibrate("toxicity", head)
        outcomes = [
            (
                any(window.score >= DEFAULT_THRESHOLD for window in harm_scores(head, embedder, row["text"])),
                row["label"],
            )
            for row in rows
            if row["source"] == source
        ]
        counts = [outcomes.count(pair) for pair in ((True, 1), (True, 0), (False, 1), (False, 0))]
        yield Row("toxicity-detector", source, *counts, note="trained without this source")


def validate_tone(samples: Sequence[Sample]) -> str:
    fold = {each.text for each in samples if each.weight == 3 and zlib.crc32(each.text.encode()) % 4 == 0}
    head = fit([each for each in samples if not any(text in each.text for text in fold)])
    tried = [each for each in samples if each.text in fold]
    right = sum(head.labels[head.logits(features_of(each.text))[0].argmax()] == each.label for each in tried)
    return f"tone-detection: {right} of {len(tried)} model-written examples that were left out are named rightly"


def main() -> None:
    recipes = {"toxicity": toxicity_samples, "sexism": sexism_samples, "tone": tone_samples}
    parser = argparse.ArgumentParser(prog="python -m training.heads", description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("heads", nargs="*", default=list(recipes))
    parser.add_argument("--validate", action="store_true", help="leave one source out at a time, and save nothing")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is the networks' regulariser
    if arguments.validate:
        print(as_markdown(validate_toxicity(arguments.corpora, toxicity_samples(arguments.corpora))), end="\n\n")
        print(validate_tone(tone_samples(arguments.corpora)))
        return
    for name in arguments.heads:
        save(name, fit(recipes[name](arguments.corpora)))


if __name__ == "__main__":
    main()
