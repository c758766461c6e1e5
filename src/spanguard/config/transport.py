"""Settings of receivers and destinations."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    SecretStr,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from spanguard.config.address import Address
from spanguard.config.masking import MaskSettings
from spanguard.config.section import Duration, ExistingFile, PathSetting, Section
from spanguard.model.telemetry import SIGNALS, Signal

Protocol = Literal["grpc", "http/protobuf"]

_NO_URL = "write a URL that starts with http:// or https://"


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise ValueError("a header name has only letters, digits, '-', '_' and '.'")
    if name.lower() in ("host", "te", "connection", "content-length", "transfer-encoding"):
        raise ValueError(f"the transport sets '{name}' itself")
    return name.lower()


def _as_written(value: object) -> object:
    if isinstance(value, float | bool):
        raise ValueError("put quotes around this value, or YAML changes it")
    return value


def _header_value(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header value is one line of printable ASCII")
    return SecretStr(text)


def web_url(url: str) -> str:
    """A validator. A link for a browser may hold spaces."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # its text can quote a password
        usable = False
    if not usable or not url.isprintable():
        raise ValueError(_NO_URL)
    return url


def _endpoint(url: str) -> str:
    if " " in url:
        raise ValueError(_NO_URL)
    return web_url(url)


def section_or_switch(value: object) -> object:
    """`true` stands for a section with its defaults, and `false` for none."""
    if isinstance(value, dict | Section | None):
        return value
    try:
        return {} if TypeAdapter(bool).validate_python(value) else None
    except ValidationError:
        raise ValueError("write true, false or a mapping of settings") from None


HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[SecretStr, BeforeValidator(_as_written), AfterValidator(_header_value)]
Url = Annotated[str, AfterValidator(_endpoint)]


class ServerTls(Section):
    cert_file: ExistingFile
    key_file: ExistingFile
    client_ca_file: ExistingFile | None = None  # set to require client certificates


class ClientTls(Section):
    ca_file: ExistingFile | None = None
    cert_file: ExistingFile | None = None
    key_file: ExistingFile | None = None

    @model_validator(mode="after")
    def _certificate_has_its_key(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("cert_file and key_file go together")
        return self


class ReceiverSettings(Section):
    grpc: Address | None = Address("127.0.0.1", 4317)
    http: Address | None = Address("127.0.0.1", 4318)
    tls: ServerTls | None = None
    tokens: list[Annotated[HeaderValue, Field(min_length=1)]] = Field(default_factory=list)
    max_request_size: ByteSize = Field(ByteSize(64 << 20), gt=0, lt=2 << 30)  # also after decompression
    max_items: int = Field(100_000, gt=0)  # spans, log records or metrics in one request


class ExporterSettings(Section):
    endpoint: Url | None = None
    file: PathSetting | None = None  # a recording, in place of an endpoint
    max_file_size: ByteSize = Field(ByteSize(256 << 20), gt=0)
    protocol: Protocol | None = None
    signal_endpoints: dict[Signal, Url] = Field(default_factory=dict)  # whole HTTP URLs, used as they are
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    compression: Literal["gzip", "none"] = "gzip"
    forward_headers: list[HeaderName] = Field(default_factory=list)
    signals: tuple[Signal, ...] = SIGNALS
    send: Literal["all", "results"] = "all"
    mask: MaskSettings | None = None
    content: Literal["keep", "drop"] = "keep"  # prompts, answers, tool data and documents
    tls: ClientTls = ClientTls()
    timeout: Duration = Field(30.0, gt=0)
    max_batch_size: ByteSize = Field(ByteSize(4_000_000), ge=1024)  # before compression
    best_effort: bool = False
    unsupported_after: Duration = 3600.0  # of 404 to a signal that it has never taken

    _mask_may_be_true = field_validator("mask", mode="before")(section_or_switch)

    @model_validator(mode="before")
    @classmethod
    def _recordings_are_masked(cls, value: object) -> object:
        return {"mask": True, "best_effort": True, **value} if isinstance(value, dict) and "file" in value else value

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.endpoint is None) == (self.file is None):
            raise ValueError("set either 'endpoint' or 'file'")
        return self

    @property
    def withholds(self) -> bool:
        """Whether data passes through a mask worker on its way there."""
        return self.mask is not None or self.content == "drop"

    @property
    def uses_grpc(self) -> bool:
        return self.protocol == "grpc" if self.protocol else urlsplit(self.endpoint or "").port == 4317

    def secrets(self) -> list[str]:
        """Header values, their words, and the credentials that a URL can hold."""
        values = [value.get_secret_value() for value in self.headers.values()]
        urls = [urlsplit(url) for url in (self.endpoint or "", *self.signal_endpoints.values())]
        in_urls = [part for url in urls for part in (url.username, url.password, url.query) if part]
        return [*values, *(value.rpartition(" ")[2] for value in values), *in_urls]

    @property
    def place(self) -> str:
        """Where it sends, without the parts of a URL that can hold a secret."""
        if self.endpoint is None:
            return str(self.file)
        url = urlsplit(self.endpoint)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
