"""Score histograms, which tell what each guard's failure rate would be at another threshold."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from spanguard.common.json_type import Json


def score_bin(score: float | None) -> float | None:
    """The score if it is a round threshold, else the middle between the two round thresholds around it.

    Counts of these give the exact failure rate at any round threshold, on whichever side of it a guard fails.
    """
    if score is None or not abs(score) < 1e18:  # NaN and infinity too
        return None
    steps, step = _in_steps(score)
    return round((steps if steps == int(steps) else math.floor(steps) + 0.5) * step, 3)


def _in_steps(score: float) -> tuple[float, float]:
    """Round thresholds are the hundredths up to 1, and the numbers with two significant digits beyond."""
    step = 0.01 if abs(score) < 1 else 10.0 ** (math.floor(math.log10(abs(score))) - 1)
    return round(score / step, 9), step


def distribution(bins: Sequence[tuple[float, int, int]], present: float) -> Json:
    """How many scores lie below, at and above each of some thresholds, the `present` one included.

    `bins` are scores in rising order, each with its passed and failed calls.
    """
    scores = [score for score, _, _ in bins]
    up_to = [0, *accumulate(passed + failed for _, passed, failed in bins)]
    points = []
    for level in _levels([*scores, present if math.isfinite(present) else 0.0]):
        below, through = up_to[bisect_left(scores, level)], up_to[bisect_right(scores, level)]
        points.append({"threshold": level, "below": below, "equal": through - below, "above": up_to[-1] - through})
    failed = sum(failed for _, _, failed in bins)
    return {"scored": up_to[-1], "failed": failed, "thresholds": points}


def _levels(scores: Sequence[float]) -> list[float]:
    """The round thresholds next to each score, and a hundred more across their range."""
    low, high = min(0.0, *scores), max(1.0, *scores)
    if (low, high) == (0, 1):
        return [hundredths / 100 for hundredths in range(101)]
    across = (low + (high - low) * n / 100 for n in range(101))
    levels = set()
    for score in (*scores, *(map(round, across) if high - low >= 10 else across)):
        steps, step = _in_steps(score)
        levels |= {round(math.floor(steps) * step, 2), round(math.ceil(steps) * step, 2)}
    return sorted(levels)
