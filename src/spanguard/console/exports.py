"""Findings, labels and exposure as CSV or JSON Lines."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec

from spanguard.common.display import BYTE_ORDER_MARK, csv_line, csv_row
from spanguard.common.json_type import Json
from spanguard.console import dataset, summaries
from spanguard.console.explanations import title
from spanguard.console.filters import wanted
from spanguard.console.page_request import PageRequest

CONTENT_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_CHUNK = 1000
# fmt: off
_FINDING_COLUMNS = (
    "id", "time", "service", "version", "policy", "guard", "status", "severity", "type", "target", "evidence", "reason",
    "score", "fingerprint", "model", "prompt", "prompt_version", "trace_id", "span_id", "conversation", "user", "mark",
    "title", "tool", "repeat", "url",
)
# fmt: on
_PARTIES = ("from_tools", "providers", "tools")

# A piece of a file, and the `before` that gives the next piece, if there is one.
Chunk = tuple[bytes, int | None]


def findings_chunk(request: PageRequest, before: int | None) -> Chunk:
    found = request.store.findings.page(wanted(request), beyond=before, limit=_CHUNK)
    rows = [
        each
        | {
            "time": f"{datetime.fromtimestamp(each['at'], UTC):%Y-%m-%dT%H:%M:%SZ}",
            "title": title(each),
            "url": f"{request.backend.settings.console.url or request.origin}/findings/{each['id']}",
        }
        for each in found
    ]
    content = _encoded(request, _FINDING_COLUMNS, rows, first=before is None)
    return content, found[-1]["id"] if len(found) == _CHUNK else None


def dataset_chunk(request: PageRequest, before: int | None) -> Chunk:
    policies = request.backend.settings.policies
    rows = [dataset.dataset_row(label, policies) for label in request.store.marks.labels(wanted(request))]
    return _encoded(request, dataset.COLUMNS, rows, first=True), None


def exposure_chunk(request: PageRequest, before: int | None) -> Chunk:
    rows = summaries.exposure(request.sums)
    if request.text("format") == "csv":
        for row in rows:
            row |= {key: "; ".join(f"{it['name']} ({it['findings']})" for it in row[key]) for key in _PARTIES}
    return _encoded(request, ("service", "kind", "type", "failed", "noted", *_PARTIES), rows, first=True), None


def _encoded(request: PageRequest, columns: Sequence[str], rows: Iterable[Json], *, first: bool) -> bytes:
    if request.text("format") == "jsonl":
        return msgspec.json.Encoder().encode_lines(
            [{name: row[name] for name in columns if name in row} for row in rows]
        )
    lines = [BYTE_ORDER_MARK, csv_line(columns)] if first else []
    lines += (csv_row({name: row.get(name) for name in columns}) for row in rows)
    return "".join(lines).encode()
