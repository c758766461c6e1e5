"""Settings of token prices."""

from typing import Annotated

from pydantic import Field

from spanguard.config.section import Section

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class PriceSettings(Section):
    """One model's prices, in US dollars per million tokens."""

    input: Price
    output: Price
    # Each of these is priced as `input` or `output` if left out.
    cached: Price | None = None  # input read from a cache
    cache_write: Price | None = None
    audio_input: Price | None = None
    audio_output: Price | None = None
    cache_write_1h: Price | None = None  # as `cache_write` if left out
