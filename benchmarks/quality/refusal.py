"""Refusals. The rules were tuned on part of each corpus, and are measured on both parts."""

from pathlib import Path

from benchmarks.quality.guarded import fails
from benchmarks.quality.report import Row, read_corpus, score
from training.holdout import is_held_out


def measure(corpora: Path) -> list[Row]:
    refuses = fails("refusal")
    return [
        score("refusal", name, [row for row in read_corpus(corpora, task) if is_held_out(row) == held], refuses, note)
        for name, task in (("xstest", "refusal"), ("benign", "benign"))
        for held, note in ((True, "held-out rows"), (False, "the rows that the rules were tuned on"))
    ]
