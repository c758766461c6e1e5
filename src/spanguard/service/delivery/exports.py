"""The threads that carry the queue's records to a destination."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import cast

from spanguard.model.telemetry import SIGNALS
from spanguard.queue.base import (
    EXPORT_PREFIX,
    Backlog,
    PositionsLostError,
    Queue,
    QueueUnavailableError,
    Stream,
    Subscription,
)
from spanguard.queue.embedded import EmbeddedQueue
from spanguard.queue.side_store import Entry, SideStore
from spanguard.service.consumer import Consumer
from spanguard.service.delivery.allowance import Allowance
from spanguard.service.delivery.buffer import SendBuffer
from spanguard.service.delivery.destination import Destination
from spanguard.service.delivery.parts import fitted

log = logging.getLogger(__name__)

_READ_BYTES = 3_000_000
_STORE_AGAIN_SECONDS = 5
_BUSY_STEP_SECONDS = 0.1
_HAND_OVER_SECONDS = 3
_FILLING_FROM = 0.05  # of the queue's capacity


class Export(Consumer):
    """A destination's consumer of one signal of one stream. It releases only what is delivered or stored aside."""

    def __init__(
        self, queue: Queue, subscription: Subscription, destination: Destination, allowance: Allowance
    ) -> None:
        super().__init__(queue, subscription)
        self.destination = destination
        self._allowance = allowance
        self._buffer = SendBuffer(destination)
        self._store_from = 0.0
        self._queue = queue
        has_tenants = bool(destination.settings.forward_headers)  # one of which can fail while the others are taken
        self._may_overflow = queue.shared and has_tenants and subscription.stream != "overflow"

    def recover(self) -> None:
        self._buffer.close()
        self._buffer = SendBuffer(self.destination)
        super().recover()

    def step(self, wait: float) -> bool:
        buffer, was_full = self._buffer, self._buffer.is_full
        if buffer.failed:
            raise PositionsLostError
        pause = buffer.send_what_is_ready(_BUSY_STEP_SECONDS if buffer.oldest_ns() else wait)
        read = self.reader.read(0 if was_full else _READ_BYTES, min(wait, pause))
        masked, unmaskable = self.destination.masked([record for record in read if not record.concluded])
        if unmaskable:
            self._store(unmaskable)
        buffer.add([part for record in masked for part in fitted(record, self.destination.settings.max_batch_size)])
        self._move_aside()
        still_open = buffer.open_positions()
        self.reader.release(waiting=still_open)
        if still_open and not read and (was_full or not wait):
            buffer.wait(pause)
        return bool(read or still_open or was_full)

    def _move_aside(self) -> None:
        if time.monotonic() < self._store_from:
            return
        if not (entries := self._buffer.take_for_side_store(self.reader.pressure() > _FILLING_FROM)):
            return
        records = [entry.record for entry in entries]
        try:
            self._store(entries)
        except QueueUnavailableError as error:
            log.warning("data that '%s' does not take stays in line: %s", self.destination.name, error)
            self._buffer.line_up(records)
            self._store_from = time.monotonic() + _STORE_AGAIN_SECONDS
        else:
            self._buffer.let_go(records)

    def _store(self, entries: Sequence[Entry]) -> None:
        try:
            self._allowance.store(self.destination.name, entries)
        except QueueUnavailableError:
            if not self._may_overflow:
                raise
            self._queue.overflow(self.subscription.consumer, [entry.record for entry in entries])

    def hand_over(self) -> None:
        """Waits for what is in flight, which the next owner would otherwise send again."""
        self._buffer.close()
        deadline = time.monotonic() + _HAND_OVER_SECONDS
        while self._buffer.longest_attempt() > 0 and time.monotonic() < deadline:
            self._buffer.wait(0.05)
        self.reader.release(waiting=self._buffer.open_positions())
        super().hand_over()

    def longest_attempt(self) -> float:
        return self._buffer.longest_attempt()

    def backlog(self) -> Backlog:
        backlog = self.reader.backlog()
        return Backlog(backlog.size, self._buffer.oldest_ns() or backlog.oldest_ns, backlog.items)


def exports_to(destination: Destination, queue: Queue, allowance: Allowance) -> Iterator[Export]:
    """One for each stream and signal, so that failing metrics hold up no traces."""
    settings, name = destination.settings, EXPORT_PREFIX + destination.name
    streams: list[Stream] = ["inbound", "results"] if settings.send == "all" else ["results"]
    if queue.shared:  # also without `forward_headers`, as it may have had some
        streams.append("overflow")
    for stream in streams:
        for signal in dict.fromkeys(settings.signals):
            subscription = Subscription(name, stream, signal, (signal,), best_effort=settings.best_effort)
            yield Export(queue, subscription, destination, allowance)


class RemovedExport(Consumer):
    """The consumer for a destination that has left the config. It moves the backlog to the side store, to wait."""

    def __init__(self, queue: EmbeddedQueue, left: Subscription, store: SideStore) -> None:
        signals = tuple(signal for signal in SIGNALS if signal == left.part)
        super().__init__(queue, Subscription(left.consumer, left.stream, left.part, signals, linger=0))
        self._queue = queue
        self._store = store
        self._backlog_end = queue.head(left.stream)
        self.draining.set()

    def step(self, wait: float) -> bool:
        records = self.reader.read(1 << 20, 0)
        backlog = [record for record in records if cast(int, record.position) < self._backlog_end]
        cause = "the destination was not in the config"
        if entries := [Entry(record, cause) for record in backlog if not record.concluded]:
            self._store.store(self.subscription.owner, entries)
        self.reader.release()
        return bool(backlog)

    def finish(self) -> None:
        self._queue.unsubscribe(self.subscription)
