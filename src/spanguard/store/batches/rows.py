"""The encoder of the store's batches. It runs in the workers, for every call."""

import os
import time
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from spanguard.genai.capture_hints import is_capture_off
from spanguard.genai.pricing import tokens_of
from spanguard.model.interaction import Interaction, SpanRef
from spanguard.model.telemetry import Tenant
from spanguard.model.verdict import Lane, Outcome, Verdict
from spanguard.store.batches.batch import (
    COVERAGES,
    FAST_LANE,
    OF_SUPPLEMENT,
    OF_TRACE,
    OWN,
    SLOT_SHIFT,
    SLOW_LANE,
    STATUSES,
    TOKEN_COLUMNS,
    UNMETERED,
    AlikeCalls,
    Coverage,
    RowBatch,
    StoredVerdict,
    worst_coverage,
)
from spanguard.store.batches.names import keyed_hash, stored_name, stored_source
from spanguard.store.batches.reports import findings_of, report_on
from spanguard.store.scores import score_bin

_MOST_TOKENS = 1 << 31
_NO_TOKENS = (0,) * len(TOKEN_COLUMNS)
# Sums of tokens are priced later. Long prompts cost more per token, from some multiple of 8,000 tokens on.
_SHORT_PROMPT, _SIZE_CLASS = 32_000, 8_000
_MOST_TWINS = 25  # whose lane bits fit an integer of SQLite


class _Guard(NamedTuple):
    """What counts of a guard's verdict."""

    name: str
    status: str
    score: float | None
    score_floor: float
    skip_reason: str
    unread: bool
    partial: bool
    noted: bool


_noted = attrgetter("noted")


