"""The queue interface on Kafka."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence

from spanguard.config.queue import KafkaSettings
from spanguard.model.telemetry import Signal
from spanguard.otlp.record import Record
from spanguard.queue.base import Stream, Subscription
from spanguard.queue.kafka.cluster import Cluster
from spanguard.queue.kafka.decoding import Decoder
from spanguard.queue.kafka.reader import KafkaReader
from spanguard.queue.kafka.writer import KafkaMessage, Writer


class KafkaQueue:
    capacity = 0
    shared = True

    def __init__(
        self, settings: KafkaSettings, tenant_headers: Collection[str], may_hold_genai: Callable[[Signal, bytes], bool]
    ) -> None:
        self.identity = hashlib.sha256(repr((sorted(settings.brokers), settings.topics)).encode()).hexdigest()[:16]
        self.cluster = Cluster(settings, tenant_headers)
        self._writer = Writer(self.cluster)
        self._may_hold_genai = may_hold_genai

    def append(self, records: Sequence[tuple[Stream, Record]]) -> None:
        if records:
            self._writer.write(self._messages(records))

    def _messages(self, records: Sequence[tuple[Stream, Record]]) -> Iterator[KafkaMessage]:
        for stream, record in records:
            topic = self.cluster.topic(stream, record.signal)
            yield from self._writer.messages(topic, record, opaque=stream == "findings", keyed=stream == "inbound")

    def overflow(self, consumer: str, records: Sequence[Record]) -> None:
        self._writer.write([message for record in records for message in self._writer.overflowing(consumer, record)])

    def subscribe(self, subscription: Subscription) -> KafkaReader:
        decoder = Decoder(self.cluster, self._writer, subscription, self._may_hold_genai)
        return KafkaReader(self.cluster, subscription, decoder)

    def size(self) -> int:
        return 0

    def close(self) -> None:
        """Every write has already been waited for."""
