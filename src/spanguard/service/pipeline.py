"""Everything between the queue and the outside: destinations, lanes and the store."""

import logging
import time
from contextlib import suppress
from typing import Literal

from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.model.health import Health
from spanguard.model.verdict import Lane
from spanguard.queue.embedded import EmbeddedQueue
from spanguard.queue.salvage import remove_old_damage
from spanguard.queue.side_store import SideStore
from spanguard.service.consumer import Consumer
from spanguard.service.delivery.allowance import Allowance
from spanguard.service.delivery.destination import Destination
from spanguard.service.delivery.exports import RemovedExport, exports_to
from spanguard.service.delivery.mask_pool import MaskPool
from spanguard.service.delivery.retrier import Retrier
from spanguard.service.health import HealthReporter
from spanguard.service.queues import open_queue
from spanguard.service.store_feed import StoreFeed
from spanguard.service.workers.lane import GuardLane, spawn_guard_worker
from spanguard.service.workers.process import WorkerDiedError, WorkerProcess

log = logging.getLogger(__name__)

Role = Literal["all", "receiver", "worker", "console"]


class Pipeline:
    def __init__(self, settings: Settings, key: bytes, role: Role, console_url: str) -> None:
        self._settings = settings
        self._key = key
        self._works = role in ("all", "worker")
        self._side_store = SideStore(settings.data_dir)
        self.allowance = Allowance(settings, self._side_store)
        self.queue = open_queue(settings, self.allowance.waiting_bytes)
        self._health = HealthReporter(self.queue, self.allowance, self._side_store)
        self._lanes = self._new_lanes(settings, "fast")
        exporters = settings.exporters if self._works else {}
        self._masks = MaskPool(settings, exporters)
        self._destinations = [
            Destination(name, exporter, self.queue.identity, self._side_store, self._masks)
            for name, exporter in exporters.items()
        ]
        for name, exporter in exporters.items():
            self._side_store.set_trait(name, "masked", bool(exporter.mask))
            self._side_store.set_trait(name, "without content", exporter.content == "drop")
        self.allowance.destinations = {each.name: each for each in self._destinations}
        self._exports = [
            export for each in self._destinations for export in exports_to(each, self.queue, self.allowance)
        ]
        self._retriers = [Retrier(each, self._side_store) for each in self._destinations]
        self._removed: list[RemovedExport] = []
        stores = settings.store.enabled and role in ("all", "console")
        self._feeds = [StoreFeed(self.queue, settings, console_url)] if stores else []

    def _new_lanes(self, settings: Settings, lane: Lane) -> list[GuardLane]:
        count = settings.workers.count if self._works else 0
        return [GuardLane(self.queue, settings, self._key, lane, (index, count)) for index in range(count)]

    def _consumers(self) -> list[Consumer]:
        return [*self._lanes, *self._exports, *self._removed, *self._feeds]

    def _workers(self) -> list[WorkerProcess]:
        return [*(lane.worker for lane in self._lanes), *self._masks.workers]

    def start(self, has_slow_guards: bool) -> None:
        fast, slow = self._lanes, self._new_lanes(self._settings, "slow") if has_slow_guards else []
        self._lanes = fast + slow
        for worker in self._workers():
            try:
                worker.wait_until_started(self._settings.workers.stall_timeout)
            except WorkerDiedError as death:
                # Its supervisor replaces it, and telemetry flows meanwhile.
                log.warning("a worker ended as it started (%s)", death)
        if slow and slow[0].worker.alive:
            with suppress(WorkerDiedError):  # the fast lanes then assume that all users' code conceals its matches
                informed = _with_unconcealing(self._settings, slow[0].worker)
                for lane in fast:
                    lane.reload(informed, 0)
        if isinstance(self.queue, EmbeddedQueue):
            for left in self.queue.abandoned():
                if left.is_export:
                    self._removed.append(RemovedExport(self.queue, left, self._side_store))
                else:
                    self.queue.unsubscribe(left)
            self.queue.start()
        for thread in (*self._consumers(), *self._retriers):
            thread.start()

    def tidy(self) -> None:
        """Applies the caps and ages. For about once a second."""
        for destination in self._destinations:
            destination.state.forget_idle_flows()
        remove_old_damage(self._settings.data_dir, self._settings.queue.rejected_max_age)
        self._health.note_counters()
        is_moving = any(export.is_alive() for export in self._removed)  # a backlog is then in both places
        self.allowance.enforce(0 if is_moving else self.queue.size(), self._health.refuses_senders)
        self._health.log_side_store()

    def reload(self, settings: Settings, has_slow_guards: bool) -> None:
        """Changes the policies, or raises UsageError and changes nothing."""
        if has_slow_guards and self._works:
            settings = self._try_slow_guards(settings)
            if not any(lane.lane == "slow" for lane in self._lanes):
                # With the old policies it passes over what arrived before the change.
                added = self._new_lanes(self._settings, "slow")
                self._lanes = self._lanes + added
                for lane in added:
                    lane.start()
        self._settings, now_ns = settings, time.time_ns()
        for lane in self._lanes:
            lane.reload(settings, now_ns)
        for feed in self._feeds:
            feed.settings = settings

    def _try_slow_guards(self, settings: Settings) -> Settings:
        """Models and users' code can fail to load, which only a worker finds out."""
        trial = spawn_guard_worker(settings, self._key, "slow", (0, 1))
        try:
            return _with_unconcealing(settings, trial)
        except WorkerDiedError as death:
            raise UsageError(f"a worker ended while loading the slow guards ({death})") from None
        finally:
            trial.kill()

    def drain(self, deadline: float) -> bool:
        """Finishes the backlog, lanes before what they feed. Returns whether that was done by the deadline."""
        followers = [*(each for each in self._exports if each.subscription.stream == "results"), *self._feeds]
        leaders = [consumer for consumer in self._consumers() if consumer not in followers]
        for consumer in leaders:
            consumer.draining.set()
        for lane in self._lanes:
            lane.join(max(0.0, deadline - time.monotonic() - 1))
        for consumer in followers:
            consumer.draining.set()
        for consumer in self._consumers():
            consumer.join(max(0.0, deadline - time.monotonic()))
        while time.monotonic() < deadline and any(retrier.is_busy for retrier in self._retriers):
            time.sleep(0.05)
        return not any(consumer.is_alive() for consumer in self._consumers())

    def health(self) -> Health:
        return self._health.report(self._destinations, self._consumers())


def _with_unconcealing(settings: Settings, slow_worker: WorkerProcess) -> Settings:
    """The settings, with what only a worker that has loaded users' code knows of it."""
    unconcealing = slow_worker.call("unconcealing", timeout=settings.workers.stall_timeout)
    return settings.model_copy(update={"unconcealing": unconcealing})
