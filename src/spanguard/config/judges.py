"""Settings of the models that judge."""

from typing import Any, Literal

from pydantic import Field

from spanguard.config.section import Duration, Section
from spanguard.config.transport import ClientTls, HeaderName, HeaderValue, Url

ReplyFormat = Literal["json_schema", "json_object", "text"]


class ServiceSettings(Section):
    """How to call a service that scores text."""

    api_key: HeaderValue | None = Field(None, description="Sent as a bearer token.")
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict, description="Sent with each request.")
    tls: ClientTls = Field(ClientTls(), description="`ca_file`, `cert_file` and `key_file`.")
    timeout: Duration = Field(60.0, gt=0, description="Seconds for one evaluation, with its waits and retries.")
    retries: int = Field(2, ge=0, le=10, description="Further tries after a lost connection, 408, 429 or 5xx.")
    max_concurrency: int = Field(4, ge=1, le=256, description="Requests in flight.")
    breaker_failures: int = Field(5, ge=1, description="Failed evaluations in a row after which calls pause.")
    breaker_pause: Duration = Field(30.0, description="Seconds for which they pause.")
    mask: bool = Field(True, description="Replace PII and secrets before the text leaves.")


class JudgeSettings(ServiceSettings):
    base_url: Url
    model: str = Field(min_length=1)
    reply_format: ReplyFormat = "json_schema"  # the first one tried
    extra_body: dict[str, Any] = Field(default_factory=dict)

    max_input_chars: int = Field(24_000, ge=200)
    max_reply_tokens: int = Field(2048, ge=16)

    period: Duration = Field(3600.0, gt=0)
    max_calls: int = Field(1000, ge=0)  # in any one period, retries included
    max_tokens: int = Field(2_000_000, ge=0)

    cache_size: int = Field(2048, ge=0)
    cache_ttl: Duration = 3600.0
