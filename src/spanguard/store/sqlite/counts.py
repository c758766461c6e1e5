"""The tables of counts, and the sums that one write adds to them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence

from spanguard.store.batches.batch import TOKEN_COLUMNS, CallSource, StoredFinding, StoredVerdict
from spanguard.store.exposure import routes_of
from spanguard.store.records import CHECK_COLUMNS


class CountTable:
    """A table of sums by time. `keys` are its columns after `at`."""

    def __init__(self, name: str, keys: tuple[str, ...], sums: tuple[str, ...]) -> None:
        self.name, self.keys, self.sums = name, keys, sums
        added = ", ".join(f"{column} = {column} + excluded.{column}" for column in sums)
        self.on_conflict = f"ON CONFLICT (at, {', '.join(keys)}) DO UPDATE SET {added}"
        self.upsert = f"INSERT INTO {name} VALUES (?{', ?' * len(keys + sums)}) {self.on_conflict}"


CALLS = CountTable("call_counts", ("source", "coverage", "status", "size"), ("calls", *TOKEN_COLUMNS))
CHECKS = CountTable("check_counts", ("service", "policy", "guard"), CHECK_COLUMNS)
SCORES = CountTable("score_counts", ("policy", "guard", "score", "floor"), ("passed", "failed"))
EXPOSURES = CountTable("exposure_counts", ("service", "evaluator", "type", "route", "name"), ("failed", "noted"))
COUNT_TABLES = (CALLS, CHECKS, SCORES, EXPOSURES)

_Addends = dict[tuple[object, ...], list[Sequence[int]]]  # by the key of their row


class MinuteCounts:
    """Counts by the minute, summed in memory so that a write touches each row once."""

    def __init__(self) -> None:
        self._rows: dict[CountTable, _Addends] = {table: defaultdict(list) for table in COUNT_TABLES}
        self._checks: dict[tuple[int, str, tuple[StoredVerdict, ...]], list[int]] = defaultdict(list)

    def add(self, table: CountTable, second: int, key: Iterable[object], sums: Sequence[int]) -> None:
        self._rows[table][second - second % 60, *key].append(sums)

    def add_checks(self, second: int, service: str, checks: tuple[StoredVerdict, ...], calls: int) -> None:
        self._checks[second - second % 60, service, checks].append(calls)

    def add_exposure(self, second: int, service: str, source: CallSource, item: StoredFinding, count: int) -> None:
        sums = (0, count) if item.status == "NOTED" else (count, 0)
        for route in routes_of(item, source):
            self.add(EXPOSURES, second, (service, item.evaluator, item.type, *route), sums)

    def save(self, db: sqlite3.Connection) -> None:
        for (minute, service, alike), counts in self._checks.items():
            calls = sum(counts)
            for check in alike:
                holds = [check.status == status for status in ("PASSED", "FAILED", "SKIPPED", "ERROR")]
                holds += (check.would_block, check.would_mask, check.noted, check.partial)
                sums = [calls if each else 0 for each in holds]
                self.add(CHECKS, minute, (service, check.policy, check.guard), sums)
                if check.score is not None and any(sums[:2]):
                    self.add(SCORES, minute, (check.policy, check.guard, check.score, check.score_floor), sums[:2])
        for table, rows in self._rows.items():
            db.executemany(table.upsert, [(*key, *map(sum, zip(*sums, strict=True))) for key, sums in rows.items()])
