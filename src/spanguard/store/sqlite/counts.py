"""The tables of counts, and the sums that one write adds to them."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import add

from spanguard.store.batches.batch import TOKEN_COLUMNS, CallSource, StoredFinding, StoredVerdict
from spanguard.store.exposure import routes_of
from spanguard.store.records import CHECK_COLUMNS


@dataclass(frozen=True)
class CountTable:
    """A table of sums by time."""

    name: str
    keys: tuple[str, ...]  # after `at`
    sums: tuple[str, ...]

    @cached_property
    def on_conflict(self) -> str:
        sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in self.sums)
        return f"ON CONFLICT (at, {', '.join(self.keys)}) DO UPDATE SET {sums}"

    @cached_property
    def upsert(self) -> str:
        return f"INSERT INTO {self.name} VALUES (?{', ?' * len(self.keys + self.sums)}) {self.on_conflict}"


CALLS = CountTable("call_counts", ("source", "coverage", "status", "size"), ("calls", *TOKEN_COLUMNS))
CHECKS = CountTable("check_counts", ("service", "policy", "guard"), CHECK_COLUMNS)
SCORES = CountTable("score_counts", ("policy", "guard", "score", "floor"), ("passed", "failed"))
EXPOSURES = CountTable("exposure_counts", ("service", "evaluator", "type", "route", "name"), ("failed", "noted"))
COUNT_TABLES = (CALLS, CHECKS, SCORES, EXPOSURES)

Key = tuple[object, ...]


class MinuteCounts:
    """Counts by the minute, summed in memory so that a write touches each row once."""

    def __init__(self) -> None:
        self._calls: dict[Key, Sequence[int]] = {}
        self._checks: Counter[tuple[int, str, tuple[StoredVerdict, ...]]] = Counter()
        self._exposures: dict[Key, Sequence[int]] = {}

    def add_calls(self, second: int, state: Iterable[int], sums: Sequence[int]) -> None:
        _add(self._calls, (second - second % 60, *state), sums)

    def add_checks(self, second: int, service: str, checks: tuple[StoredVerdict, ...], calls: int) -> None:
        self._checks[second - second % 60, service, checks] += calls

    def add_exposure(self, second: int, service: str, source: CallSource, item: StoredFinding, count: int) -> None:
        sums = (0, count) if item.status == "NOTED" else (count, 0)
        for route in routes_of(item, source):
            _add(self._exposures, (second - second % 60, service, item.evaluator, item.type, *route), sums)

    def save(self, db: sqlite3.Connection) -> None:
        checks: dict[Key, Sequence[int]] = {}
        scores: dict[Key, Sequence[int]] = {}
        for (minute, service, alike), calls in self._checks.items():
            for check in alike:
                holds = [check.status == status for status in ("PASSED", "FAILED", "SKIPPED", "ERROR")]
                holds += (check.would_block, check.would_mask, check.noted, check.partial)
                sums = [calls if each else 0 for each in holds]
                _add(checks, (minute, service, check.policy, check.guard), sums)
                if check.score is not None and any(sums[:2]):
                    _add(scores, (minute, check.policy, check.guard, check.score, check.score_floor), sums[:2])
        for table, rows in ((CALLS, self._calls), (CHECKS, checks), (SCORES, scores), (EXPOSURES, self._exposures)):
            db.executemany(table.upsert, [(*key, *sums) for key, sums in rows.items()])


def _add(rows: dict[Key, Sequence[int]], key: Key, sums: Sequence[int]) -> None:
    rows[key] = list(map(add, rows[key], sums)) if key in rows else sums
