"""The data of the finding and trace pages."""

from collections.abc import Sequence

from spanguard.common.errors import NotFoundError, UsageError
from spanguard.common.json_type import Json
from spanguard.console import costs, explanations, filters
from spanguard.console.advice import advice
from spanguard.console.allowances import allowances
from spanguard.console.inbox_views import chosen_mark, of_trace, trend_edges
from spanguard.console.page_request import PageRequest
from spanguard.store.records import Filter, StoredCall
from spanguard.store.waterfall import waterfall

_MOST_OF_A_TRACE = 200


def finding(request: PageRequest) -> Json:
    store, found = request.store, _finding(request)
    trace_id = bytes.fromhex(found["trace_id"])
    spans = _waterfall(request, trace_id, store.traces.calls(trace_id) if found["has_span"] else [], found["span_id"])
    whole_group = Filter(status="NOTED" if found["status"] == "NOTED" else None)
    ways = allowances(request.backend.settings, found)
    return {
        **found,
        **store.findings.group_facts(found, whole_group, trend_edges(request, whole_group)),
        **advice(found),
        "title": explanations.title(found),
        "journey": explanations.journey(found),
        "apm_url": _apm_url(request, found["trace_id"], found["span_id"]) if found["has_span"] else None,
        "waterfall": explanations.with_roles(spans["waterfall"], found),
        "waterfall_gaps": spans["waterfall_gaps"],
        "precision": store.marks.precisions().get((found["policy"], found["guard"])),
        "allowances": ways,
        "allow_config": ways[0]["config"] if ways else None,
    }


def finding_in_list(request: PageRequest) -> Json:
    """The finding, with its neighbours in the list that it was opened from."""
    found = finding(request)
    request = filters.as_inbox(request)
    listing = filters.listing(request)
    neighbours = {}
    for name, backwards in (("previous", True), ("next", False)):
        near = request.store.findings.page(listing, beyond=listing.position(found), limit=2, backwards=backwards)
        neighbours[name] = next(
            (it["id"] for it in near if not listing.grouped or it["repeat"] != found["repeat"]), None
        )
    return found | neighbours | {"view": filters.view(request), "verdict": explanations.verdict(found)}


def mark(request: PageRequest) -> Json:
    found = _finding(request)
    if not request.store.marks.set([found["id"]], chosen_mark(request, "mark"), request.now):
        raise UsageError("an error is neither a false alarm nor a confirmed finding, but it can be resolved")
    return finding(request)


def trace(request: PageRequest) -> Json:
    trace_id = request.trace_id("trace_id")
    if trace_id is None:
        raise UsageError("trace_id: should be 32 hexadecimal digits")
    calls = request.store.traces.calls(trace_id)
    found, noted = of_trace(request, trace_id, _MOST_OF_A_TRACE)
    if not (found or noted or calls):
        raise NotFoundError("No call of this trace is stored. Calls without findings are kept for 24 hours.")
    first = next(iter(found + noted), None) or {"span_id": calls[0].span_id.hex(), "has_span": True}
    return {
        "trace_id": trace_id.hex(),
        "apm_url": _apm_url(request, trace_id.hex(), first["span_id"]) if first["has_span"] else None,
        **costs.of_trace(request.prices, calls),
        "findings": found,
        "noted": noted,
        "most_listed": _MOST_OF_A_TRACE,
        **_waterfall(request, trace_id, calls),
    }


def _waterfall(request: PageRequest, trace_id: bytes, calls: Sequence[StoredCall], focus: str = "") -> Json:
    traces, call_ids = request.store.traces, [call.span_id.hex() for call in calls]
    return waterfall(traces.spans(trace_id), traces.reports(trace_id, focus), call_ids, focus)


def _finding(request: PageRequest) -> Json:
    found = request.store.findings.get(request.number("id") or 0)
    if found is None:
        raise NotFoundError("This finding is not in the store. It may have passed the retention limit.")
    return found


def _apm_url(request: PageRequest, trace_id: str, span_id: str) -> str | None:
    url = request.backend.settings.console.trace_url
    return url.replace("{trace_id}", trace_id).replace("{span_id}", span_id) or None
