"""Turns a subscription's Kafka messages into records, whoever wrote them."""

import logging
import re
from collections.abc import Callable
from typing import Any

from spanguard import metrics
from spanguard.model.telemetry import Signal
from spanguard.otlp.errors import RefusalError
from spanguard.otlp.intake import client_of
from spanguard.otlp.json_codec import request_from_json
from spanguard.otlp.record import Record
from spanguard.otlp.validation import checked_count
from spanguard.queue.base import LANE_PREFIX, Subscription
from spanguard.queue.kafka.cluster import JOINED_SIGNALS, Cluster, home_partition
from spanguard.queue.kafka.writer import KafkaMessage, Writer, overflow_header

log = logging.getLogger(__name__)

_TRACE_KEY = re.compile(rb"[0-9a-f]{32}")
_ANY_COUNT = 10**7


class Decoder:
    def __init__(
        self,
        cluster: Cluster,
        writer: Writer,
        subscription: Subscription,
        may_hold_genai: Callable[[Signal, bytes], bool],
    ) -> None:
        self._cluster = cluster
        self._writer = writer
        self._subscription = subscription
        self._may_hold_genai = may_hold_genai
        signals = ("traces",) if subscription.stream == "findings" else subscription.signals
        self.topics: dict[str, Signal] = {cluster.topic(subscription.stream, signal): signal for signal in signals}
        self._keyed_topics = {cluster.keyed_topic(signal): signal for signal in signals if subscription.is_lane}
        self.topics |= self._keyed_topics
        # Every group sees each message, and one of them passes on what is misplaced or unreadable.
        self._tidies = subscription.consumer == f"{LANE_PREFIX}fast"
        self._to_pass_on: list[KafkaMessage] = []

    @property
    def topics_with_a_past(self) -> set[str]:
        """Those in which a new group skips what is there, as others have delivered or evaluated it."""
        if self._subscription.stream != "inbound" or self._cluster.settings.start != "latest":
            return set()
        return self.topics.keys() - (self._keyed_topics if self._tidies else ())

    def decode(self, message: Any, *, again: bool) -> Record | None:
        """If it is read `again`, what it left for other topics is there already."""
        signal, body = self.topics[message.topic()], message.value() or b""
        stream, consumer = self._subscription.stream, self._subscription.consumer
        if stream == "findings":
            return Record(signal, body, len(body), 1)
        if stream == "overflow" and overflow_header(consumer) not in (message.headers() or ()):
            return None
        try:
            headers = {name.lower(): (value or b"").decode("latin-1") for name, value in message.headers() or ()}
            client = client_of(headers, self._cluster.tenant_headers)
            if body.startswith(b"{"):
                body = request_from_json(signal, body)
            items = checked_count(signal, body, _ANY_COUNT)
        except RefusalError as refusal:
            if not again and (self._tidies or signal not in JOINED_SIGNALS):
                self._set_aside(message, signal, refusal)
            return None
        record = Record(signal, body, len(body), items, client.tenant, client.via)
        if self._subscription.is_lane:
            record.genai = self._may_hold_genai(signal, body)
            return record if record.genai and self._is_placed(message, record, again) else None
        return record if items else None

    def _is_placed(self, message: Any, record: Record, again: bool) -> bool:
        """Whether it is on its trace's partition. If not, it is read later from a keyed topic."""
        key, partitions = message.key() or b"", self._cluster.layout().partitions
        if message.topic() in self._keyed_topics:
            return True
        if _TRACE_KEY.fullmatch(key) and home_partition(key, partitions) == message.partition():
            return True
        if self._tidies and not again:
            parts = self._writer.messages(self._cluster.keyed_topic(record.signal), record, keyed=True)
            self._to_pass_on += [part for part in parts if self._may_hold_genai(record.signal, part.value)]
        return False

    def _set_aside(self, message: Any, signal: Signal, refusal: RefusalError) -> None:
        topic = self._cluster.undecodable_topic
        log.warning("a record in %s is set aside in %s: %s", message.topic(), topic, refusal)
        metrics.DROPPED.labels("kafka", signal, "undecodable").inc()
        place = f"{message.topic()}/{message.partition()}/{message.offset()}".encode()
        # A compressed record can be larger than what may be written; its key says where the whole of it is.
        value = (message.value() or b"")[: self._cluster.layout().record_limit - 2048]
        self._to_pass_on.append(KafkaMessage(topic, value, place, None))

    def pass_on(self) -> None:
        """Makes durable what the decoded messages left for other topics."""
        messages, self._to_pass_on = self._to_pass_on, []
        if messages:
            self._writer.write(messages)
