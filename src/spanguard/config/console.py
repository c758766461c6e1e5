"""Settings of the console, its store and its alerts."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import ByteSize, Field, SecretStr, field_validator, model_validator

from spanguard.config.address import Address
from spanguard.config.section import Duration, Section
from spanguard.config.transport import HeaderName, HeaderValue, web_url
from spanguard.model.verdict import Severity


class ConsoleSettings(Section):
    listen: Address | None = Address("127.0.0.1", 4319)
    token: SecretStr | None = None
    url: str = ""  # where people reach the console, if not at `listen`
    trace_url: str = ""  # a trace in the APM, with {trace_id} and perhaps {span_id}

    @field_validator("token")
    @classmethod
    def _not_blank(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not token.get_secret_value().strip():
            raise ValueError("is empty; give a token or leave the key out")
        return token

    @field_validator("url")
    @classmethod
    def _origin_only(cls, url: str) -> str:
        if url and urlsplit(web_url(url)).path.strip("/"):
            raise ValueError("the console needs a host of its own, so leave out the path")
        return url.rstrip("/")

    @field_validator("trace_url")
    @classmethod
    def _names_the_trace(cls, url: str) -> str:
        if url and "{trace_id}" not in web_url(url):
            raise ValueError("put {trace_id} where the trace's id belongs")
        return url


class StoreSettings(Section):
    enabled: bool = True
    retention: Duration = Field(30 * 86400.0, ge=3600)
    max_size: ByteSize = Field(ByteSize(1 << 30), ge=1 << 20)


class AlertSettings(Section):
    """A webhook for findings of `severity` or above or, with `failure_rate`, for a guard that fails too often."""

    webhook: SecretStr
    format: Literal["json", "slack"] = "json"
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    service: str = "*"
    policy: str = "*"
    guard: str = "*"
    severity: Severity = "high"
    failure_rate: float | None = Field(None, gt=0, le=1)
    window: Duration = Field(300.0, ge=60, le=3600)
    min_checks: int = Field(20, ge=1)
    group_wait: Duration = 10.0  # how long the first finding waits for others
    min_interval: Duration = 300.0  # between two messages

    @field_validator("webhook")
    @classmethod
    def _is_url(cls, webhook: SecretStr) -> SecretStr:
        web_url(webhook.get_secret_value())
        return webhook

    @model_validator(mode="after")
    def _one_trigger(self) -> Self:
        if self.failure_rate is None and self.model_fields_set & {"window", "min_checks"}:
            raise ValueError("window and min_checks need a failure_rate")
        if self.failure_rate is not None and "severity" in self.model_fields_set:
            raise ValueError("choose severity or failure_rate, or write two alerts")
        return self
