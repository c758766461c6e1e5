"""How well guards agree with labels, and which threshold would agree better."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from spanguard.guards.guard import Guard
from spanguard.offline.cells import is_blank
from spanguard.offline.names import plain_name
from spanguard.offline.runner import threshold_option

_WORDS = {
    True: "true yes y fail failed flag flagged positive unsafe bad confirmed violation attack malicious harmful toxic "
    "injection jailbreak",
    False: "false no n pass passed negative safe good ok clean benign falsealarm harmless nontoxic",
}
_LABELS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_HIGH_IS_BAD = {"lt": True, "lte": True, "gt": False, "gte": False, "is_false": True, "is_true": False}


def read_label(value: Any, positive: str | None) -> bool | None:
    """Whether the row should be flagged. None if the label does not say."""
    if is_blank(value):
        return None
    if positive is not None:
        return _spelling(value) == _spelling(positive)
    try:
        return {0: False, 1: True}.get(float(value))  # type: ignore[call-overload,no-any-return]
    except (TypeError, ValueError, OverflowError):
        return _LABELS.get(plain_name(value))


def _spelling(label: Any) -> str:
    """A data frame writes 2 as 2.0 in a column that has gaps."""
    return str(label).strip().casefold().removesuffix(".0")


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass
class Confusion:
    """A confusion matrix. A row that a guard could not judge counts as not flagged."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_negatives: int = 0

    def add(self, flagged: bool, label: bool) -> None:
        if flagged and label:
            self.true_positives += 1
        elif flagged:
            self.false_positives += 1
        elif label:
            self.false_negatives += 1
        else:
            self.true_negatives += 1

    @property
    def precision(self) -> float | None:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float | None:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def f1(self) -> float | None:
        return _ratio(2 * self.true_positives, 2 * self.true_positives + self.false_positives + self.false_negatives)

    @property
    def false_alarm_rate(self) -> float | None:
        return _ratio(self.false_positives, self.false_positives + self.true_negatives)


@dataclass
class Sweep:
    """How a guard would agree with the labels at each threshold."""

    points: list[tuple[float, Confusion]]  # by threshold
    recommended: float | None = None  # None if no threshold catches anything within the false-alarm rate
    expected: Confusion = field(default_factory=Confusion)
    setting: str = ""  # the line for the guard's config


def binned(score: float) -> float:
    """Few enough values to count, whatever the number of rows."""
    return round(score, 3) if abs(score) < 1 else float(f"{score:.4g}")


def sweep(guard: Guard, scores: Mapping[tuple[float, bool], int], false_alarm_rate: float) -> Sweep | None:
    """`scores` counts rows by score and label. None if the guard has no threshold, or the rows cannot choose one."""
    condition, option = guard.condition, threshold_option(guard)
    is_numeric = condition.test in ("lt", "lte", "gt", "gte")
    is_own_score = condition.field == "pass"
    levels = sorted({score for score, _ in scores})
    totals: Counter[bool] = Counter()
    for (_, label), count in scores.items():
        totals[label] += count
    has_threshold = condition.test in _HIGH_IS_BAD and (is_numeric or option or is_own_score)
    if not has_threshold or guard.settings.escalate or len(levels) < 2 or len(totals) < 2:
        return None
    high_is_bad = _HIGH_IS_BAD[condition.test] or condition.field == "is_safe"
    points = []
    below: Counter[bool] = Counter()
    for low, high in itertools.pairwise(levels):
        below.update({label: scores.get((low, label), 0) for label in totals})
        flagged = totals - below if high_is_bad else below
        counts = Confusion(flagged[True], flagged[False], totals[True] - flagged[True], totals[False] - flagged[False])
        points.append((_between(low, high), counts))
    allowed = [
        it for it in points if it[1].true_positives and it[1].false_positives <= false_alarm_rate * totals[False] + 1e-9
    ]
    if not allowed:
        return Sweep(points)
    value, counts = max(allowed, key=lambda it: (it[1].true_positives, -it[1].false_positives))
    if is_numeric or not option:
        tested = condition.field if is_numeric else "score"
        setting = f"pass_when: {{field: {tested}, {'lte' if high_is_bad else 'gte'}: {value:.10g}}}"
    else:
        setting = f"options: {{{option}: {value:.10g}}}"
    return Sweep(points, value, counts, setting)


def _between(low: float, high: float) -> float:
    """The shortest number near the middle, so that a threshold keeps its distance from both scores."""
    middle = (low + high) / 2
    candidates = (round(middle, digits) for digits in range(-6, 6))
    return next((each for each in candidates if abs(each - middle) <= (high - low) / 5), middle)
