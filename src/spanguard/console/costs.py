"""Tokens and their price, by service, model, trace and call. Prices are applied when reading."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import asdict

from spanguard.common.json_type import Json
from spanguard.genai.pricing import Prices
from spanguard.store.batches.batch import UNMETERED, CallSource
from spanguard.store.records import StoredCall, TokenSum
from spanguard.store.store import Sums

RECENT_CALLS = 5_000  # among which the costliest are looked for
_TOP = 10
_MOST_CALLS_OF_A_TRACE = 500


class Spend(Struct):
    """What some calls used. `cost` is in US dollars; it covers the priced calls, and is None if there are none."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None
    own_price_calls: int = 0  # priced by the config's `prices`, not by the list
    unpriced_calls: int = 0  # of a model without a price
    unmetered_calls: int = 0  # without token counts

    def add(self, other: "Spend") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cached_tokens += other.cached_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.own_price_calls += other.own_price_calls
        self.unpriced_calls += other.unpriced_calls
        self.unmetered_calls += other.unmetered_calls
        if other.cost is not None:
            self.cost = (self.cost or 0.0) + other.cost


def over_time(prices: Prices, sums: Sums) -> Json:
    timeline, priced = [Spend() for _ in sums.period.starts], []
    for step, used in sums.tokens():
        timeline[step].add(spend := _priced(prices, used))
        priced.append((used.source, spend))
    return {
        **asdict(_total(timeline)),
        "timeline": [{"at": at, **asdict(each)} for at, each in zip(sums.period.starts, timeline, strict=True)],
        "services": _totals_by("service", priced),
        "models": _totals_by("model", priced),
    }


def costliest(prices: Prices, sums: Sums) -> Json:
    """The costliest calls and traces among the latest calls."""
    priced = [(call, _priced(prices, call.used)) for call in sums.recent_calls(RECENT_CALLS)]
    traces: dict[bytes, Spend] = defaultdict(Spend)
    for call, spend in priced:
        traces[call.trace_id].add(spend)
    top_traces = []
    for trace_id, total in heapq.nlargest(_TOP, traces.items(), _weight):
        services = _totals_by("service", ((it.used.source, spend) for it, spend in priced if it.trace_id == trace_id))
        names = {"trace_id": trace_id.hex(), "service": services[0]["service"], "services": services}
        top_traces.append(names | asdict(total))
    return {"top_calls": [_call(*each) for each in heapq.nlargest(_TOP, priced, _weight)], "top_traces": top_traces}


def of_trace(prices: Prices, calls: Iterable[StoredCall]) -> Json:
    """A trace's calls, and what they cost together and in each service."""
    priced = [(call, _priced(prices, call.used) if call.used.source.kind == "llm" else Spend()) for call in calls]
    return {
        "total": asdict(_total(spend for _, spend in priced)),
        "services": _totals_by("service", ((call.used.source, spend) for call, spend in priced)),
        "calls": [_call(*each) for each in priced[:_MOST_CALLS_OF_A_TRACE]],
        "calls_left_out": len(priced[_MOST_CALLS_OF_A_TRACE:]),
    }


def _priced(prices: Prices, used: TokenSum) -> Spend:
    """Calls of one size class pay the same rates, so their sum costs as much as that many mean calls."""
    source, calls = used.source, used.calls
    if used.size == UNMETERED:
        return Spend(calls, unmetered_calls=calls)
    read, written, cached, cache_write, *_ = used.tokens
    spend = Spend(calls, read, written, cached, cache_write)
    mean = [count / calls for count in used.tokens]
    cost = prices.cost(source.requested_model, source.model, source.provider, mean)
    if cost is None:
        spend.unpriced_calls = calls
    else:
        spend.cost = cost * calls
        spend.own_price_calls = calls if prices.is_overridden(source.requested_model, source.model) else 0
    return spend


def _total(spends: Iterable[Spend]) -> Spend:
    total = Spend()
    for spend in spends:
        total.add(spend)
    return total


def _totals_by(field: str, priced: Iterable[tuple[CallSource, Spend]]) -> list[Json]:
    """A total for each value of a field of the sources, the costliest first."""
    totals: dict[str, Spend] = defaultdict(Spend)
    for source, spend in priced:
        totals[getattr(source, field)].add(spend)
    return [{field: name, **asdict(total)} for name, total in sorted(totals.items(), key=_weight, reverse=True)]


def _call(call: StoredCall, spend: Spend) -> Json:
    source = call.used.source
    return {
        "trace_id": call.trace_id.hex(),
        "span_id": call.span_id.hex(),
        "at": call.at,
        "kind": source.kind,
        "service": source.service,
        "model": source.model,
        "status": call.status,
        "coverage": call.coverage,
        **asdict(spend),
    }


def _weight(entry: tuple[object, Spend]) -> tuple[float, int]:
    _, spend = entry
    return spend.cost or 0.0, spend.input_tokens + spend.output_tokens
