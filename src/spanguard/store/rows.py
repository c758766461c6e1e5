"""Turns outcomes into the store's batches. It runs in the workers, for every call."""

import os
import time
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from spanguard.model.interaction import Interaction, SpanRef
from spanguard.model.verdict import Lane, Outcome, Verdict
from spanguard.store.batch import (
    BATCH_VERSION,
    COVERAGES,
    FAST_LANE,
    SLOW_LANE,
    STATUSES,
    Batch,
    Check,
    Coverage,
    Group,
    Source,
)
from spanguard.store.labels import keyed_hash, label
from spanguard.store.reports import report_on
from spanguard.store.scores import score_bin

# Calls are keyed by the four seconds in which they ended, so that new rows land on the same few pages.
SLOT_SHIFT = 32
UNMETERED = -1
_MOST_TOKENS = 1 << 31
_SKIP_COVERAGES: dict[str, Coverage] = {"no_content": "no_content", "overload": "shed", "sampled_out": "sampled_out"}


def encode_rows(outcomes: Iterable[Outcome], *, lane: Lane | None, key: bytes) -> bytes:
    """One batch for `StoreWriter.write`. `key` keys the hashes of user ids and tenants."""
    alike: dict[tuple[Any, ...], Group] = {}
    reported: list[Group] = []
    for outcome in outcomes:
        call = outcome.interaction
        span = call.span or SpanRef(os.urandom(16), os.urandom(8), end_ns=time.time_ns())
        tokens_in, tokens_out, cached = call.input_tokens or 0, call.output_tokens or 0, call.cached_tokens or 0
        if not 0 <= tokens_in | tokens_out | cached < _MOST_TOKENS:
            tokens_in = tokens_out = cached = 0
        size = size_class(tokens_in) if tokens_in or tokens_out else UNMETERED
        # fmt: off
        traits = [
            span.arrival_ns // 60_000_000_000, size, outcome.unchecked, call.kind, call.service, call.service_version,
            call.model, call.response_model, call.provider, call.prompt_key, call.prompt_version, call.dialect,
            call.library, call.missing, call.partial,
        ]
        # fmt: on
        notable = False
        for verdict in outcome.verdicts:
            traits += verdict.policy, verdict.status, verdict.skip_reason, verdict.partial, verdict.would_block
            for guard in verdict.guards:
                traits += guard.name, guard.status, guard.score
                if guard.findings or guard.status in ("FAILED", "ERROR"):
                    notable = True
        if notable:
            group = _new_group(outcome, span, size)
            group.report = report_on(outcome, span, group.source, key)
            reported.append(group)
        else:
            signature = tuple(traits)
            group = alike.get(signature) or alike.setdefault(signature, _new_group(outcome, span, size))
        call_key = span.trace_id + span.span_id
        if call.tenant or call.kind != "llm":
            call_key += keyed_hash(key, call.tenant, call.kind)[:4]
        group.calls += span.end_ns >> SLOT_SHIFT, call_key, tokens_in, tokens_out, cached  # type: ignore[arg-type]
    batch = Batch(SLOW_LANE if lane == "slow" else FAST_LANE, [*alike.values(), *reported])
    return bytes([BATCH_VERSION]) + msgspec.msgpack.encode(batch)


def size_class(input_tokens: int) -> int:
    """Sums of tokens are priced later. Long prompts cost more per token, from some multiple of 8,000 on."""
    return 0 if input_tokens <= 32_000 else (input_tokens - 1) // 8_000


def _new_group(outcome: Outcome, span: SpanRef, size: int) -> Group:
    call = outcome.interaction
    source = _source(call)
    checks = []
    for verdict in outcome.verdicts:
        checks.append(Check(verdict.policy, "", verdict.status, verdict.would_block))
        checks += [
            Check(verdict.policy, each.name, each.status, False, score_bin(each.score)) for each in verdict.guards
        ]
    coverages = [_coverage(verdict) for verdict in outcome.verdicts] or [outcome.unchecked or "waiting"]
    return Group(
        source,
        (span.arrival_ns or time.time_ns()) // 1_000_000_000,
        max(map(COVERAGES.index, coverages)),
        max((STATUSES.index(verdict.status) for verdict in outcome.verdicts), default=0),
        size if source.kind == "llm" else UNMETERED,
        tuple(checks),
        [],
    )


def _source(call: Interaction) -> Source:
    names: Sequence[str] = (
        call.service,
        call.service_version,
        call.response_model or call.model,
        call.provider,
        call.prompt_key,
        call.prompt_version,
        call.dialect,
        call.library,
    )
    return Source("inline" if call.dialect == "inline" else call.kind, *map(label, names))


def _coverage(verdict: Verdict) -> Coverage:
    """How much of the call a policy read. A finding in the input does not make up for an unread output."""
    if verdict.status == "ERROR" or any(guard.status == "ERROR" for guard in verdict.guards):
        return "error"
    reasons = {verdict.skip_reason, *(guard.skip_reason for guard in verdict.guards)}
    for reason in ("overload", "no_content"):
        if reason in reasons:
            return _SKIP_COVERAGES[reason]
    if verdict.status == "SKIPPED":
        return _SKIP_COVERAGES.get(verdict.skip_reason, "skipped")
    return "partial" if verdict.partial else "checked"
