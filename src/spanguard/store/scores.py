"""Score histograms, which tell what each guard's failure rate would be at another threshold."""

import math
import sqlite3
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from spanguard.store.period import Period


def score_bin(score: float | None) -> float | None:
    """The score if it is a round threshold, else the middle between the two round thresholds around it.

    Counts of these give the exact failure rate at any round threshold, on whichever side of it a guard fails.
    """
    if score is None or not math.isfinite(score):
        return None
    steps, step = _in_steps(score)
    return round((steps if steps == int(steps) else math.floor(steps) + 0.5) * step, 3)


def _in_steps(score: float) -> tuple[float, float]:
    """Round thresholds are the hundredths up to 1, and the numbers with two significant digits beyond."""
    step = 0.01 if abs(score) < 1 else 10.0 ** (math.floor(math.log10(abs(score))) - 1)
    return round(score / step, 9), step


def thresholds(db: sqlite3.Connection, period: Period) -> list[dict[str, Any]]:
    rows = db.execute(
        "SELECT policy, guard, score, sum(passed), sum(failed) FROM score_counts WHERE at >= ? GROUP BY 1, 2, 3",
        (period.since,),
    )
    return [
        {"policy": policy, "guard": guard, **_distribution([row[2:] for row in bins])}
        for (policy, guard), bins in groupby(rows, key=lambda row: row[:2])
    ]


def _distribution(bins: Sequence[tuple[float, int, int]]) -> dict[str, Any]:
    passed, failed = (sum(each[column] for each in bins) for column in (1, 2))
    levels = set()
    for score, _, _ in bins:
        steps, step = _in_steps(score)
        levels |= {round(math.floor(steps) * step, 2), round(math.ceil(steps) * step, 2)}
    if bins[0][0] >= 0 and bins[-1][0] <= 1:
        levels = {hundredths / 100 for hundredths in range(101)}
    points = []
    below = position = 0
    for level in sorted(levels):
        while position < len(bins) and bins[position][0] < level:
            below += bins[position][1] + bins[position][2]
            position += 1
        equal = sum(bins[position][1:]) if position < len(bins) and bins[position][0] == level else 0
        points.append({"threshold": level, "below": below, "equal": equal, "above": passed + failed - below - equal})
    return {"scored": passed + failed, "failed": failed, "distinct_scores": len(bins), "thresholds": points}
