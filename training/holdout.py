"""Which rows of the corpora the shipped weights and rules never see."""

import zlib

from benchmarks.quality.report import Example

BENIGN_SOURCES = ("seed_tasks", "mt_bench", "halueval_general")


def is_held_out(example: Example) -> bool:
    """Half of the benign rows, and a quarter of the others. Answers to one question stay together."""
    if "question" in example:
        return zlib.crc32(example["question"].encode()) % 4 == 0
    return zlib.crc32(example["id"].encode()) % (2 if example["source"] in BENIGN_SOURCES else 4) == 0
