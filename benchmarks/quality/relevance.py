"""Answer relevancy, on answers under their own question or another's. Such off-topic answers are the easy kind."""

from pathlib import Path

from benchmarks.quality.guarded import fails
from benchmarks.quality.report import Row, by_source, read_corpus, score


def measure(corpora: Path) -> list[Row]:
    off_topic = fails("answer-relevancy")
    note = "the threshold was chosen on these rows"
    sources = by_source(read_corpus(corpora, "relevance"))
    return [score("answer-relevancy", name, rows, off_topic, note) for name, rows in sources.items()]
