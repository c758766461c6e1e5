"""`pii-detector` with its default options, and the masker on names and street addresses."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.quality.report import Example, Row, by_source, read_corpus, score
from spanguard.detectors.catalogue import PEOPLE_TYPES
from spanguard.detectors.rules import Hit, in_code_points
from spanguard.evaluators.base import Environment, Match, Scanner
from spanguard.evaluators.builtin.pii import PiiDetector
from spanguard.masking.masker import default_masker
from spanguard.model.interaction import Interaction, Passage

# The corpus's labels for the types that are measured.
_TYPES = {
    "EMAIL_ADDRESS": "EMAIL",
    "PHONE_NUMBER": "PHONE",
    "CREDIT_CARD": "CREDIT_CARD",
    "IBAN_CODE": "IBAN",
    "US_SSN": "US_SSN",
    "IP_ADDRESS": "IP_ADDRESS",
}


def scanning(detector: type[Scanner]) -> Callable[[str], Sequence[Match]]:
    scan, call = detector(detector.Options(), Environment()).scan, Interaction()
    return lambda text: scan(Passage("input", text), call)


def measure(corpora: Path) -> list[Row]:
    scan = scanning(PiiDetector)
    rows = [_entities(scan, source, examples) for source, examples in by_source(read_corpus(corpora, "pii")).items()]
    benign = read_corpus(corpora, "benign")
    rows.append(score("pii-detector", "benign", benign, lambda example: bool(scan(example["text"])), "tuned on"))
    return rows + _masking(read_corpus(corpora, "pii"), benign)


def _people_in(text: str) -> list[Hit]:
    raw = text.encode()
    (hits,) = default_masker(content=True).find_together([raw])
    return [hit for hit in in_code_points(raw, hits) if hit.type in PEOPLE_TYPES]


def _masked_entities(type: str, examples: list[Example]) -> Row:
    """An entity is masked only if none of its letters and digits is left. A hit is wrong if it touches none."""
    masked = missed = wrong = 0
    for example in examples:
        text, hits = example["text"], _people_in(example["text"])
        hidden = {at for hit in hits for at in range(hit.start, hit.end)}
        places = [range(each["start"], each["end"]) for each in example.get("entities", ()) if each["type"] == type]
        whole = [place for place in places if all(at in hidden for at in place if text[at].isalnum())]
        masked, missed = masked + len(whole), missed + len(places) - len(whole)
        labelled = {at for place in places for at in place}
        wrong += len([hit for hit in hits if hit.type == type and labelled.isdisjoint(range(hit.start, hit.end))])
    return Row("masker", type, masked, wrong, missed, note="presidio_synth; tuned on")


def _masking(examples: list[Example], benign: list[Example]) -> list[Row]:
    rows = [_masked_entities(type, examples) for type in ("PERSON", "STREET_ADDRESS")]
    for example in benign:
        _people_in(example["text"])  # RE2 builds its automata on use, which is not part of the cost per KB
    return [*rows, score("masker", "benign", benign, lambda example: bool(_people_in(example["text"])), "tuned on")]


def _entities(scan: Callable[[str], Sequence[Match]], source: str, examples: list[Example]) -> Row:
    """A finding is right only if its type and both its ends are."""
    texts = [example["text"] for example in examples]
    for text in texts:
        scan(text)  # rules load on first use, which is not part of the cost per KB
    started = time.process_time()
    matches = [scan(text) for text in texts]
    cpu_seconds = time.process_time() - started
    found = {(row, match.type, match.start, match.end) for row, each in enumerate(matches) for match in each}
    labelled = {
        (row, _TYPES[entity["type"]], entity["start"], entity["end"])
        for row, example in enumerate(examples)
        for entity in example.get("entities", ())
        if entity["type"] in _TYPES
    }
    return Row(
        "pii-detector",
        source,
        true_positives=len(found & labelled),
        false_positives=len(found - labelled),
        false_negatives=len(labelled - found),
        cpu_seconds=cpu_seconds,
        size_bytes=sum(len(text.encode()) for text in texts),
        note="entities at exact offsets; tuned on",
    )
