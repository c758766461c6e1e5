"""Merges a consumer's partitions by time, and tracks how far each is done.

Kafka orders nothing across partitions. Without the merge, a backlog of spans could be read minutes
ahead of the logs that hold their content.
"""

import heapq
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from spanguard.model.telemetry import Signal

PartitionId = tuple[str, int]
Position = tuple[str, int, int]  # topic, partition and offset


@dataclass
class Partition:
    signal: Signal
    done_to: int = -1
    expected: int = -1  # the offset that should be fetched next, or below 0 if any may be
    expired_to: int = -1  # what retention has deleted before this offset is counted
    kept_from: int = -1  # -1 until it is known
    next: int = -1  # after the last message taken
    fetched: deque[tuple[int, Any]] = field(default_factory=deque)  # timestamps and messages
    fetched_bytes: int = 0
    at_end: bool = False
    end: int = -1  # the offset at which it last reported its end
    paused: bool = False

    def add(self, timestamp: int, message: Any) -> None:
        if self.kept_from < 0:
            self.kept_from = self.next = message.offset()
        self.expected = message.offset() + 1
        self.fetched.append((timestamp, message))
        self.fetched_bytes += len(message)
        self.at_end = False

    def take(self) -> tuple[int, Any]:
        timestamp, message = self.fetched.popleft()
        self.fetched_bytes -= len(message)
        self.next = message.offset() + 1
        return timestamp, message

    def rewind(self) -> None:
        self.fetched.clear()
        self.expected = self.next = self.kept_from
        self.fetched_bytes, self.at_end = 0, False


def oldest_first(partitions: Collection[Partition], strictly: bool) -> Iterator[tuple[int, Any]]:
    """Takes fetched messages. If `strictly`, it stops when a partition that has run out may have older ones."""
    if strictly and any(not each.fetched and not each.at_end for each in partitions):
        return
    heads = [(each.fetched[0][0], index, each) for index, each in enumerate(partitions) if each.fetched]
    heapq.heapify(heads)
    while heads:
        _, index, partition = heapq.heappop(heads)
        yield partition.take()
        if partition.fetched:
            heapq.heappush(heads, (partition.fetched[0][0], index, partition))
        elif strictly and not partition.at_end:
            return
