"""Group commit: requests that arrive together share one write to disk."""

import asyncio
import logging
import queue as thread_queue
import threading
import time
from collections import Counter

from spanguard import metrics
from spanguard.otlp.errors import RefusalError
from spanguard.otlp.record import Record
from spanguard.queue.base import Queue, QueueUnavailableError
from spanguard.service.delivery.allowance import Allowance

log = logging.getLogger(__name__)

_GROUP_BYTES = 4 << 20
_GATHER_SECONDS = 0.003
_MAX_PENDING_BYTES = 128 << 20

_Pending = tuple[Record, asyncio.Future[str | None]]


class Ingest:
    """The thread that writes senders' requests to the queue."""

    def __init__(self, queue: Queue, allowance: Allowance) -> None:
        self._allowance = allowance
        self._queue = queue
        self._group_bytes = min(_GROUP_BYTES, queue.capacity // 8 or _GROUP_BYTES)
        self._loop = asyncio.get_running_loop()
        self._pending: thread_queue.SimpleQueue[_Pending] = thread_queue.SimpleQueue()
        self._pending_bytes = 0
        threading.Thread(target=self._keep_writing, name="ingest", daemon=True).start()

    async def keep(self, record: Record) -> None:
        """Returns once the record is durable, or raises RefusalError."""
        if self._pending_bytes > _MAX_PENDING_BYTES:
            raise RefusalError("busy", "the queue is taking writes too slowly; try again")
        if not self._allowance.admits(record.signal, record.tenant):
            waiting = f"this sender's {record.signal} have filled their share of the queue"
            raise RefusalError("queue_full", f"a destination is not taking them, and {waiting}; try again")
        self._pending_bytes += len(record.packed)
        stored: asyncio.Future[str | None] = self._loop.create_future()
        self._pending.put((record, stored))
        # An exception set on the future would be in a cycle with this frame, and keep the request in memory.
        if problem := await stored:
            raise RefusalError("queue_full", f"{problem}; try again")

    def _keep_writing(self) -> None:
        senders_overlap = False
        while True:
            group = [self._pending.get()]
            if senders_overlap:  # a lone sender that waits for each answer is never kept waiting
                time.sleep(_GATHER_SECONDS)
            size = len(group[0][0].packed)
            while size < self._group_bytes and not self._pending.empty():
                group.append(self._pending.get())
                size += len(group[-1][0].packed)
            problem = self._write([record for record, _ in group])
            senders_overlap = len(group) > 1 or not self._pending.empty()
            self._loop.call_soon_threadsafe(self._answer, group, size, problem)

    def _write(self, records: list[Record]) -> str | None:
        try:
            self._queue.append([("inbound", record) for record in records])
        except QueueUnavailableError as error:
            log.warning("senders are asked to retry: %s", error)
            return str(error)
        except Exception:
            log.exception("the queue failed")
            return "the queue failed"
        return None

    def _answer(self, group: list[_Pending], size: int, problem: str | None) -> None:
        self._pending_bytes -= size
        accepted: Counter[str] = Counter()
        for record, stored in group:
            if not problem:
                accepted[record.signal] += record.items - record.too_large
            if not stored.cancelled():
                stored.set_result(problem)
        for signal, items in accepted.items():
            metrics.ACCEPTED.labels(signal).inc(items)
