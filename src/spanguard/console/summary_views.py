"""The data of the overview, coverage and cost pages."""

from dataclasses import asdict

import msgspec

from spanguard.console.visit import Json, Visit
from spanguard.store import costs, marks, scores, summaries
from spanguard.store.findings import Filter, count_findings

_UNMARKED = {"confirmed": 0, "false_alarms": 0, "precision": None}


def overview(visit: Visit) -> Json:
    db, period, service = visit.db, visit.period, visit.text("service")
    summary = summaries.overview(db, period, service)
    precisions = marks.precisions(db)
    for guard in summary["guards"]:
        guard |= precisions.get((guard["policy"], guard["guard"]), _UNMARKED)
    return {
        **_scope(visit),
        **summary,
        "high_severity": count_findings(db, Filter(since=period.since, service=service, severity="high")),
        "scores": [each | _rule(visit, each["policy"], each["guard"]) for each in scores.thresholds(db, period)],
        "health": health(visit),
        "setup": None if summaries.has_calls(db) else _setup(visit),
    }


def coverage(visit: Visit) -> Json:
    return _scope(visit) | summaries.coverage(visit.db, visit.period, visit.text("service"))


def cost(visit: Visit) -> Json:
    return _scope(visit) | costs.costs(visit.db, visit.prices, visit.period, visit.text("service"))


def health(visit: Visit) -> Json:
    return dict(msgspec.to_builtins(visit.health))


def _scope(visit: Visit) -> Json:
    return {"period": asdict(visit.period), "known_services": summaries.known_services(visit.db)}


def _rule(visit: Visit, policy_name: str, guard_name: str) -> Json:
    """The guard's present condition, if it compares a number with one threshold."""
    policy = visit.backend.policies.policies.get(policy_name)
    for guard in policy.guards if policy else ():
        if guard.name == guard_name:
            for test in ("lt", "lte", "gt", "gte"):
                if (threshold := getattr(guard.condition, test)) is not None:
                    return {"pass_when": {"field": guard.condition.field, "test": test, "threshold": threshold}}
    return {"pass_when": None}


def _setup(visit: Visit) -> Json:
    """The endpoints as the reader's machine would reach them."""
    settings = visit.backend.settings
    scheme = "https" if getattr(settings.receivers, "tls", None) else "http"
    endpoints: Json = {"http": None, "grpc": None}
    for name in endpoints:
        if address := visit.backend.addresses.get(name):
            if address.host in ("0.0.0.0", "::"):
                address = type(address)(visit.host, address.port)
            endpoints[name] = f"{scheme}://{address}"
    # The sample span changes only by the hour, so that a live update does not disturb someone copying it.
    hour = int(visit.now) // 3600 * 3600
    return endpoints | {"trace_id": f"5a3b1e{hour:026x}", "now": hour}
