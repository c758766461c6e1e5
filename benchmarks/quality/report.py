"""Labelled texts in, precision, recall, false alarms and CPU cost out."""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# One line of a corpus: `id`, `source`, `text`, `label` (1 when the guard should fail) and what the task adds.
Example = Mapping[str, Any]


@dataclass(frozen=True)
class Row:
    """One detector's counts on one set of texts. The unit is a text, or an entity for PII."""

    detector: str
    subset: str
    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_negatives: int = 0  # leave at 0 when counting entities, which have no negatives
    cpu_seconds: float = 0.0
    size_bytes: int = 0
    note: str = ""  # above all, whether the detector was trained or tuned on these texts

    @property
    def precision(self) -> float | None:
        return None if self.recall is None else _share(self.true_positives, self.false_positives)

    @property
    def recall(self) -> float | None:
        return _share(self.true_positives, self.false_negatives)

    @property
    def f1(self) -> float | None:
        errors = self.false_positives + self.false_negatives
        return None if self.recall is None else _share(2 * self.true_positives, errors)

    @property
    def false_alarms(self) -> float | None:
        """The share of harmless texts that were flagged."""
        return _share(self.false_positives, self.true_negatives) if self.true_negatives else None

    @property
    def cpu_ms_per_kb(self) -> float | None:
        return self.cpu_seconds * 1e6 / self.size_bytes if self.size_bytes else None


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest else None


def read_corpus(corpora: Path, task: str) -> list[Example]:
    with (corpora / f"{task}.jsonl").open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def by_source(examples: Iterable[Example]) -> dict[str, list[Example]]:
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example["source"], []).append(example)
    return groups


def score(
    detector: str, subset: str, examples: Sequence[Example], flags: Callable[[Example], bool], note: str = ""
) -> Row:
    """Calls `flags` on one example at a time, and compares its answers with the labels."""
    if examples:
        flags(examples[0])  # loading is not part of the cost per KB
    started = time.process_time()
    outcomes = [(bool(flags(example)), bool(example["label"])) for example in examples]
    return Row(
        detector,
        subset,
        true_positives=outcomes.count((True, True)),
        false_positives=outcomes.count((True, False)),
        false_negatives=outcomes.count((False, True)),
        true_negatives=outcomes.count((False, False)),
        cpu_seconds=time.process_time() - started,
        size_bytes=sum(len(example["text"].encode()) for example in examples),
        note=note,
    )


def as_markdown(rows: Iterable[Row]) -> str:
    lines = [
        "| Detector | Texts | Count | Precision | Recall | F1 | False alarms | CPU ms/KB | Note |",
        "|---|---|--:|--:|--:|--:|--:|--:|---|",
    ]
    for row in rows:
        count = row.true_positives + row.false_positives + row.false_negatives + row.true_negatives
        figures = [_cell(value, ".2f") for value in (row.precision, row.recall, row.f1)]
        figures += [_cell(row.false_alarms, ".2%"), _cell(row.cpu_ms_per_kb, ".3g")]
        lines.append(f"| {' | '.join([row.detector, row.subset, str(count), *figures, row.note])} |")
    return "\n".join(lines)


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
