"""Chooses the offsets from which a group's next member starts."""

from collections.abc import Collection, Mapping

from confluent_kafka import Consumer, TopicPartition

from spanguard.model.telemetry import Signal
from spanguard.queue.checkpoints import Checkpoint, Checkpoints
from spanguard.queue.kafka.partitions import Partition, PartitionId, Position

_TIMEOUT_SECONDS = 5


def advance(
    partitions: Mapping[PartitionId, Partition],
    checkpoints: Checkpoints,
    held: Collection[Position],
    waiting: Collection[Position],
) -> list[TopicPartition]:
    """Moves the partitions on, and returns the offsets that have changed."""
    oldest_needed, oldest_waiting = _lowest([*held, *waiting]), _lowest(waiting)
    read_to = {key: partition.next for key, partition in partitions.items()}
    now = Checkpoint(read_to, read_to | oldest_needed)
    logs_kept_from = checkpoints.kept_before(oldest_waiting, now)
    changed = []
    for key, partition in partitions.items():
        kept_from = (logs_kept_from if partition.signal == "logs" else now.kept_from).get(key, -1)
        done_to = oldest_waiting.get(key, partition.next)
        if kept_from > partition.kept_from or done_to > partition.done_to:
            partition.kept_from = max(kept_from, partition.kept_from)
            partition.done_to = max(done_to, partition.done_to)
            changed.append(TopicPartition(*key, partition.kept_from, str(partition.done_to)))
    return changed


def _lowest(positions: Collection[Position]) -> dict[PartitionId, int]:
    return {(topic, partition): offset for topic, partition, offset in sorted(positions, reverse=True)}


def resume(
    consumer: Consumer, assigned: list[TopicPartition], signals: Mapping[str, Signal]
) -> dict[PartitionId, Partition]:
    """The partitions as their last owner left them."""
    partitions = {}
    for each in consumer.committed(assigned, timeout=_TIMEOUT_SECONDS) if assigned else ():
        done_to = int(each.metadata) if each.metadata and each.metadata.isdigit() else -1
        partitions[each.topic, each.partition] = Partition(signals[each.topic], done_to, expected=each.offset)
    return partitions


def skip_past(consumer: Consumer, topic: str, until_ms: int) -> None:
    """Commits where each of the topic's partitions stood at that time, if the group has no offset in any of them.

    Left to the client, each new owner would skip to the end again until something was delivered, and would
    skip the first records of a partition that is added later.
    """
    numbers = consumer.list_topics(topic, timeout=_TIMEOUT_SECONDS).topics[topic].partitions
    partitions = consumer.committed([TopicPartition(topic, number) for number in numbers], timeout=_TIMEOUT_SECONDS)
    if all(each.offset < 0 for each in partitions):
        for each in partitions:
            _, end = consumer.get_watermark_offsets(each, timeout=_TIMEOUT_SECONDS)
            [later] = consumer.offsets_for_times(
                [TopicPartition(topic, each.partition, until_ms + 1)], _TIMEOUT_SECONDS
            )
            each.offset = end if later.offset < 0 else later.offset
        consumer.commit(offsets=partitions, asynchronous=False)
