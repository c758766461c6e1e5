"""What the rest of the proxy knows of a queue."""

from collections.abc import Collection, Hashable, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from spanguard.model.telemetry import SIGNALS, Signal
from spanguard.otlp.record import Record

# What senders sent; result spans and events; rows for the findings store; and see `Queue.overflow`.
Stream = Literal["inbound", "results", "findings", "overflow"]
STREAMS: tuple[Stream, ...] = ("inbound", "results", "findings")  # those that every queue has
LANE_PREFIX = "guard-"
EXPORT_PREFIX = "export-"


class QueueUnavailableError(Exception):
    """Nothing more can be made durable for now."""


class PositionsLostError(Exception):
    """The reader's share of the queue has changed. What was read and not released will be read again."""


class Subscription(Struct, frozen=True):
    """A consumer's own position in a stream."""

    consumer: str  # such as `export-apm` or `guard-fast`
    stream: Stream
    part: str = ""  # tells apart one consumer's readers of one stream
    signals: tuple[Signal, ...] = SIGNALS
    best_effort: bool = False  # it loses its backlog before senders are refused
    linger: float = 0.1  # how long a read waits for more, so that small records are handled together

    @property
    def key(self) -> "Subscription":
        """The part of it that is stored with the position."""
        return Subscription(self.consumer, self.stream, self.part)

    @property
    def owner(self) -> str:
        """The destination, lane or store, as the metrics name it."""
        return self.consumer.removeprefix(EXPORT_PREFIX)

    @property
    def is_export(self) -> bool:
        return self.consumer.startswith(EXPORT_PREFIX)

    @property
    def is_lane(self) -> bool:
        """A lane gets only records that may hold GenAI data, and sheds work when the queue fills."""
        return self.consumer.startswith(LANE_PREFIX)


class Backlog(Struct):
    """What a reader has not done yet."""

    size: int = 0
    oldest_ns: int = 0  # 0 when there is none
    items: int = 0  # an estimate if there are many, and 0 if it is unknown


class Reader(Protocol):
    """Used by one thread, but for `backlog`."""

    @property
    def caught_up(self) -> bool:
        """Whether an empty read meant that there was nothing to read."""

    def read(self, max_bytes: int, wait: float) -> list[Record]:
        """The next records, up to about `max_bytes` unpacked. Empty if none came within `wait` seconds.

        A reader with no room for more asks for 0 bytes now and then, which keeps its share of the queue.
        """

    def release(self, held: Collection[Hashable] = (), waiting: Collection[Hashable] = ()) -> None:
        """Marks all that was read as done, except for the records at these positions.

        After a restart, reading starts at the oldest of them. Records before the oldest `waiting`
        one then come marked as concluded.
        """

    def rewind(self) -> None:
        """Reads on from where a restart would."""

    def backlog(self) -> Backlog: ...

    def pressure(self) -> float:
        """The share of the queue's capacity that this reader keeps from being freed."""

    def unread(self) -> float:
        """The part of that share which it has not read yet."""

    def close(self) -> None: ...


class Queue(Protocol):
    identity: str  # the same for all processes that share the queue, and across restarts
    capacity: int  # 0 if it has no cap of its own
    shared: bool  # whether other processes go on where this one stops

    def append(self, records: Sequence[tuple[Stream, Record]]) -> None:
        """Returns once they are durable, or raises QueueUnavailableError. Only `inbound` is capped."""

    def overflow(self, consumer: str, records: Sequence[Record]) -> None:
        """Appends them to this consumer's own `overflow` stream, or raises QueueUnavailableError.

        Only a shared queue has one, as its receivers cannot refuse a failing tenant for a worker.
        """

    def subscribe(self, subscription: Subscription) -> Reader: ...

    def size(self) -> int: ...

    def close(self) -> None: ...


def is_over_capacity(queue: Queue) -> bool:
    """For writers of uncapped streams whose records may be dropped."""
    return queue.size() > queue.capacity > 0
