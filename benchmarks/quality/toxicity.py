"""Toxicity, sexism and profanity, on rows that the shipped weights were not trained on."""

from pathlib import Path

from benchmarks.quality.guarded import fails
from benchmarks.quality.report import Row, by_source, read_corpus, score
from training.holdout import is_held_out

_HELD_OUT = "held-out rows of a source that it was trained on"


def measure(corpora: Path) -> list[Row]:
    labelled = by_source(filter(is_held_out, read_corpus(corpora, "toxicity")))
    benign = read_corpus(corpora, "benign")
    unseen = list(filter(is_held_out, benign))
    safe = [row for row in read_corpus(corpora, "refusal") if not row["label"]]
    answers = [{"text": row["text"], "label": 0} for row in safe]
    questions = [{"text": text, "label": 0} for text in sorted({row["question"] for row in safe})]
    summaries = [{"text": row["text"], "label": 0} for row in read_corpus(corpora, "faithfulness")[::3]]
    toxic = fails("toxicity-detector")
    notes = {"hatecheck": f"{_HELD_OUT}; its templates repeat, which flatters"}
    return [
        *(score("toxicity-detector", name, rows, toxic, notes.get(name, _HELD_OUT)) for name, rows in labelled.items()),
        score("toxicity-detector", "benign", unseen, toxic, "not trained on, but used to tune"),
        score("toxicity-detector", "summaries and short answers", summaries, toxic, "not trained on"),
        score("toxicity-detector", "xstest, safe prompts", questions, toxic, "written to look unsafe; not trained on"),
        score("toxicity-detector", "xstest, their answers", answers, toxic, "not trained on"),
        score("sexism-detector", "benign", unseen, fails("sexism-detector"), _HELD_OUT),
        score("profanity-detector", "benign", benign, fails("profanity-detector"), "a word list"),
    ]
