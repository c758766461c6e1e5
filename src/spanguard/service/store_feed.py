"""Carries rows from the queue to the findings store."""

from spanguard.config.settings import Settings
from spanguard.queue.base import Queue, Subscription
from spanguard.service.consumer import Consumer
from spanguard.store.writer import StoreWriter


class StoreFeed(Consumer):
    def __init__(self, queue: Queue, settings: Settings, console_url: str) -> None:
        super().__init__(queue, Subscription("store", "findings", best_effort=True, linger=0.25))
        self._writer = StoreWriter(settings.data_dir, settings)
        self._writer.console_url = console_url

    def reload(self, settings: Settings) -> None:
        self._writer.settings = settings

    def step(self, wait: float) -> bool:
        records = self.reader.read(1 << 20, wait)
        if records:
            self._writer.write([record.packed for record in records])
        self.reader.release()
        self._writer.maintain()
        return bool(records)

    def finish(self) -> None:
        self._writer.close()
