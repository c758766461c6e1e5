"""Writes records to Kafka and waits for all in-sync replicas."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from spanguard import metrics
from spanguard.otlp.batches import by_trace, split
from spanguard.otlp.compression import unpack
from spanguard.otlp.record import VIA_HEADER, Record
from spanguard.queue.base import QueueUnavailableError
from spanguard.queue.kafka.cluster import JOINED_SIGNALS, Cluster

log = logging.getLogger(__name__)

# Short enough that a sender gets the retryable answer within an SDK's 10 s timeout.
_DELIVERY_TIMEOUT_MS = 4000
_FAIL_AT_ONCE_SECONDS = 0.5
_FRAMING_BYTES = 512


class KafkaMessage(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None
    headers: Any


def overflow_header(consumer: str) -> tuple[str, bytes]:
    """Says whose a message of an overflow topic is."""
    return "x-spanguard-for", consumer.encode()


def _headers(record: Record) -> list[Any]:
    return [*record.tenant, (VIA_HEADER, record.via)] if record.via else list(record.tenant)


def _framing(headers: list[Any]) -> int:
    return _FRAMING_BYTES + sum(len(name) + len(value) + 8 for name, value in headers)


def _too_large(topic: str) -> str:
    return f"an item is too large for the topic {topic}; raise its max.message.bytes"


class Writer:
    """The producer. Thread-safe."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: Producer | None = None
        self._failure = QueueUnavailableError()
        self._failing_until = 0.0

    def messages(
        self, topic: str, record: Record, *, opaque: bool = False, keyed: bool = False
    ) -> Iterator[KafkaMessage]:
        """The record in parts that fit the broker. Items that cannot fit are counted in `record.too_large`."""
        headers = _headers(record)
        limit = self._cluster.layout().record_limit - _framing(headers)
        body = record.packed if opaque else unpack(record.packed)
        traces = by_trace(record.signal, body) if keyed and record.signal in JOINED_SIGNALS else [(b"", body)]
        for trace_id, whole in traces:
            key = trace_id.hex().encode() if len(trace_id) == 16 else None
            for part, items in (
                [(whole, record.items)] if opaque or len(whole) <= limit else split(record.signal, whole, limit)
            ):
                if len(part) <= limit:
                    yield KafkaMessage(topic, part, key, headers)
                else:
                    record.too_large += items
                    metrics.DROPPED.labels("kafka", record.signal, "too_large").inc(items)
                    log.warning("some %s are refused: %s", record.signal, _too_large(topic))

    def overflowing(self, consumer: str, record: Record) -> Iterator[KafkaMessage]:
        """The same for acknowledged data, of which nothing may be left out."""
        topic, headers = self._cluster.topic("overflow", record.signal), [*_headers(record), overflow_header(consumer)]
        layout = self._cluster.layout()
        if topic in layout.missing:
            raise QueueUnavailableError(f"the topic {topic} is missing; create it and restart")
        limit = layout.overflow_limit - _framing(headers)
        for part, _ in split(record.signal, unpack(record.packed), limit):
            if len(part) > limit:
                raise QueueUnavailableError(_too_large(topic))
            yield KafkaMessage(topic, part, None, headers)

    def write(self, messages: Iterable[KafkaMessage]) -> None:
        if time.monotonic() < self._failing_until:
            raise QueueUnavailableError(str(self._failure))
        try:
            self._write(messages)
            return
        except (KafkaException, BufferError) as error:
            self._failure = self._cluster.unavailable(error)
            self._producer = None  # an idempotent producer can be left unusable
        except QueueUnavailableError as error:
            self._failure = error
        self._failing_until = time.monotonic() + _FAIL_AT_ONCE_SECONDS
        raise QueueUnavailableError(str(self._failure))

    def _write(self, messages: Iterable[KafkaMessage]) -> None:
        if self._producer is None:
            self._producer = self._connect()
        producer, sent = self._producer, 0
        reports: list[KafkaError | None] = []

        def report(error: KafkaError | None, _: object) -> None:
            reports.append(error)

        for sent, (topic, value, key, headers) in enumerate(messages, 1):
            producer.produce(topic, value, key, on_delivery=report, headers=headers)
            if sent % 20_000 == 0:
                producer.flush()
        while len(reports) < sent:  # another thread's flush may be serving our reports
            producer.flush(0.5)
        for error in reports:
            if error is not None:
                raise KafkaException(error)

    def _connect(self) -> Producer:
        layout = self._cluster.layout()
        return Producer(
            self._cluster.client_config()
            | {
                "acks": "all",
                "enable.idempotence": True,
                "partitioner": "fnv1a_random",  # the Collector's hash
                "compression.type": self._cluster.settings.compression,
                "message.timeout.ms": _DELIVERY_TIMEOUT_MS,
                "message.max.bytes": min(layout.record_limit, 10**9),
                "batch.size": min(layout.overflow_limit - _FRAMING_BYTES, 1_000_000),
                "linger.ms": 50,  # a flush does not wait for this
            }
        )
