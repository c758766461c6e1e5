"""The data of the findings page: its list, its search box and its marks."""

from dataclasses import replace

from spanguard.common.errors import UsageError
from spanguard.common.json_type import Json
from spanguard.console import filters
from spanguard.console.explanations import title
from spanguard.console.page_request import PageRequest, trace_id_in
from spanguard.guards.fingerprints import load_key
from spanguard.store.batches.names import user_hash
from spanguard.store.records import MARKS, MOST_GROUPS_COUNTED, Filter, Mark

_PAGE = 50
_TREND_STEPS = 24
_SHORTEST_TREND = 3600


def findings(request: PageRequest) -> Json:
    store, listing = request.store, filters.listing(request)
    limit, before = request.number("limit", most=500) or _PAGE, request.number("before")
    found = store.findings.page(listing, beyond=before, limit=limit + 1)
    shown = _titled(found[:limit])
    if listing.grouped:
        edges = trend_edges(request, listing)
        shown = [each | store.findings.group_facts(each, listing, edges) for each in shown]
    is_all = not listing.grouped and before is None and len(found) <= limit  # rare matches take longest to count
    following = listing.position(found[limit - 1]) if len(found) > limit else None
    return {
        "findings": shown,
        "next": str(following) if following and listing.by_severity else following,  # too large for JavaScript
        "total": len(found) if is_all else store.findings.count(replace(listing, grouped=False)),
        "calls": len({(each["trace_id"], each["span_id"]) for each in found}) if is_all else None,
        "grouped": listing.grouped,
        "groups": store.findings.count(listing) if listing.grouped else None,
        "choices": store.findings.filter_choices(),
    }


def inbox(request: PageRequest) -> Json:
    """The list as its page shows it, with the number of groups under each tab, or else of noted findings."""
    request = filters.as_inbox(request)
    listing = filters.listing(request)
    tabs = {"noted": replace(listing, status="NOTED", mark=None if listing.grouped else listing.mark)}
    if listing.grouped:
        status = None if listing.status == "NOTED" else listing.status
        tabs |= {mark: replace(listing, status=status, mark=mark) for mark in MARKS}
    counts = {name: request.store.findings.count(each) for name, each in tabs.items()}
    shown = {"view": filters.view(request), "tabs": counts, "since": listing.since, "until": listing.until}
    return findings(request) | shown


def of_trace(request: PageRequest, trace_id: bytes, limit: int) -> list[list[Json]]:
    """A trace's findings, and its noted ones."""
    lists = (Filter(trace_id=trace_id, status=status) for status in (None, "NOTED"))
    return [_titled(request.store.findings.page(each, limit=limit)) for each in lists]


def _titled(found: list[Json]) -> list[Json]:
    return [each | {"title": title(each)} for each in found]


def trend_edges(request: PageRequest, wanted: Filter) -> list[int]:
    """The start of each step of a sparkline, which spans the list's period or all that is kept."""
    now = int(request.now) // 60 * 60 + 60
    since = min(wanted.since or request.store.findings.oldest() or now, now - _SHORTEST_TREND)
    return [since + (now - since) * step // _TREND_STEPS for step in range(_TREND_STEPS)]


def mark_many(request: PageRequest) -> Json:
    """Marks the groups of the findings in `ids` or, with `all`, the groups that the filters give."""
    mark = chosen_mark(request, "set")
    if request.given.get("all") in (True, "true"):
        listing = replace(filters.listing(request), by_severity=False)
        ids = [each["id"] for each in request.store.findings.page(listing, limit=MOST_GROUPS_COUNTED)]
    else:
        ids = request.numbers("ids")
    return {"marked": request.store.marks.set(ids, mark, request.now), "mark": mark}


def chosen_mark(request: PageRequest, name: str) -> Mark:
    mark = request.choice(name, MARKS)
    if mark is None:
        raise UsageError(f"{name}: choose one of {', '.join(MARKS)}")
    return mark


def search(request: PageRequest) -> Json:
    """The filter that an id stands for, if anything kept has it. It comes in a body, so a user's shows in no URL."""
    store, text = request.store, request.required("q", "a trace id, a traceparent, a conversation id or a user id")
    key = load_key(request.backend.settings)
    kind, _, user_id = text.partition(":")
    users = [user_hash(key, text), text, *([user_hash(key, user_id.strip())] if kind == "user" else [])]
    conversation = filters.stored_conversation(request, text)
    if conversation and store.findings.has_id("conversation", conversation):
        return {"filter": {"conversation": conversation}}
    if user := next((each for each in users if store.findings.has_id("user", each)), None):
        return {"filter": {"user": user}}
    trace_id = trace_id_in(text)
    if trace_id and (any(of_trace(request, trace_id, 1)) or store.traces.calls(trace_id)):
        return {"filter": {"trace_id": trace_id.hex()}}
    return {"filter": None}


def hashed_user(request: PageRequest) -> Json:
    """Takes the id in a request body, so that it shows in no URL."""
    user_id = request.required("user_id", "the id that your app puts on its spans")
    return {"user": user_hash(load_key(request.backend.settings), user_id)}
