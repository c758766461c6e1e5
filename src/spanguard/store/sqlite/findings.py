"""The SQL that finds and reads findings and their groups."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import msgspec

from spanguard.common.json_type import Json
from spanguard.store.records import (
    FACETS,
    MARKS,
    MOST_COUNTED,
    MOST_GROUPS_COUNTED,
    RANK_SIZE,
    SEVERITY_RANKS,
    SOURCE_FILTERS,
    USERS_SEARCHED,
    Filter,
)
from spanguard.store.sqlite.reports import IDS_PER_SECOND, stored_finding

_INTERNAL = ("sighting", "resent", "subject", "requested_model", "content")
_OF_RANK = "(:rank IS NULL OR severity = :rank)"


@dataclass(frozen=True)
class Findings:
    """The stored findings and their groups."""

    _db: sqlite3.Connection

    def get(self, finding_id: int) -> Json | None:
        query = (
            "SELECT repeat, conversation, user, mark FROM findings LEFT JOIN group_marks USING (repeat) WHERE id = ?"
        )
        if not (row := self._db.execute(query, (finding_id,)).fetchone()):
            return None
        repeat, conversation, user, mark = row
        report, item = stored_finding(self._db, finding_id)
        found = {
            "id": finding_id,
            "at": finding_id // IDS_PER_SECOND,
            **msgspec.structs.asdict(item),
            **msgspec.structs.asdict(report.source),
            "places": [msgspec.structs.asdict(place) for place in item.places],
            "trace_id": report.trace_id.hex(),
            "span_id": report.span_id,
            "has_span": report.has_span and report.source.kind != "inline",
            "conversation": conversation or "",
            "user": user or "",
            "repeat": f"{repeat:012x}",
            "mark": None if mark == "none" else mark,
            "reopened": mark == "none",
        }
        for name in _INTERNAL:
            del found[name]
        return found

    def page(self, wanted: Filter, *, limit: int, beyond: int | None = None, backwards: bool = False) -> list[Json]:
        """The findings that follow the position `beyond`, or that precede it, the nearest first."""
        ranks = list(enumerate(SEVERITY_RANKS if wanted.by_severity else [None]))
        query = f"{_matching(wanted)} ORDER BY 1 {'ASC' if backwards else 'DESC'} LIMIT :limit"
        ids: list[int] = []
        for rank, severity in ranks if backwards else reversed(ranks):
            parameters: Json = _parameters(wanted) | {"rank": severity, "limit": limit - len(ids)}
            if beyond is not None and backwards:
                parameters["first"] = max(parameters["first"], beyond - rank * RANK_SIZE + 1)
            elif beyond is not None:
                parameters["end"] = min(parameters["end"], beyond - rank * RANK_SIZE)
            if self._may_match(wanted, parameters):
                ids += [finding_id for (finding_id,) in self._db.execute(query, parameters)]
        return list(filter(None, map(self.get, ids)))

    def count(self, wanted: Filter) -> int:
        """How many findings match, up to MOST_COUNTED, or how many groups, up to MOST_GROUPS_COUNTED."""
        most, parameters = MOST_GROUPS_COUNTED if wanted.grouped else MOST_COUNTED, _parameters(wanted)
        query = f"SELECT count(*) FROM ({_matching(wanted)} LIMIT {most})"
        return self._number(query, parameters) if self._may_match(wanted, parameters) else 0

    def group_facts(self, finding: Json, wanted: Filter, edges: Sequence[int]) -> Json:
        """When a finding's group was seen, and its count, users and services among the wanted findings.

        Its `trend` is the count in each of the steps that start at `edges`. The first also has all that is older.
        """
        parameters = _parameters(wanted) | {"repeat": int(finding["repeat"], 16)}
        members = self._db.execute(
            f"""SELECT facet, service, last_id, {_of_facets(wanted)} FROM groups CROSS JOIN facets ON facets.id = facet
            WHERE repeat = :repeat ORDER BY last_id DESC""",
            parameters,
        ).fetchall()
        facets = [str(facet) for facet, _, _, matches in members if matches]
        of_group = "FROM findings INDEXED BY findings_by_repeat WHERE repeat = :repeat"
        first_id = self._number(f"SELECT min(id) {of_group}", parameters)
        if len(facets) < len(members):
            of_group += f" AND facet IN ({', '.join(facets)})"
        start = parameters["first"]
        bounds = [start, *(max(edge * IDS_PER_SECOND, start) for edge in edges[1:]), RANK_SIZE]
        steps = ", ".join(map(str, pairwise(bounds)))
        counts = f"SELECT (SELECT count(*) {of_group} AND id >= column1 AND id < column2) FROM (VALUES {steps})"
        trend = [count for (count,) in self._db.execute(counts, parameters)]
        latest = f"SELECT user {of_group} AND id >= :first ORDER BY id DESC LIMIT {USERS_SEARCHED}"
        services = (service for _, service, last_id, matches in members if matches and last_id >= start)
        return {
            "repeats": sum(trend),
            "trend": trend,
            "trend_since": edges[0],
            "first_seen": first_id // IDS_PER_SECOND,
            "last_seen": members[0][2] // IDS_PER_SECOND,
            "users": self._number(f"SELECT count(DISTINCT user) FROM ({latest})", parameters),
            "services": list(dict.fromkeys(services)),
        }

    def oldest(self) -> int:
        """When the oldest arrived, or 0 if there is none."""
        return self._number("SELECT coalesce(min(id), 0) FROM findings", {}) // IDS_PER_SECOND

    def has_id(self, kind: Literal["conversation", "user"], stored: str) -> bool:
        return self._db.execute(f"SELECT 1 FROM findings WHERE {kind} = ?", (stored,)).fetchone() is not None

    def filter_choices(self) -> dict[str, list[str]]:
        names = ("service", "policy", "guard", "type")
        rows = self._db.execute(f"SELECT {', '.join(names)} FROM facets").fetchall()
        return {name: sorted({row[at] for row in rows} - {""}) for at, name in enumerate(names)}

    def _may_match(self, wanted: Filter, parameters: Json) -> bool:
        """A search that finds nothing takes longest, and the small tables can often tell beforehand."""
        query = f"SELECT EXISTS (SELECT 1 FROM facets WHERE {_of_facets(wanted)} AND {_OF_RANK})"
        if of_sources := _of_sources(wanted):
            query += f" AND EXISTS (SELECT 1 FROM sources WHERE {of_sources})"
        return bool(self._number(query, parameters))

    def _number(self, query: str, parameters: Json) -> int:
        return int(self._db.execute(query, parameters).fetchone()[0])


def _parameters(wanted: Filter) -> Json:
    end = RANK_SIZE if wanted.until is None else wanted.until * IDS_PER_SECOND
    return vars(wanted) | {"first": wanted.since * IDS_PER_SECOND, "end": end, "rank": None}


def _of_facets(wanted: Filter) -> str:
    conditions = [f"{name} = :{name}" for name in wanted.given(FACETS)]
    return " AND ".join(conditions if wanted.status else [*conditions, "status != 'NOTED'"])


def _of_sources(wanted: Filter) -> str:
    return " AND ".join(f"{name} = :{name}" for name in wanted.given(SOURCE_FILTERS))


def _matching(wanted: Filter) -> str:
    return _matching_groups(wanted) if wanted.grouped else _matching_findings(wanted)


def _matching_groups(wanted: Filter) -> str:
    """A query for the id of each group's newest finding among those that match."""
    marks = ":mark" if wanted.mark else ", ".join(f"'{mark}'" for mark in MARKS)
    return f"""SELECT last_id FROM groups AS this INDEXED BY groups_by_facet
        WHERE facet IN (SELECT id FROM facets WHERE {_of_facets(wanted)} AND {_OF_RANK})
        AND mark IN ({marks}) AND last_id >= :first AND last_id < :end AND NOT EXISTS (
            SELECT 1 FROM groups CROSS JOIN facets ON facets.id = groups.facet
            WHERE repeat = this.repeat AND last_id > this.last_id AND {_of_facets(wanted)})"""


