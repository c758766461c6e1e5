"""Export masking, done in worker processes."""

import logging
import queue
from collections.abc import Mapping, Sequence

from spanguard import metrics
from spanguard.config.settings import Settings
from spanguard.config.transport import ExporterSettings
from spanguard.guards.fingerprints import load_key
from spanguard.otlp.record import Record
from spanguard.queue.base import QueueUnavailableError
from spanguard.service.delivery.parts import cut
from spanguard.service.workers.mask_worker import MaskWorker
from spanguard.service.workers.process import WorkerDiedError, WorkerProcess

log = logging.getLogger(__name__)

_ATTEMPTS = 3


class MaskPool:
    """The mask workers of these destinations. Thread-safe."""

    def __init__(self, settings: Settings, exporters: Mapping[str, ExporterSettings]) -> None:
        self._settings = settings
        self._exporters = {name: exporter for name, exporter in exporters.items() if exporter.withholds}
        self._key = load_key(settings)
        self.workers = [self._spawn() for _ in range(settings.workers.count if self._exporters else 0)]
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for index in range(len(self.workers)):
            self._idle.put(index)

    def _spawn(self) -> WorkerProcess:
        settings = self._settings
        return WorkerProcess("mask", settings.log, MaskWorker, self._exporters, self._key, settings.base_dir)

    def mask(self, destination: str, records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
        """The masked records, and the items that keep killing the worker."""
        if (masked := self._in_worker(destination, records)) is not None:
            return masked, []
        middle = len(records) // 2
        halves = [records[:middle], records[middle:]] if middle else [[half] for half in cut(records[0], 2)]
        if not halves:
            return [], list(records)
        (first, first_failed), (second, second_failed) = (self.mask(destination, half) for half in halves)
        return first + second, first_failed + second_failed

    def _in_worker(self, destination: str, records: Sequence[Record]) -> list[Record] | None:
        index, timeout, attempts = self._idle.get(), self._settings.workers.stall_timeout, 0
        try:
            for _ in range(2 * _ATTEMPTS):
                try:
                    self.workers[index].wait_until_started(timeout)
                    if self.workers[index].alive:  # one that died earlier says nothing about these records
                        attempts += 1
                    masked: list[Record] = self.workers[index].call("mask", destination, records, timeout=timeout)
                    return masked
                except WorkerDiedError as death:
                    log.warning("the mask worker ended (%s) and is replaced", death)
                    metrics.WORKER_RESTARTS.labels("mask").inc()
                    self.workers[index] = self._spawn()
                if attempts == _ATTEMPTS:
                    return None
            raise QueueUnavailableError("the mask worker cannot start, and nothing is sent unmasked")
        finally:
            self._idle.put(index)