def encode_rows(outcomes: Sequence[Outcome], *, lane: Lane | None, key: bytes) -> bytes:
    """One batch for the store, empty if there is no call. `key` keys the hashes of user ids and tenants."""
    entries: list[AlikeCalls] = []
    by_traits: dict[tuple[Any, ...], AlikeCalls] = {}
    last = None
    for outcome in outcomes:
        call = judged = outcome.interaction
        shift = OWN
        if call.kind == "trace" or call.is_supplement:
            call, shift = _counted_towards(judged)
        span = call.span or SpanRef(os.urandom(16), os.urandom(8), end_ns=time.time_ns())
        tokens = tokens_of(call)  # the first two, input and output, include the others
        if call.kind != "llm" or call.is_inline or not 0 < tokens[0] + tokens[1] < _MOST_TOKENS:
            size, tokens = UNMETERED, _NO_TOKENS
        else:
            size = 0 if tokens[0] <= _SHORT_PROMPT else (tokens[0] - 1) // _SIZE_CLASS
        verdicts: tuple[Any, ...] = ()
        items = None
        for verdict in outcome.verdicts:
            if verdict.clean:
                verdicts += (verdict.policy,)
            else:
                items = findings_of(outcome, judged.span or span, key) if items is None else items
                verdicts += () if items else _digest(verdict, judged)
        names = (  # the fields of its CallSource
            "inline" if call.is_inline else call.kind, call.service, call.service_version,
            call.response_model or call.model, call.provider, call.prompt_key, call.prompt_version, call.dialect,
            call.library, call.model, "off" if call.missing and is_capture_off(call) else "",
        )  # fmt: skip
        traits = (span.arrival_ns // 60_000_000_000, size, shift, outcome.unchecked, verdicts, judged.service, names)
        if items:
            entries.append(alike := _entry(outcome, call, names, span, size, shift))
            alike.report = report_on(outcome, judged.span or span, alike.judged_source or alike.source, items, key)
            last = None
        elif traits != last:  # most calls are like the one before, and comparing is quicker than hashing
            if traits not in by_traits:
                entries.append(by_traits.setdefault(traits, _entry(outcome, call, names, span, size, shift)))
            alike, last = by_traits[traits], traits
        call_key = span.trace_id + span.span_id
        if call.tenant or call.kind != "llm":
            call_key += _scope_key(key, call.tenant, call.kind)
        alike.calls += span.end_ns >> SLOT_SHIFT, call_key  # type: ignore[arg-type]
        alike.calls += tokens
    return RowBatch(SLOW_LANE if lane == "slow" else FAST_LANE, entries, []).encoded() if entries else b""


def _counted_towards(judged: Interaction) -> tuple[Interaction, int]:
    """A trace or a supplement is no further call. Its verdict counts towards the latest LLM call, if there is one."""
    steps = judged.steps if judged.kind in ("trace", "llm") else ()
    call = next((step for step in reversed(steps) if step.kind == "llm" and not step.is_supplement), judged)
    if call.kind != judged.kind:
        return call, OF_TRACE
    return call, (OF_SUPPLEMENT + 2 * min(len(judged.judged_in), _MOST_TWINS)) if judged.is_supplement else OWN


def _entry(
    outcome: Outcome, call: Interaction, names: tuple[str, ...], span: SpanRef, size: int, shift: int
) -> AlikeCalls:
    """An entry for the calls that are like this one, as yet empty."""
    judged, source = outcome.interaction, stored_source(names)
    digests = tuple([_digest(verdict, judged) for verdict in outcome.verdicts])
    coverage, status, checks = _conclusions(digests, outcome.unchecked)
    second = (span.arrival_ns or time.time_ns()) // 1_000_000_000
    alike = AlikeCalls(source, second, coverage, status, size, checks, [], None, shift)
    if judged.service != call.service:
        service, version = stored_name(judged.service), stored_name(judged.service_version)
        alike.judged_source = replace(source, service=service, version=version)
    return alike


@lru_cache(maxsize=256)
def _scope_key(key: bytes, tenant: Tenant, kind: str) -> bytes:
    return keyed_hash(key, tenant, kind)[:4]


def _digest(verdict: Verdict, call: Interaction) -> tuple[Any, ...]:
    """A verdict's part in the counts. Plain tuples are the quickest to make and to hash."""
    guards = [
        (
            it.name, it.status, it.score, it.score_floor, it.skip_reason, it.unread, it.partial,
            any(map(_noted, it.findings)) if it.findings else False,
        )
        for it in verdict.guards
    ]  # fmt: skip
    # A finding in the input does not make up for an output that nobody read.
    partial = verdict.partial or (verdict.status == "FAILED" and bool(call.missing))
    return verdict.policy, verdict.status, verdict.would_block, verdict.would_mask, partial, tuple(guards)


@lru_cache(maxsize=1024)
def _conclusions(
    verdicts: tuple[Any, ...], unchecked: Literal["", "no_policy", "sampled_out"]
) -> tuple[int, int, tuple[StoredVerdict, ...]]:
    """A call's coverage and status, which are the worst among its policies', and its checks."""
    checks, coverages, statuses = [], [], [""]
    for policy, status, would_block, would_mask, partial, traits in verdicts:
        guards = list(map(_Guard._make, traits))
        checks.append(
            StoredVerdict(policy, "", status, would_block, None, would_mask, any(map(_noted, guards)), partial)
        )
        for guard in guards:
            score, floor = score_bin(guard.score), guard.score_floor
            checks.append(
                StoredVerdict(policy, guard.name, guard.status, False, score, False, guard.noted, guard.partial, floor)
            )
        coverages.append(_coverage(guards, partial))
        statuses.append(status)
    coverage = worst_coverage(map(COVERAGES.index, coverages or [unchecked or "waiting"]))
    return coverage, max(map(STATUSES.index, statuses)), tuple(checks)


def _coverage(guards: Sequence[_Guard], partial: bool) -> Coverage:
    statuses = {guard.status for guard in guards}
    reasons = {guard.skip_reason for guard in guards}
    causes: dict[Coverage, bool] = {
        "error": "ERROR" in statuses,
        "shed": not reasons.isdisjoint(("overload", "budget")),
        "no_content": "no_content" in reasons,
        "sampled_out": reasons == {"sampled_out"},
        "skipped": statuses <= {"SKIPPED"},
        "partial": partial or any(guard.unread for guard in guards),
        "partly_sampled": "sampled_out" in reasons,
    }
    return next((coverage for coverage, holds in causes.items() if holds), "checked")
