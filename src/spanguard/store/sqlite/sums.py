"""The SQL that reads counts."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from spanguard.store.batches.batch import COVERAGES, STATUSES, TOKEN_COLUMNS, UNMETERED, CallSource
from spanguard.store.period import Period
from spanguard.store.records import CHECK_COLUMNS, CallSum, StoredCall, TokenSum
from spanguard.store.sqlite.names import sources_by_id
from spanguard.store.sqlite.traces import CALL_COLUMNS, stored_calls

_MOST_CALLS_SEARCHED = 200_000
_STEP = "min((at - :since) / :step, :steps - 1)"
_IN_PERIOD = "at >= :since AND at < :until"
_OF_SERVICE = "(:service IS NULL OR service = :service)"
_OF_SOURCES = "(:service IS NULL OR source IN (SELECT id FROM sources WHERE service = :service))"


@dataclass(frozen=True)
class Sums:
    """The counts of a period, for one service or, if `service` is None, for all."""

    _db: sqlite3.Connection
    period: Period
    service: str | None

    def known_services(self) -> list[str]:
        """Those of any period."""
        return [name for (name,) in self._rows("SELECT DISTINCT service FROM sources WHERE service != '' ORDER BY 1")]

    def has_any_call(self) -> bool:
        """Of any period and service."""
        return bool(self._rows("SELECT 1 FROM call_counts LIMIT 1"))

    def calls(self) -> list[CallSum]:
        query = f"""SELECT source, coverage, status, sum(calls) FROM call_counts WHERE {_IN_PERIOD} AND {_OF_SOURCES}
            GROUP BY 1, 2, 3 HAVING sum(calls)"""
        sources = sources_by_id(self._db)
        return [
            CallSum(sources.get(source, CallSource()), COVERAGES[seen], STATUSES[status], calls)
            for source, seen, status, calls in self._rows(query)
        ]

    def calls_by_step(self, kinds: Iterable[str]) -> list[tuple[int, ...]]:
        """Rows of a step and its calls, passed and failed. A step may have several."""
        passed, failed = (f"sum(iif(status = {STATUSES.index(each)}, calls, 0))" for each in ("PASSED", "FAILED"))
        return self._rows(f"""SELECT {_STEP}, sum(calls), {passed}, {failed} FROM call_counts WHERE {_IN_PERIOD}
            AND source IN (SELECT id FROM sources WHERE {_OF_SERVICE} AND kind IN ({", ".join(map(repr, kinds))}))
            GROUP BY at""")

    def checks(self) -> list[tuple[Any, ...]]:
        """Rows of a policy, a guard (empty for the whole policy), a step and the CHECK_COLUMNS."""
        return self._rows(f"""SELECT policy, guard, {_STEP}, {_sums(CHECK_COLUMNS)} FROM check_counts
            WHERE {_IN_PERIOD} AND {_OF_SERVICE} GROUP BY 1, 2, 3""")

    def scores(self) -> list[tuple[str, str, float, int, int, float]]:
        """Sorted rows of a policy, a guard, a binned score, its passed and failed calls and their highest score floor.

        They are of all services.
        """
        return self._rows(f"""SELECT policy, guard, score, sum(passed), sum(failed), max(floor) FROM score_counts
            WHERE {_IN_PERIOD} GROUP BY 1, 2, 3""")

    def exposures(self) -> list[tuple[str, str, str, str, str, int, int]]:
        """Rows of a service, an evaluator, a type, a route, a name and the failed and noted findings."""
        return self._rows(f"""SELECT service, evaluator, type, route, name, sum(failed), sum(noted) FROM exposure_counts
            WHERE {_IN_PERIOD} AND {_OF_SERVICE} GROUP BY 1, 2, 3, 4, 5 HAVING sum(failed + noted)""")

    def tokens(self) -> list[tuple[int, TokenSum]]:
        """The LLM calls' tokens, each sum with its step."""
        query = f"""SELECT {_STEP}, source, size, {_sums(("calls", *TOKEN_COLUMNS))} FROM call_counts WHERE {_IN_PERIOD}
            AND source IN (SELECT id FROM sources WHERE {_OF_SERVICE} AND kind = 'llm')
            GROUP BY 1, 2, 3 HAVING sum(calls)"""
        sources, rows = sources_by_id(self._db), self._rows(query)
        return [(step, TokenSum(sources[source], size, calls, tokens)) for step, source, size, calls, *tokens in rows]

    def recent_calls(self, most: int) -> list[StoredCall]:
        """The latest LLM calls that have token counts."""
        query = f"""SELECT * FROM (SELECT {CALL_COLUMNS} FROM calls ORDER BY slot DESC LIMIT {_MOST_CALLS_SEARCHED})
            WHERE {_IN_PERIOD} AND size != {UNMETERED} AND {_OF_SOURCES} LIMIT {most}"""
        return stored_calls(self._db, self._rows(query))

    def _rows(self, query: str) -> list[Any]:
        until = self.period.until if self.period.is_over else 1 << 62
        return self._db.execute(query, vars(self.period) | {"until": until, "service": self.service}).fetchall()


def _sums(columns: Iterable[str]) -> str:
    return ", ".join(f"sum({name})" for name in columns)
