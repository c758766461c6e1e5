"""Sums over the store's counts, for the overview, coverage and exposure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from spanguard.common.json_type import Json
from spanguard.genai.capture_hints import capture_hint
from spanguard.model.wording import subject
from spanguard.store.batches.batch import COVERAGES
from spanguard.store.exposure import KINDS, TOTAL
from spanguard.store.records import CHECK_COLUMNS, CallSum
from spanguard.store.store import Sums

# Tool, retriever and agent spans are parts of the same work, so they are counted apart.
_CALL_KINDS = ("llm", "inline")
_ROUTES = {"provider": "providers", "tool": "tools", "from_tool": "from_tools"}


def totals(sums: Sums, calls: Sequence[CallSum]) -> Json:
    """The figures that the overview compares with those of the period before. `calls` are `sums.calls()`."""
    steps = [{"at": at, "calls": 0, "passed": 0, "failed": 0} for at in sums.period.starts]
    for step, *counts in sums.calls_by_step(_CALL_KINDS):
        for name, count in zip(("calls", "passed", "failed"), counts, strict=True):
            steps[step][name] += count
    verdicts = _verdict_counts(each for each in calls if each.source.kind in _CALL_KINDS)
    return {**verdicts, "coverage": _coverage_counts(calls), "timeline": steps}


def overview(sums: Sums) -> Json:
    calls = sums.calls()
    by_kind = {kind: _verdict_counts(group) for (kind,), group in _grouped(calls, "kind").items()}
    policies, guards = _checks(sums)
    return {
        **totals(sums, calls),
        "kinds": {kind: counts["calls"] for kind, counts in by_kind.items()},
        "by_kind": by_kind,
        "content_off": [
            {"service": each["service"], **library}
            for each in _by_service(calls)
            for library in each["libraries"]
            if library["capture_hint"]
        ],
        "policies": policies,
        "guards": guards,
        "services": _breakdown(calls, "service"),
        "versions": _breakdown([it for it in calls if it.source.version], "service", "version"),
        "models": _breakdown([it for it in calls if it.source.model], "model"),
        "prompts": _breakdown(
            [it for it in calls if it.source.prompt or it.source.prompt_version], "prompt", "prompt_version"
        ),
    }


def coverage(sums: Sums) -> Json:
    """For each service and library, how much of its LLM calls the guards could read."""
    calls = sums.calls()
    return {**_coverage_counts(calls), "services": _by_service(calls)}


def exposure(sums: Sums) -> list[Json]:
    """For each service and type of sensitive data, its findings, and who got the values."""
    rows: dict[tuple[str, str, str], Json] = {}
    for name, evaluator, type, route, party, failed, noted in sums.exposures():
        row = rows.setdefault(
            (name, evaluator, type), {"failed": 0, "noted": 0} | {key: [] for key in _ROUTES.values()}
        )
        row |= {"service": name, "kind": KINDS[evaluator], "type": type, "name": subject(evaluator, evaluator, type)}
        if (route, party) == TOTAL:
            row |= {"failed": failed, "noted": noted}
        else:
            row[_ROUTES[route]].append({"name": party, "findings": failed + noted})
    for row in rows.values():
        for key in _ROUTES.values():
            row[key].sort(key=lambda each: -each["findings"])
    return sorted(rows.values(), key=lambda row: (row["service"], -row["failed"], -row["noted"]))


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _by_service(sums: Iterable[CallSum]) -> list[Json]:
    services: list[Json] = []
    for (name,), of_service in _grouped((it for it in sums if it.source.kind == "llm"), "service").items():
        libraries = []
        for (dialect, library), of_library in _grouped(of_service, "dialect", "library").items():
            counts = _coverage_counts(of_library)
            # A call that failed, or lacks one side, does not show that capture is off.
            empty = sum(each.calls for each in of_library if each.source.content == "off")
            hint = capture_hint(dialect, library) if 2 * empty > counts["calls"] else None
            libraries.append({"dialect": dialect, "library": library, **counts, "empty": empty, "capture_hint": hint})
        services.append({"service": name, **_coverage_counts(of_service), "libraries": libraries})
    return sorted(services, key=lambda each: (each["checked"] - each["calls"], -each["calls"]))


def _grouped(sums: Iterable[CallSum], *fields: str) -> dict[tuple[str, ...], list[CallSum]]:
    groups = defaultdict(list)
    for each in sums:
        groups[tuple([getattr(each.source, field) for field in fields])].append(each)
    return groups


def _coverage_counts(sums: Iterable[CallSum]) -> dict[str, int]:
    counts: dict[str, int] = dict.fromkeys(("calls", *COVERAGES), 0)
    for each in sums:
        if each.source.kind == "llm":
            counts["calls"] += each.calls
            counts[each.coverage] += each.calls
    return counts


def _verdict_counts(sums: Iterable[CallSum]) -> Json:
    """A rate is of the calls that passed or failed: unread calls must not make it look better."""
    counts: Counter[str] = Counter()
    for each in sums:
        counts[each.status] += each.calls
    passed, failed = counts["PASSED"], counts["FAILED"]
    return {
        "calls": counts.total(),
        "passed": passed,
        "failed": failed,
        "failure_rate": _share(failed, passed + failed),
    }


def _breakdown(sums: Iterable[CallSum], *fields: str) -> list[Json]:
    groups = _grouped((each for each in sums if each.source.kind in _CALL_KINDS), *fields)
    rows = [dict(zip(fields, names, strict=True)) | _verdict_counts(group) for names, group in groups.items()]
    return sorted(rows, key=lambda row: (-(row["failure_rate"] or 0), -row["calls"]))


def _checks(sums: Sums) -> tuple[list[Json], list[Json]]:
    """The policies and the guards, each with its counts and its failure rate at each step."""
    checks: dict[tuple[str, str], Json] = {}
    for policy, guard, step, *counts in sums.checks():
        if (policy, guard) not in checks:
            empty = dict.fromkeys(CHECK_COLUMNS, 0)
            checks[policy, guard] = {"policy": policy, **empty, "timeline": [None] * sums.period.steps}
        check = checks[policy, guard]
        for name, count in zip(CHECK_COLUMNS, counts, strict=True):
            check[name] += count
        check["timeline"][step] = _share(counts[1], counts[0] + counts[1])
    policies, guards = [], []
    for (_, guard), check in checks.items():
        blocked, masked = check.pop("blocked"), check.pop("masked")
        check["calls"] = calls = sum(check[name] for name in CHECK_COLUMNS[:4])
        check["failure_rate"] = _share(check["failed"], check["passed"] + check["failed"])
        if guard:
            guards.append(check | {"guard": guard})
        else:
            rates = {"block_rate": _share(blocked, calls), "mask_rate": _share(masked, calls)}
            policies.append(check | {"would_block": blocked, "would_mask": masked} | rates)
    return policies, sorted(guards, key=lambda each: -each["failed"])
