"""The records that an export has in memory, and the threads that have several of them in flight."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from spanguard.model.telemetry import Tenant
from spanguard.otlp.record import Record
from spanguard.queue.side_store import Entry
from spanguard.service.delivery.destination import Destination
from spanguard.service.delivery.line import ExportBatch, Line
from spanguard.service.delivery.parts import total_size

log = logging.getLogger(__name__)

_MAX_BYTES = 16 << 20  # of records as they are stored, and of those in flight once unpacked
_RECORD_OVERHEAD = 1000
_MAX_IN_FLIGHT = 64


class SendBuffer:
    """An export's lines, one for each tenant, which take turns. Thread-safe."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._senders = ThreadPoolExecutor(_MAX_IN_FLIGHT, f"send-{destination.name}")
        self._changed = threading.Condition()
        self._lines: dict[tuple[Tenant, str], Line] = {}
        self._open: Counter[tuple[Hashable, int]] = Counter()  # by position and arrival, which parts share
        self._sent_at: list[float] = []  # of the batches in flight
        self._bytes = self._bytes_in_flight = 0
        self._closed = False
        self.failed = False  # it has lost track of a batch, and must be replaced

    @property
    def is_full(self) -> bool:
        return self._bytes >= _MAX_BYTES

    def open_positions(self) -> list[Hashable]:
        with self._changed:
            return [position for position, _ in self._open]

    def oldest_ns(self) -> int:
        """The arrival of the oldest record, or 0."""
        with self._changed:
            return next((arrival_ns for _, arrival_ns in self._open), 0)

    def longest_attempt(self) -> float:
        """For how many seconds the oldest request in flight has had no answer."""
        with self._changed:
            return time.time() - min(self._sent_at) if self._sent_at else 0.0

    def add(self, records: Sequence[Record]) -> None:
        with self._changed:
            self._hold(records)
            self.line_up(records)
            self._send_what_is_ready()

    def line_up(self, records: Iterable[Record]) -> None:
        """Puts records that it holds at the end of their lines."""
        with self._changed:
            for record in records:
                if (key := (record.tenant, record.via)) not in self._lines:
                    self._lines[key] = Line(self._destination, record)
                self._lines[key].fresh.append(record)

    def _hold(self, records: Iterable[Record]) -> None:
        for record in records:
            self._open[record.position, record.arrival_ns] += 1
            self._bytes += len(record.packed) + _RECORD_OVERHEAD

    def let_go(self, records: Iterable[Record]) -> None:
        with self._changed:
            for record in records:
                self._bytes -= len(record.packed) + _RECORD_OVERHEAD
                self._open[key := (record.position, record.arrival_ns)] -= 1
                if not self._open[key]:
                    del self._open[key]

    def send_what_is_ready(self, longest: float) -> float:
        """Returns the seconds until a pause ends, or `longest`."""
        with self._changed:
            return min([longest, *self._send_what_is_ready()])

    def _send_what_is_ready(self) -> list[float]:
        pauses, turns = [], list(self._lines)
        for key in turns:
            if self._closed or len(self._sent_at) >= _MAX_IN_FLIGHT or self._bytes_in_flight >= _MAX_BYTES:
                break
            line = self._lines[key]
            # No more than are still free, so that tenants whose requests hang leave some to the others.
            if (pause := line.seconds_to_next(_MAX_IN_FLIGHT - len(self._sent_at))) == 0:
                batch = line.next_batch()
                size = total_size(batch.records)
                self._sent_at.append(batch.sent_at)
                self._bytes_in_flight += size
                self._senders.submit(self._attempt, line, batch, size)
                self._lines[key] = self._lines.pop(key)  # to the back
                turns.append(key)
            elif pause:
                pauses.append(pause)
            elif line.is_spent:
                del self._lines[key]
        return pauses

    def _attempt(self, line: Line, batch: ExportBatch, size: int) -> None:
        try:
            sent = batch.records
            result = self._destination.attempt(sent)
            with self._changed:
                self._sent_at.remove(batch.sent_at)
                self._bytes_in_flight -= size
                self._hold(line.settle(batch, result, self.is_full))
                self.let_go(sent)
                self._send_what_is_ready()
                self._changed.notify()
        except Exception:
            log.exception("a batch for '%s' could not be handled", self._destination.name)
            self.failed = True

    def wait(self, seconds: float) -> None:
        """Returns early when an attempt ends."""
        with self._changed:
            self._changed.wait(seconds)

    def take_for_side_store(self, queue_is_filling: bool) -> list[Entry]:
        """Their positions stay open until `let_go`."""
        with self._changed:
            is_pressed = queue_is_filling or self.is_full
            return [entry for line in self._lines.values() for entry in line.take_for_side_store(is_pressed)]

    def close(self) -> None:
        with self._changed:
            self._closed = True
        self._senders.shutdown(wait=False)
