"""The brokers: how to reach them, and which topics the proxy uses there."""

import logging
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from spanguard.common.errors import UsageError
from spanguard.config.queue import KafkaSettings
from spanguard.model.telemetry import SIGNALS, Signal
from spanguard.otlp.tls import file_versions
from spanguard.queue.base import QueueUnavailableError, Stream

log = logging.getLogger(__name__)

JOINED_SIGNALS: tuple[Signal, ...] = ("traces", "logs")
_TIMEOUT_SECONDS = 4
_DEFAULT_RECORD_LIMIT = 1_000_000


@dataclass(frozen=True)
class TopicLayout:
    partitions: int  # of each topic that the guards read
    record_limit: int
    overflow_limit: int  # apart, so that a lower one refuses no sender
    missing: frozenset[str]  # overflow topics, which a fleet can do without


def home_partition(key: bytes, partitions: int) -> int:
    """Where the Collector puts a key: FNV-1a, read as a signed number as Sarama does."""
    digest = 0x811C9DC5
    for byte in key:
        digest = (digest ^ byte) * 0x01000193 & 0xFFFFFFFF
    return (2**32 - digest if digest >> 31 else digest) % partitions


class Cluster:
    def __init__(self, settings: KafkaSettings, tenant_headers: Collection[str]) -> None:
        self.settings = settings
        self.tenant_headers = sorted(tenant_headers)
        self.undecodable_topic = f"{settings.prefix}_undecodable"
        self._layout: TopicLayout | None = None
        self._lock = threading.Lock()
        self._last_error = ""

    def topic(self, stream: Stream, signal: Signal) -> str:
        if stream == "inbound":
            return str(getattr(self.settings.topics, signal))
        return f"{self.settings.prefix}_{stream}" + ("" if stream == "findings" else f"_{signal}")

    def keyed_topic(self, signal: Signal) -> str:
        return f"{self.settings.prefix}_keyed_{signal}"

    def client_config(self) -> dict[str, Any]:
        tls, sasl = self.settings.tls, self.settings.sasl
        config: dict[str, Any] = {
            "bootstrap.servers": ",".join(self.settings.brokers),
            "client.id": self.settings.prefix,
            "security.protocol": ("sasl_" if sasl else "") + ("ssl" if tls else "plaintext"),
            "reconnect.backoff.max.ms": 2000,
            "enable.metrics.push": False,
            "log_level": 0,  # errors come through the callback, in our own format
            "error_cb": self._note_error,
        }
        if tls:
            files = {"ca": tls.ca_file, "certificate": tls.cert_file, "key": tls.key_file}
            config |= {f"ssl.{name}.location": str(file) for name, file in files.items() if file}
        if sasl:
            config["sasl.mechanism"] = sasl.mechanism
            config["sasl.username"] = sasl.username
            config["sasl.password"] = sasl.password.get_secret_value()
        return config

    def certificate_versions(self) -> object:
        return self.settings.tls and file_versions(self.settings.tls)

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str().partition(" (after ")[0]

    def unavailable(self, error: object) -> QueueUnavailableError:
        cause = error.args[0] if isinstance(error, KafkaException) else error
        text = cause.str() if isinstance(cause, KafkaError) else str(cause)
        return QueueUnavailableError(f"Kafka: {text}" + (f" ({self._last_error})" if self._last_error else ""))

    def layout(self) -> TopicLayout:
        """Creates the topics that are missing, the first time that the brokers answer."""
        if self._layout is None:
            # Callers do not queue up behind one attempt to reach brokers that are down.
            if not self._lock.acquire(timeout=1):
                raise self.unavailable("the brokers have not answered yet")
            try:
                self._layout = self._layout or self._prepare()
            finally:
                self._lock.release()
        return self._layout

    def _prepare(self) -> TopicLayout:
        joined = [name for each in JOINED_SIGNALS for name in (self.topic("inbound", each), self.keyed_topic(each))]
        others = [self.topic("inbound", "metrics"), self.topic("findings", "traces"), self.undecodable_topic]
        others += [self.topic("results", signal) for signal in SIGNALS]
        overflow = {self.topic("overflow", signal) for signal in SIGNALS}
        try:
            admin = AdminClient(self.client_config())
        except KafkaException as error:
            raise UsageError(f"queue.kafka: {error.args[0].str()}") from None
        try:
            found = admin.list_topics(timeout=_TIMEOUT_SECONDS).topics
            counts = {name: len(found[name].partitions) for name in joined if name in found}
            if len(set(counts.values())) > 1:
                listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
                raise UsageError(f"Kafka topics need equal partition counts to join spans and logs: {listed}")
            partitions = next(iter(counts.values()), self.settings.partitions)
            for name, refusal in _create(admin, [name for name in joined + others if name not in found], partitions):
                if refusal.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.POLICY_VIOLATION):
                    raise UsageError(f"the Kafka topic {name} is missing and may not be created; create it")
                raise KafkaException(refusal)
            missing = overflow - found.keys()
            if self.tenant_headers:
                missing = _create_overflow(admin, missing, partitions)
            limit = _record_limit(admin, joined + others)
            overflow_limit = min(limit, _record_limit(admin, overflow - missing)) if overflow - missing else limit
            return TopicLayout(partitions, limit, overflow_limit, frozenset(missing))
        except KafkaException as error:
            admin.poll(0)
            raise self.unavailable(error) from None


def _create(admin: AdminClient, names: Collection[str], partitions: int) -> Iterator[tuple[str, KafkaError]]:
    """Creates the topics, and yields those that could not be created."""
    topics = [NewTopic(name, partitions) for name in names]
    for name, creation in (admin.create_topics(topics, request_timeout=30) if topics else {}).items():
        try:
            creation.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                yield name, error.args[0]


def _create_overflow(admin: AdminClient, names: Collection[str], partitions: int) -> set[str]:
    """Returns those that are still missing."""
    refused = dict(_create(admin, names, partitions))
    for name, error in refused.items():
        advice = "until it exists and the workers are restarted, a failing tenant can hold up the others"
        log.warning("the Kafka topic %s could not be created (%s); %s", name, error.str(), advice)
    return set(refused)


def _record_limit(admin: AdminClient, topics: Collection[str]) -> int:
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in topics]
    try:
        described = admin.describe_configs(resources, request_timeout=_TIMEOUT_SECONDS).values()
        return min(int(each.result()["max.message.bytes"].value) for each in described)
    except KafkaException as error:
        if error.args[0].code() not in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART):
            raise
        return _DEFAULT_RECORD_LIMIT
