"""One member of a consumer group."""

import contextlib
import logging
import time
from collections.abc import Collection, Hashable
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from spanguard import metrics
from spanguard.otlp.record import Record
from spanguard.queue.base import Backlog, PositionsLostError, Subscription
from spanguard.queue.checkpoints import Checkpoints
from spanguard.queue.kafka.cluster import Cluster
from spanguard.queue.kafka.decoding import Decoder
from spanguard.queue.kafka.offsets import advance, resume, skip_past
from spanguard.queue.kafka.partitions import Partition, PartitionId, Position, oldest_first

log = logging.getLogger(__name__)

_PAUSE_FROM_BYTES = 4 << 20
_FETCH_BYTES = 2 << 20
_POLL_EVERY_SECONDS = 1.0
_TICK_MS = 1000


class KafkaReader:
    """A reader of Kafka topics.

    A committed offset is the oldest that is still needed. Its metadata is the oldest not yet concluded.
    """

    def __init__(self, cluster: Cluster, subscription: Subscription, decoder: Decoder) -> None:
        self._cluster = cluster
        self._subscription = subscription
        self._decoder = decoder
        self._consumer: Consumer | None = None
        self._partitions: dict[PartitionId, Partition] = {}
        self._checkpoints = Checkpoints()
        self._lost = self._has_read = self._drained = False
        self._failure_to_resume: KafkaException | None = None
        self._polled_at = 0.0
        self._created_ms = time.time_ns() // 10**6  # senders are acknowledged before the group has been joined
        self._last_arrival_ns = self._oldest_open_ns = 0
        self._messages_seen = self._bytes_seen = 0
        self._backlog = Backlog()
        self._certificate_versions = cluster.certificate_versions()

    @property
    def caught_up(self) -> bool:
        partitions = self._partitions.values()
        return self._drained and bool(partitions) and all(each.at_end and not each.fetched for each in partitions)

    def _join(self) -> Consumer:
        subscription, settings = self._subscription, self._cluster.settings
        # A lane's workers are one group. A destination has a group for each topic, so that none holds up another.
        own = [subscription.stream, subscription.part] if subscription.is_export else []
        consumer = Consumer(
            self._cluster.client_config()
            | {
                "group.id": ".".join([settings.prefix, subscription.consumer, *own]),
                "partition.assignment.strategy": "range",  # gives one member the same partition of each topic
                "auto.offset.reset": "earliest",  # also once retention has overtaken the group
                "enable.auto.offset.store": False,
                "auto.commit.interval.ms": 500,
                "enable.partition.eof": True,
                "session.timeout.ms": 10_000,
                "heartbeat.interval.ms": 1000,
                "max.poll.interval.ms": 600_000,
                "queued.max.messages.kbytes": 8192,
                "max.partition.fetch.bytes": 256 << 10,  # the merge holds one fetch of each partition, unpacked
                "fetch.queue.backoff.ms": 10,
                "fetch.wait.max.ms": 200,
            }
        )
        # Joining takes seconds, in which a member that started later could set the group's start.
        with contextlib.suppress(KafkaException):  # a group that has members takes offsets only from them
            self._skip_past(consumer)
        consumer.subscribe(list(self._decoder.topics), on_assign=self._assigned, on_revoke=self._revoked)
        return consumer

    def _skip_past(self, consumer: Consumer) -> None:
        for topic in self._decoder.topics_with_a_past:
            skip_past(consumer, topic, self._created_ms)

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._checkpoints = Checkpoints()
        try:
            self._skip_past(consumer)
            self._partitions = resume(consumer, partitions, self._decoder.topics)
        except KafkaException as error:
            self._failure_to_resume = error

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # A pause outlasts the assignment, so the partition would stay silent if it came back.
        consumer.resume([TopicPartition(*key) for key, partition in self._partitions.items() if partition.paused])
        self._partitions = {}
        self._lost = self._has_read

    def read(self, max_bytes: int, wait: float) -> list[Record]:
        if self._decoder.topics.keys() <= self._cluster.layout().missing:
            time.sleep(wait)
            return []
        try:
            if self._consumer is None:
                self._consumer = self._join()
            if not max_bytes:
                self._pause_those_ahead(self._consumer)
            if time.monotonic() > self._polled_at + _POLL_EVERY_SECONDS:
                self._poll(self._consumer, 0)  # a rebalance holds up the whole group until each member polls
                self._follow_certificates()
            records = self._take(self._consumer, max_bytes) if max_bytes else []
            if max_bytes and not records:
                self._fetch(self._consumer, wait)
                records = self._take(self._consumer, max_bytes)
            self._measure_backlog()
        except KafkaException as error:
            raise self._cluster.unavailable(error) from None
        self._decoder.pass_on()
        return records

    def _follow_certificates(self) -> None:
        """The client reads its certificate files only when it is made."""
        if (versions := self._cluster.certificate_versions()) != self._certificate_versions:
            self._certificate_versions = versions
            self.close()
            raise PositionsLostError

    def _fetch(self, consumer: Consumer, wait: float) -> None:
        self._pause_those_ahead(consumer)
        if not self._poll(consumer, wait):
            return
        linger_until = time.monotonic() + min(wait, self._subscription.linger)
        size = 0
        while size < _FETCH_BYTES:
            if fetched := self._poll(consumer, 0):
                size += fetched
            elif time.monotonic() < linger_until:
                time.sleep(0.01)
            else:
                return

    def _poll(self, consumer: Consumer, wait: float) -> int:
        """The bytes fetched, or 0 if nothing came. A rebalance happens inside the call."""
        message = consumer.poll(wait)
        self._polled_at, self._drained = time.monotonic(), message is None
        if failure := self._failure_to_resume:
            self.close()  # the next read joins the group again
            raise failure
        if message is not None:
            self._note(consumer, message)
        if self._lost:
            self._lost = self._has_read = False
            raise PositionsLostError
        return 0 if message is None else len(message) + 100

    def _note(self, consumer: Consumer, message: Any) -> None:
        error, key, offset = message.error(), (message.topic(), message.partition()), message.offset()
        if error is not None and error.code() != KafkaError._PARTITION_EOF:
            if error.fatal():
                self.close()
            raise KafkaException(error)
        if (partition := self._partitions.get(key)) is None:
            return
        if offset < partition.expected:
            # What is done no longer tells anything, as its offsets are given to new records.
            log.warning("%s has lost its newest records, so %s reads it again", key[0], self._subscription.owner)
            partition = self._partitions[key] = Partition(partition.signal, paused=partition.paused)
            self._lost = True
        elif offset > partition.expected >= 0:
            self._count_expired(consumer, key, offset)
        if error is not None:
            partition.at_end, partition.end = True, offset
        else:
            # A producer whose clock runs ahead must not end everyone's waits early.
            partition.add(min(message.timestamp()[1], time.time_ns() // 10**6), message)

    def _count_expired(self, consumer: Consumer, key: PartitionId, offset: int) -> None:
        """Transactions leave gaps too, but only retention moves the start of a partition."""
        partition, owner = self._partitions[key], self._subscription.owner
        start = min(_known_marks(consumer, key)[0], offset)
        if (expired := start - max(partition.expected, partition.done_to, partition.expired_to)) > 0:
            log.error("the brokers deleted records of %s before %s had read them", key[0], owner)
            metrics.DROPPED.labels(owner, partition.signal, "retention").inc(expired)
        partition.expected, partition.expired_to = offset, start

    def _pause_those_ahead(self, consumer: Consumer) -> None:
        for key, partition in self._partitions.items():
            if (partition.fetched_bytes > _PAUSE_FROM_BYTES) != partition.paused:
                partition.paused = not partition.paused
                (consumer.pause if partition.paused else consumer.resume)([TopicPartition(*key)])

    def _take(self, consumer: Consumer, max_bytes: int) -> list[Record]:
        for key, partition in self._partitions.items():
            # The client may have seen more since it reported that end.
            partition.at_end = partition.at_end and _known_marks(consumer, key)[1] <= partition.end
        records, timestamp_ms = [], 0
        for timestamp_ms, message in oldest_first(self._partitions.values(), self._subscription.is_lane):
            self._has_read = True
            self._messages_seen += 1
            self._bytes_seen += len(message)
            key, offset = (message.topic(), message.partition()), message.offset()
            concluded = offset < self._partitions[key].done_to
            record = self._decoder.decode(message, again=concluded)
            if record is None:
                continue
            record.arrival_ns = self._last_arrival_ns = max(timestamp_ms * 10**6, self._last_arrival_ns + 1)
            record.position, record.concluded = (*key, offset), concluded
            self._oldest_open_ns = self._oldest_open_ns or record.arrival_ns
            records.append(record)
            max_bytes -= record.size
            if max_bytes <= 0:
                break
        return records or self._tick(timestamp_ms)

    def _tick(self, timestamp_ms: int) -> list[Record]:
        """An empty record, which ends a lane's waits while there is only traffic that it passes over."""
        if not self._subscription.is_lane or timestamp_ms < self._last_arrival_ns // 10**6 + _TICK_MS:
            return []
        self._last_arrival_ns = timestamp_ms * 10**6
        return [Record("traces", b"", 0, 0, arrival_ns=self._last_arrival_ns)]

    def release(self, held: Collection[Hashable] = (), waiting: Collection[Hashable] = ()) -> None:
        offsets = advance(
            self._partitions, self._checkpoints, cast(Collection[Position], held), cast(Collection[Position], waiting)
        )
        self._oldest_open_ns = 0
        if offsets and self._consumer is not None:
            with contextlib.suppress(KafkaException):  # they are someone else's now, who does the work again
                self._consumer.store_offsets(offsets=offsets)
                self._measure_backlog()

    def rewind(self) -> None:
        self._last_arrival_ns, self._checkpoints = 0, Checkpoints()
        try:
            for key, partition in self._partitions.items():
                if partition.kept_from >= 0 and self._consumer is not None:
                    self._consumer.seek(TopicPartition(*key, partition.kept_from))
                    partition.rewind()
        except KafkaException:
            self.close()  # a new member starts at the committed offsets

    def _measure_backlog(self) -> None:
        """On the reading thread, since the client makes any other wait for as long as this one polls."""
        left = 0
        for key, partition in self._partitions.items():
            if self._consumer is not None and partition.kept_from >= 0:
                end = max(_known_marks(self._consumer, key)[1], partition.next)
                left += end - max(partition.done_to, partition.kept_from)
        size = max(0, left) * self._bytes_seen // max(self._messages_seen, 1)
        self._backlog = Backlog(size, self._oldest_open_ns or self._last_arrival_ns) if size else Backlog()

    def backlog(self) -> Backlog:
        """Its size is an estimate: the messages left, times the mean size so far."""
        return self._backlog

    def pressure(self) -> float:
        return 0.0  # the brokers keep records for a set time, read or not

    def unread(self) -> float:
        return 0.0

    def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            consumer.close()
        self._partitions, self._lost, self._has_read, self._failure_to_resume = {}, False, False, None


def _known_marks(consumer: Consumer, key: PartitionId) -> tuple[int, int]:
    """A partition's start and end, as of the client's latest fetch."""
    return consumer.get_watermark_offsets(TopicPartition(*key), cached=True) or (0, 0)
