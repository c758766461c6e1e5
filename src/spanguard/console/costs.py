"""Tokens and their price, by service, model, trace and call. Prices are applied when reading."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import asdict

from spanguard.common.json_type import Json
from spanguard.genai.pricing import Prices
from spanguard.store.batches.batch import UNMETERED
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
    total, timeline = Spend(), [Spend() for _ in sums.period.starts]
    services: dict[str, Spend] = defaultdict(Spend)
    models: dict[str, Spend] = defaultdict(Spend)
    for step, used in sums.tokens():
        spend = _priced(prices, used)
        for each in (total, timeline[step], services[used.source.service], models[used.source.model]):
            each.add(spend)
    return {
        **asdict(total),
        "timeline": [{"at": at, **asdict(each)} for at, each in zip(sums.period.starts, timeline, strict=True)],
        "services": _costliest_first("service", services),
        "models": _costliest_first("model", models),
    }


def costliest(prices: Prices, sums: Sums) -> Json:
    """The costliest calls and traces among the latest calls."""
    priced = [(call, _priced(prices, call.used)) for call in sums.recent_calls(RECENT_CALLS)]
    traces: dict[bytes, Spend] = defaultdict(Spend)
    for call, spend in priced:
        traces[call.trace_id].add(spend)
    top_traces = []
    for trace_id, total in heapq.nlargest(_TOP, traces.items(), lambda each: _weight(each[1])):
        services = _by_service(each for each in priced if each[0].trace_id == trace_id)
        names = {"trace_id": trace_id.hex(), "service": services[0]["service"], "services": services}
        top_traces.append(names | asdict(total))
    top_calls = heapq.nlargest(_TOP, priced, lambda each: _weight(each[1]))
    return {"top_calls": [_call(*each) for each in top_calls], "top_traces": top_traces}


def of_trace(prices: Prices, calls: Iterable[StoredCall]) -> Json:
    """A trace's calls, and what they cost together and in each service."""
    priced = [(call, _priced(prices, call.used) if call.used.source.kind == "llm" else Spend()) for call in calls]
    total = Spend()
    for _, spend in priced:
        total.add(spend)
    return {
        "total": asdict(total),
        "services": _by_service(priced),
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


def _by_service(priced: Iterable[tuple[StoredCall, Spend]]) -> list[Json]:
    services: dict[str, Spend] = defaultdict(Spend)
    for call, spend in priced:
        services[call.used.source.service].add(spend)
    return _costliest_first("service", services)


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


def _weight(spend: Spend) -> tuple[float, int]:
    return spend.cost or 0.0, spend.input_tokens + spend.output_tokens


def _costliest_first(column: str, spends: dict[str, Spend]) -> list[Json]:
    ordered = sorted(spends, key=lambda name: _weight(spends[name]), reverse=True)
    return [{column: name, **asdict(spends[name])} for name in ordered]
