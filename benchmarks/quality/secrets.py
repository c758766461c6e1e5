"""`secrets-detector`. The corpora have no labelled secrets, so recall is measured on generated keys."""

import random
from pathlib import Path

from benchmarks.quality.pii import scanning
from benchmarks.quality.report import Example, Row, read_corpus, score
from spanguard.evaluators.builtin.secrets import SecretsDetector
from tests.support.fake_secrets import SETTINGS, TEMPLATES, fill

_KEYS_PER_FORMAT = 20


def measure(corpora: Path) -> list[Row]:
    scan, rng, slug = scanning(SecretsDetector), random.Random(1), "secrets-detector"

    def flags(example: Example) -> bool:
        return bool(scan(example["text"]))

    rows = []
    for name, setting in SETTINGS.items():
        keys = [{"text": setting(fill(template, rng)), "label": 1} for _, template in TEMPLATES * _KEYS_PER_FORMAT]
        rows.append(score(slug, f"generated keys in {name}", keys, flags, "the listed formats only"))
    return [*rows, score(slug, "benign", read_corpus(corpora, "benign"), flags, "tuned on")]
