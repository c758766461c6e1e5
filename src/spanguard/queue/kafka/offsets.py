"""Chooses the offsets from which a group's next member starts."""

from collections import deque
from collections.abc import Collection, Mapping
from typing import NamedTuple

from confluent_kafka import Consumer, TopicPartition

from spanguard.queue.kafka.partitions import Partition, PartitionId, Position

Offsets = dict[PartitionId, int]

_MAX_CHECKPOINTS = 256
_TIMEOUT_SECONDS = 5


class _Checkpoint(NamedTuple):
    read_to: Offsets
    kept_from: Offsets


class Checkpoints:
    """What was held at earlier releases.

    A replay judges all calls after a waiting one again. So it needs the logs that were held before
    that call was read, including those that later calls have since used up.
    """

    def __init__(self, log_topics: Collection[str]) -> None:
        self._log_topics = log_topics
        self._history: deque[_Checkpoint] = deque()

    def advance(
        self, partitions: Mapping[PartitionId, Partition], held: Collection[Position], waiting: Collection[Position]
    ) -> list[TopicPartition]:
        """Moves the partitions on, and returns the offsets that have changed."""
        oldest_needed, oldest_waiting = _lowest([*held, *waiting]), _lowest(waiting)
        read_to = {key: partition.next for key, partition in partitions.items()}
        now = _Checkpoint(read_to, read_to | oldest_needed)
        logs_kept_from = self._last_before(oldest_waiting, now)
        changed = []
        for key, partition in partitions.items():
            kept_from = (logs_kept_from if key[0] in self._log_topics else now.kept_from).get(key, -1)
            done_to = oldest_waiting.get(key, partition.next)
            if kept_from > partition.kept_from or done_to > partition.done_to:
                partition.kept_from = max(kept_from, partition.kept_from)
                partition.done_to = max(done_to, partition.done_to)
                changed.append(TopicPartition(*key, partition.kept_from, str(partition.done_to)))
        return changed

    def _last_before(self, waiting: Offsets, now: _Checkpoint) -> Offsets:
        def is_before(checkpoint: _Checkpoint) -> bool:
            return all(checkpoint.read_to[key] <= offset for key, offset in waiting.items())

        history = self._history
        if len(history) == _MAX_CHECKPOINTS or (history and history[-1].read_to == now.read_to):
            history.pop()  # an older one can stand in for it, as it only keeps more
        history.append(now)
        while len(history) > 1 and is_before(history[1]):
            history.popleft()
        return history[0].kept_from if is_before(history[0]) else {}


def _lowest(positions: Collection[Position]) -> Offsets:
    return {(topic, partition): offset for topic, partition, offset in sorted(positions, reverse=True)}


def resume(
    consumer: Consumer, assigned: list[TopicPartition], start_at_end: Collection[str]
) -> dict[PartitionId, Partition]:
    """The partitions as their last owner left them.

    Where a group is new to one of the topics `start_at_end`, the end is committed at once. Left to the
    client, each new owner would skip to the end again until something was delivered.
    """
    partitions, ends = {}, []
    for each in consumer.committed(assigned, timeout=_TIMEOUT_SECONDS) if assigned else ():
        done_to = int(each.metadata) if each.metadata and each.metadata.isdigit() else -1
        partitions[each.topic, each.partition] = Partition(done_to)
        if each.offset < 0 and each.topic in start_at_end:
            _, end = consumer.get_watermark_offsets(each, timeout=_TIMEOUT_SECONDS)
            ends.append(TopicPartition(each.topic, each.partition, end))
    if ends:
        consumer.commit(offsets=ends, asynchronous=False)
    return partitions
