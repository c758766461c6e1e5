"""Settings of the queue."""

from typing import Annotated, Literal

from pydantic import ByteSize, Field, SecretStr, field_validator

from spanguard.config.section import Duration, Section
from spanguard.config.transport import ClientTls, section_or_switch

_TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]


class KafkaTopics(Section):
    traces: _TopicName = "otlp_spans"
    logs: _TopicName = "otlp_logs"
    metrics: _TopicName = "otlp_metrics"


class KafkaSasl(Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str
    password: SecretStr


class KafkaSettings(Section):
    brokers: list[str] = Field(min_length=1)
    topics: KafkaTopics = Field(default_factory=KafkaTopics)
    prefix: _TopicName = "spanguard"  # of consumer groups and internal topics
    partitions: int = Field(12, ge=1)  # of topics that do not exist yet
    start: Literal["earliest", "latest"] = "earliest"  # where a new consumer group begins
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "lz4"
    tls: ClientTls | None = None
    sasl: KafkaSasl | None = None

    _tls_may_be_true = field_validator("tls", mode="before")(section_or_switch)

    @field_validator("brokers", mode="before")
    @classmethod
    def _may_be_one_line(cls, value: object) -> object:
        return [broker.strip() for broker in value.split(",")] if isinstance(value, str) else value


class QueueSettings(Section):
    max_size: ByteSize = Field(ByteSize(2 << 30), ge=64 << 10)  # as stored, which is compressed
    rejected_max_size: ByteSize = ByteSize(256 << 20)
    rejected_max_age: Duration = 3 * 86400.0
    kafka: KafkaSettings | None = None
