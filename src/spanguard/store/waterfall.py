"""The waterfall of a trace, put together from its outlines and the reports on its calls."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from spanguard.common.json_type import Json
from spanguard.store.batches.batch import CallReport, GuardRun, OutlineSpan

MOST_SPANS = 500
INNER_KINDS = ("llm", "tool", "retriever")  # they seldom enclose a call


def ancestors(spans: Mapping[str, OutlineSpan], span_id: str) -> list[OutlineSpan]:
    """A span and those above it, the nearest first.

    Plain spans in between may be unknown. Above such a gap, the spans that enclose it in time stand in.
    """
    line: dict[str, OutlineSpan] = {}
    while span_id in spans and span_id not in line:
        line[span_id] = spans[span_id]
        span_id = spans[span_id].parent_id
    if not (line and span_id):
        return list(line.values())
    top = next(reversed(line.values()))
    around = [
        span
        for span in spans.values()
        if span.span_id not in line and span.kind not in INNER_KINDS
        if not span.parent_id or (span.start_ns <= top.start_ns and top.end_ns <= span.end_ns)
    ]
    return [*line.values(), *sorted(around, key=lambda span: -span.start_ns)]


def waterfall(
    outline: Sequence[OutlineSpan], reports: Sequence[CallReport], call_ids: Iterable[str], focus: str
) -> Json:
    """The rows, and what they lack. `call_ids` are the trace's spans that the guards are known to have seen.

    A long trace is drawn around the span `focus`, or else from its start with all calls that have findings.
    """
    spans: dict[str, OutlineSpan] = {}
    for span in [*outline, *(it for each in reports for it in each.steps)]:
        known = spans.setdefault(span.span_id, span)
        # Each copy lacks the values that guards had matched by its time.
        known.name = max(known.name, span.name, key=lambda name: (name.count("[masked"), bool(name)))
    guards: dict[str, list[GuardRun]] = defaultdict(list)
    for report in reports:
        guards[report.span_id] += [run for run in report.guards if run not in guards[report.span_id]]
    gaps = {
        "parents": len({span.parent_id for span in spans.values()} - spans.keys() - {""}),
        "calls": len(set(call_ids) - spans.keys()) if spans else 0,
        "left_out": len(spans) - min(len(spans), MOST_SPANS),
    }
    if len(spans) > MOST_SPANS:
        centre, calls = (spans[focus].start_ns, [focus]) if focus in spans else (0, list(guards))
        needed = {span.span_id for span_id in calls for span in ancestors(spans, span_id)}
        kept = sorted(spans.values(), key=lambda span: (span.span_id not in needed, abs(span.start_ns - centre)))
        spans = {span.span_id: span for span in kept[:MOST_SPANS]}
    return {"waterfall": _rows(spans, guards), "waterfall_gaps": gaps}


def _rows(spans: dict[str, OutlineSpan], guards: Mapping[str, list[GuardRun]]) -> list[Json]:
    """Parents before their children, and a call's guards under it. Times are milliseconds from the first start."""
    in_order = sorted(spans.values(), key=lambda span: (span.start_ns, -span.end_ns))
    children = defaultdict(list)
    for span in in_order:
        children[span.parent_id].append(span)
    # Roots come first. The others are listed again only so that spans whose parents form a loop are shown too.
    pending = [(span, 0) for span in sorted(in_order, key=lambda span: span.parent_id in spans)][::-1]
    rows = []
    while pending:
        span, depth = pending.pop()
        if spans.pop(span.span_id, None) is None:
            continue
        start = (span.start_ns - in_order[0].start_ns) / 1e6
        duration = max(span.end_ns - span.start_ns, 0) / 1e6
        row = _row(span.span_id, span.kind, span.name, depth, start, duration, "ERROR" if span.failed else "")
        rows.append(row | {"tool": span.tool})
        for run in guards.get(span.span_id, ()):
            began = start + max(duration - run.duration_ms, 0)
            row = _row(span.span_id, "guard", run.guard, depth + 1, began, run.duration_ms, run.status)
            rows.append(row | {"policy": run.policy})
        pending += [(child, depth + 1) for child in reversed(children[span.span_id])]
    return rows


def _row(*values: object) -> Json:
    return dict(zip(("span_id", "kind", "name", "depth", "start_ms", "duration_ms", "status"), values, strict=True))
