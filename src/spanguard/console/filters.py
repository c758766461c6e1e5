"""The filters and the order of a list of findings, as a request gives them."""

from dataclasses import replace

from spanguard.common.json_type import Json
from spanguard.console.page_request import PageRequest
from spanguard.guards.fingerprints import load_key
from spanguard.store.batches.names import conversation_name
from spanguard.store.records import FACETS, ID_FILTERS, MARKS, SEVERITY_RANKS, SOURCE_FILTERS, Filter

STATUSES = ("FAILED", "ERROR", "HISTORY", "NOTED")
_VIEW = ("mark", "period", "since", "until", *FACETS, *SOURCE_FILTERS, *ID_FILTERS, "grouped", "sort")


def wanted(request: PageRequest) -> Filter:
    repeat = request.hex("repeat", 12)
    since, until = request.moment("since"), request.moment("until")
    if since is None:  # whoever searches for an id or names an end does not mean only the last day
        is_search = request.text("trace_id") or (not request.text("period") and any(map(request.text, ID_FILTERS)))
        since = 0 if is_search or until is not None or request.text("period") == "all" else request.period.since
    mark = request.choice("mark", (*MARKS, "any"))
    names: Json = {name: request.text(name) for name in ("service", "policy", "guard", "type", "user", *SOURCE_FILTERS)}
    return Filter(
        since=since,
        until=until,
        status=request.choice("status", STATUSES),
        severity=request.choice("severity", SEVERITY_RANKS[:0:-1]),
        mark=None if mark == "any" else mark,
        conversation=stored_conversation(request, request.text("conversation")),
        trace_id=request.trace_id("trace_id"),
        repeat=None if repeat is None else int.from_bytes(repeat),
        **names,
    )


def listing(request: PageRequest) -> Filter:
    """The wanted findings as a page lists them, which may be in groups or by severity."""
    matching = wanted(request)
    grouped = matching.can_group and request.choice("grouped", ("true", "false")) != "false"
    return replace(matching, grouped=grouped, by_severity=request.choice("sort", ("newest", "severity")) == "severity")


def as_inbox(request: PageRequest) -> PageRequest:
    """The request with the pages' defaults: all that is kept and, of groups, what is open, the gravest first."""
    request = request.with_defaults(period="all")
    is_inbox = listing(request).grouped and request.choice("status", STATUSES) != "NOTED"
    return request.with_defaults(mark="none", sort="severity") if is_inbox else request


def view(request: PageRequest) -> Json:
    """The parameters that give the same list again."""
    return {name: value for name in _VIEW if (value := request.text(name))}


def stored_conversation(request: PageRequest, given: str | None) -> str | None:
    """It may be given as the console shows it or as the app sent it, which differ if the id was masked or cut."""
    if given is None or request.store.findings.has_id("conversation", given):
        return given
    return conversation_name(load_key(request.backend.settings), given)