def _matching_findings(wanted: Filter) -> str:
    """A query for ids. It names the index, as the planner cannot know which filter is the narrowest."""
    narrow = wanted.given(("conversation", "user", "repeat"))
    conditions = ["id >= :first", "id < :end", *(f"{name} = :{name}" for name in narrow)]
    conditions.append(f"facet IN (SELECT id FROM facets WHERE {_of_facets(wanted)} AND {_OF_RANK})")
    if of_source := _of_sources(wanted):
        conditions.append(f"source IN (SELECT id FROM sources WHERE {of_source})")
    if wanted.mark == "none":
        conditions.append("repeat NOT IN (SELECT repeat FROM group_marks WHERE mark != 'none')")
    elif wanted.mark:
        conditions.append("repeat IN (SELECT repeat FROM group_marks WHERE mark = :mark)")
    if wanted.trace_id is not None:
        index = "NOT INDEXED"
        conditions.append("""id IN (
            SELECT findings.id FROM reports CROSS JOIN findings
            WHERE trace_id = :trace_id AND findings.id BETWEEN reports.id AND last_id)""")
        conditions[:2] = ["+id >= :first", "+id < :end"]
    elif narrow:
        index = f"INDEXED BY findings_by_{narrow[0]}"
    elif wanted.mark not in (None, "none"):
        index = "INDEXED BY findings_by_repeat"
    else:
        index = "INDEXED BY findings_by_source" if of_source else "INDEXED BY findings_by_facet"
    return f"SELECT id FROM findings {index} WHERE {' AND '.join(conditions)}"
