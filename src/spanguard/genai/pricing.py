"""What a call costs, from the config's prices or the table that ships in genai-prices. Nothing is fetched."""

import fnmatch
import operator
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from spanguard.config.prices import PriceSettings
from spanguard.model.interaction import Interaction

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_SLOT_SECONDS = 1800  # listed prices change by date, and some by time of day, on the half hour
_LONGEST_NAME = 256
_SELF_HOSTED = re.compile(
    r"(?:^|[./_-])(?:ollama|vllm|sglang|llama[._-]?cpp|llamafile|lm[_-]?studio|localai|xinference|tgi|triton"
    r"|docker_model_runner)(?:$|[./_-])"
)
_OLLAMA_TAG = re.compile(r":(?:latest$|[\d.x]+b(?:$|-))")  # as in llama3.3:70b
# Names that libraries give to providers, where the table does not know them.
_SELLERS = {"togetherai": "together", "x_ai": "x-ai", "fireworks_ai": "fireworks", "azure_ai": "azure"}
# The table's names for the rates of `Tokens`, each with the rates that stand in for it.
_LISTED_RATES = (
    ("input_mtok",),
    ("output_mtok",),
    ("cache_read_mtok", "input_mtok"),
    ("cache_write_mtok", "input_mtok"),
    ("input_audio_mtok", "input_mtok"),
    ("output_audio_mtok", "output_mtok"),
    ("cache_write_1h_mtok", "cache_write_mtok", "input_mtok"),
)


class Tokens(NamedTuple):
    """The counts that a price depends on. `input` and `output` include the others."""

    input: float = 0
    output: float = 0
    cached: float = 0
    cache_write: float = 0
    audio_input: float = 0
    audio_output: float = 0
    cache_write_1h: float = 0  # a part of `cache_write`


def tokens_of(call: Interaction) -> tuple[int, ...]:
    """A call's counts in the order of `Tokens`. It is asked of every call, and a plain tuple is quicker to make."""
    return (
        call.input_tokens or 0,
        call.output_tokens or 0,
        call.cached_tokens or 0,
        call.cache_write_tokens or 0,
        call.audio_input_tokens or 0,
        call.audio_output_tokens or 0,
        call.cache_write_1h_tokens or 0,
    )


class _Tier(NamedTuple):
    """The prices of calls with more than `above` input tokens."""

    above: int
    per_million: tuple[float, ...]  # in the order of `Tokens`
    per_call: float = 0.0


class Prices:
    """The prices of all models. `overrides` are keyed by model name or by a pattern with `*`, and win."""

    def __init__(self, overrides: Mapping[str, PriceSettings]) -> None:
        self._overrides = {name.lower(): price for name, price in overrides.items()}
        self._tiers = lru_cache(maxsize=4096)(self._look_up)

    def cost(self, model: str, response_model: str, provider: str, counts: Iterable[float]) -> float | None:
        """The cost of one call in US dollars, or None if neither the requested nor the answering model has a price."""
        tokens = Tokens._make(counts)
        names = (model[:_LONGEST_NAME], response_model[:_LONGEST_NAME], provider[:_LONGEST_NAME])
        for tier in self._tiers(*names, int(time.time()) // _SLOT_SECONDS):
            if tokens.input > tier.above:
                read = max(tokens.input - tokens.cached - tokens.cache_write - tokens.audio_input, 0)
                written = max(tokens.output - tokens.audio_output, 0)
                apart = (read, written, tokens.cached, tokens.cache_write - tokens.cache_write_1h, *tokens[4:])
                millionths: float = sum(map(operator.mul, apart, tier.per_million))
                return millionths / 1e6 + tier.per_call
        return None

    def is_overridden(self, model: str, response_model: str) -> bool:
        """Whether `cost` takes the config's price and not the table's."""
        return any(self._matching_overrides([name.lower() for name in (model, response_model) if name]))

    def _look_up(self, model: str, response_model: str, provider: str, slot: int) -> list[_Tier]:
        requested_first = [name.lower() for name in (model, response_model) if name]
        if own := next(self._matching_overrides(requested_first), None):
            own_rates = zip(_LISTED_RATES, Tokens._fields, strict=True)
            return _tiers_of({names[0]: getattr(own, field) for names, field in own_rates})
        provider = provider.lower()
        if _SELF_HOSTED.search(provider) or any(map(_is_self_hosted, requested_first)):
            return []
        # The requested name may be a deployment's or an alias, but only it may say which gateway sold the call.
        for name in requested_first if "/" in model else reversed(requested_first):
            if listed := _listed_model(name, provider):
                return _tiers_of(vars(listed.get_prices(datetime.fromtimestamp(slot * _SLOT_SECONDS, UTC))))
        return []

    def _matching_overrides(self, names: list[str]) -> Iterator[PriceSettings]:
        yield from (self._overrides[name] for name in names if name in self._overrides)
        for pattern, price in self._overrides.items():
            if any(fnmatch.fnmatchcase(name, pattern) for name in names):
                yield price


def _is_self_hosted(model: str) -> bool:
    return bool(_SELF_HOSTED.search(model.rpartition("/")[0]) or _OLLAMA_TAG.search(model))


@lru_cache(maxsize=4096)
def _listed_model(model: str, provider: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    # Gateways write groq/openai/gpt-oss-120b, Google models/gemini-2.5-pro, and Vercel's provider is groq.chat.
    gateway, _, sold = model.partition("/")
    bare = model.rpartition("/")[2]
    sellers = [seller for seller in (provider, provider.partition(".")[0]) if seller]
    tries = [(model, seller) for seller in sellers] + [(sold, gateway), (bare, gateway)]
    # A framework may give its own name as the provider. Only Bedrock's ids start with a vendor and a dot.
    tries += [*((bare, seller) for seller in sellers), *([(bare, "aws")] if _is_bedrock_id(bare) else []), (bare, "")]
    for name, seller in tries:
        try:
            return get_snapshot().find_provider_model(name, None, _SELLERS.get(seller, seller) or None, None)[1]
        except LookupError:
            continue
    return None


def _is_bedrock_id(model: str) -> bool:
    vendor, dot, _ = model.partition(".")
    return bool(dot) and vendor.isalpha()


def _tiers_of(price: Mapping[str, Any]) -> list[_Tier]:
    """Highest first. A tier's rates hold for all tokens of a call that reaches it."""
    listed = {name: rate for name, rate in price.items() if rate is not None}
    if "input_mtok" not in listed and "output_mtok" not in listed and any(listed.values()):
        return []  # sold by the image or the second
    rates = [next((listed[name] for name in names if name in listed), None) for names in _LISTED_RATES]
    starts = {-1} | {tier.start for rate in rates for tier in getattr(rate, "tiers", ())}
    return [
        _Tier(
            start,
            tuple(_rate_above(rate, start) for rate in rates),
            _rate_above(listed.get("requests_kcount"), start) / 1000,
        )
        for start in sorted(starts, reverse=True)
    ]


def _rate_above(rate: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate) or 0)
