"""The data of the overview, exposure, coverage and cost pages."""

from itertools import groupby
from urllib.parse import urlsplit

import msgspec

from spanguard.common.json_type import Json
from spanguard.console import costs, summaries
from spanguard.console.guard_facts import threshold_of
from spanguard.console.page_request import PageRequest
from spanguard.store.records import Filter
from spanguard.store.scores import distribution
from spanguard.store.store import Store, Sums

_UNMARKED = {"confirmed": 0, "false_alarms": 0, "precision": None}


def overview(request: PageRequest) -> Json:
    sums, previous, count = request.sums, _previous(request), request.store.findings.count
    summary = summaries.overview(sums)
    precisions = request.store.marks.precisions()
    for guard in summary["guards"]:
        guard |= precisions.get((guard["policy"], guard["guard"]), _UNMARKED)
    return {
        **_scope(sums),
        **summary,
        "previous": previous and summaries.totals(previous, previous.calls()),
        "high_severity": count(Filter(since=sums.period.since, service=sums.service, severity="high")),
        "open_groups": count(Filter(service=sums.service, mark="none", grouped=True)),
        "open_high_groups": count(Filter(service=sums.service, mark="none", severity="high", grouped=True)),
        "scores": _scores(request),
        "health": health(request),
        "setup": None if sums.has_any_call() else _setup(request),
    }


def exposure(request: PageRequest) -> Json:
    return _scope(request.sums) | {"exposure": summaries.exposure(request.sums)}


def coverage(request: PageRequest) -> Json:
    return _scope(request.sums) | summaries.coverage(request.sums)


def cost(request: PageRequest) -> Json:
    sums, previous = request.sums, _previous(request)
    return {
        **_scope(sums),
        **costs.over_time(request.prices, sums),
        **costs.costliest(request.prices, sums),
        "previous": previous and costs.over_time(request.prices, previous),
    }


def health(request: PageRequest) -> Json:
    pipeline = msgspec.to_builtins(request.backend.health(), enc_hook=int)  # a size from the config is an int subclass
    return {**pipeline, "store_problem": Store.write_problem(request.backend.settings.data_dir)}


def _scope(sums: Sums) -> Json:
    period = {name: getattr(sums.period, name) for name in ("name", "since", "step", "steps")}
    return {"period": period, "known_services": sums.known_services()}


def _previous(request: PageRequest) -> Sums | None:
    """The sums of the period before, or None if retention has cut into it, as a comparison would then mislead."""
    period = request.period.previous
    is_whole = period.since >= request.now - request.backend.settings.store.retention
    return request.store.sums(period, request.text("service")) if is_whole else None


def _scores(request: PageRequest) -> list[Json]:
    """Each guard's scores, with its present condition if that compares them with one threshold."""
    rules = {
        (policy.name, guard.name): threshold_of(guard.settings, guard.condition)
        for policy in request.backend.policies.policies.values()
        for guard in policy.guards
    }
    found = []
    for names, of_guard in groupby(request.sums.scores(), key=lambda row: row[:2]):
        rule, rows = rules.get(names), list(of_guard)
        counts = distribution([row[2:5] for row in rows], rule.threshold if rule else 0.0)
        condition = rule and {"field": rule.field, "test": rule.test, "threshold": rule.threshold}
        known_from = rule and rule.known_from
        if known_from is not None:  # earlier calls may have been judged with a higher threshold
            known_from = max(known_from, *(floor for *_, floor in rows))
        limits = {"setting": rule and rule.setting, "known_from": known_from}
        found.append({"policy": names[0], "guard": names[1], **counts, "pass_when": condition, **limits})
    return found


def _setup(request: PageRequest) -> Json:
    """The endpoints as the reader's machine would reach them."""
    settings = request.backend.settings
    scheme = "https" if settings.receivers.tls else "http"
    endpoints: Json = {"http": None, "grpc": None}
    for name in endpoints:
        if address := request.backend.addresses.get(name):
            if address.host in ("0.0.0.0", "::"):
                address = type(address)(urlsplit(request.origin).hostname or "", address.port)
            endpoints[name] = f"{scheme}://{address}"
    # The sample span changes only by the hour, so that a live update does not disturb someone copying it.
    hour = int(request.now) // 3600 * 3600
    sample = {"trace_id": f"5a3b1e{hour:026x}", "now": hour}
    return endpoints | sample | {"needs_token": bool(settings.receivers.tokens), "wait": settings.assembly.wait}
