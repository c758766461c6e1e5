"""Feeds one guard worker from the queue, makes its results durable, and replaces it when it dies."""

import contextlib
import logging
import time
import zlib
from collections import Counter, deque
from collections.abc import Hashable, Sequence

from spanguard import metrics
from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.masking.masker import safe_error
from spanguard.model.verdict import Lane
from spanguard.otlp.record import Record
from spanguard.queue.base import LANE_PREFIX, Queue, QueueUnavailableError, Subscription
from spanguard.service.consumer import Consumer
from spanguard.service.delivery.backoff import Backoff
from spanguard.service.monitoring import record_counts
from spanguard.service.workers.guard_worker import DEATHS_TO_BLAME, GuardWorker, Progress, Work
from spanguard.service.workers.process import WorkerDiedError, WorkerProcess

log = logging.getLogger(__name__)

_BATCH_BYTES: dict[Lane, int] = {"fast": 4 << 20, "slow": 512 << 10}
# Shares of the queue's capacity: an unread backlog at which guards are skipped, and what open windows may hold.
_SHED_FROM: dict[Lane, float] = {"fast": 0.5, "slow": 0.2}
_ABANDON_FROM = 0.4
_HOLD_UP_TO = 0.15


def spawn_guard_worker(settings: Settings, key: bytes, lane: Lane, shard: tuple[int, int]) -> WorkerProcess:
    return WorkerProcess(LANE_PREFIX + lane, settings.log, GuardWorker, settings, key, lane, shard)


class GuardLane(Consumer):
    """One guard worker's consumer. Its `shard` is its index and the number of workers in the lane."""

    def __init__(self, queue: Queue, settings: Settings, key: bytes, lane: Lane, shard: tuple[int, int]) -> None:
        # Other policies or shards mean a new position, so that work which changed hands is not missed.
        policies = zlib.crc32(repr(settings.policies).encode())
        part = f"{shard[0] + 1}of{shard[1]}-{policies:08x}"
        super().__init__(queue, Subscription(LANE_PREFIX + lane, "inbound", part, ("traces", "logs")))
        self.lane = lane
        self._queue = queue
        self._settings = settings
        self._key = key
        self._shard = (0, 1) if queue.shared else shard  # the brokers share traces out by partition
        self._timeout = settings.workers.stall_timeout + (settings.workers.slow_max_lag if lane == "slow" else 0)
        self._reloads: deque[tuple[int, Settings]] = deque()
        self._last: Progress | None = None
        self._deaths_in_a_row = 0
        self._deaths: Counter[Hashable] = Counter()
        self._died_at_ns = 0
        self._arrivals_ns: dict[Hashable, int] = {}  # of the records that the worker may still need
        self._needs_worker = False
        self._start_again = Backoff()
        self._start_failure = ""
        self.worker = self._spawn()

    def _spawn(self) -> WorkerProcess:
        return spawn_guard_worker(self._settings, self._key, self.lane, self._shard)

    def reload(self, settings: Settings, from_ns: int) -> None:
        """Both lanes change at one arrival time, so that a policy which moves between them misses no call."""
        self._reloads.append((from_ns, settings))

    def recover(self) -> None:
        self._last = None
        self.reader.rewind()
        if self.worker.alive:
            with contextlib.suppress(WorkerDiedError, UsageError):
                self.worker.call("forget", timeout=self._timeout)
                return
        self._needs_worker = True

    def _replace_worker(self) -> None:
        """Raises QueueUnavailableError while no worker can start. The lane is then passed over when it is behind."""
        if not self._start_again.seconds_left() or self._reloads:
            while self._start_again.failures and self._reloads:  # new policies may be the cure
                _, self._settings = self._reloads.popleft()
            self.worker = self._spawn()
            try:
                self.worker.wait_until_started(self._timeout)
            except (WorkerDiedError, UsageError) as error:
                metrics.WORKER_RESTARTS.labels(self.lane).inc()
                self._start_failure = safe_error(str(error), ())
                self._start_again.fail()
            else:
                self._needs_worker = False
                self._start_again.reset()
                return
        self._pass_over_backlog()
        raise QueueUnavailableError(f"its worker cannot start ({self._start_failure}), so calls are not being checked")

    def _pass_over_backlog(self) -> None:
        while self._is_behind() and (records := self.reader.read(_BATCH_BYTES[self.lane], 0)):
            log.error("%s has no worker and is too far behind, so its oldest calls go unchecked", self.name)
            for record in records:
                if not record.concluded:
                    metrics.DROPPED.labels(self.name, record.signal, "unchecked").inc(record.items)
            self.reader.release()

    def step(self, wait: float) -> bool:
        if self._needs_worker:
            if self.draining.is_set() and self._start_again.failures:
                return False
            self._replace_worker()
        now_ns = time.time_ns()
        records = self.reader.read(_BATCH_BYTES[self.lane], wait)
        clock_ns = records[-1].arrival_ns if records else now_ns if self.reader.caught_up else 0
        try:
            self._process(records, clock_ns)
        except WorkerDiedError as death:
            self._note_death(death, clock_ns)
            self.recover()
            return True
        if self._deaths_in_a_row and clock_ns >= self._died_at_ns:
            self._deaths_in_a_row = 0
        return bool(records)

    def _process(self, records: Sequence[Record], clock_ns: int) -> None:
        self._arrivals_ns.update((record.position, record.arrival_ns) for record in records)
        while self._reloads and self._reloads[0][0] <= clock_ns:
            from_ns, self._settings = self._reloads.popleft()
            self._run(Work([record for record in records if record.arrival_ns < from_ns]))
            records = [record for record in records if record.arrival_ns >= from_ns]
            self.worker.call("reload", self._settings, timeout=self._timeout)
        deadline_ns = self._last and self._last.next_deadline_ns
        holds_too_much = self.reader.pressure() - self.reader.unread() > _HOLD_UP_TO
        if records or holds_too_much or (deadline_ns and deadline_ns <= clock_ns) or not self.worker.alive:
            self._run(Work(records, 0 if records else clock_ns, release_oldest=holds_too_much))
        self._release(clock_ns)

    def _is_behind(self) -> bool:
        return self.reader.unread() > _SHED_FROM[self.lane]

    def _run(self, work: Work) -> None:
        work.shed = self._is_behind()
        if self._deaths_in_a_row >= DEATHS_TO_BLAME:
            work.deaths = self._deaths
        # Slow work that began before the queue filled is cut short; it is then read again and shed.
        may_abandon = self.lane == "slow" and not work.shed
        progress: Progress = self.worker.call(
            "work", work, timeout=self._timeout, abandon=lambda: may_abandon and self.reader.unread() > _ABANDON_FROM
        )
        self._last = progress
        while progress.publication.records:
            try:
                self._queue.append(progress.publication.records)
                progress.publication.records = []
            except QueueUnavailableError as error:
                log.warning("%s waits: %s", self.name, error)
                time.sleep(0.5)
        record_counts(progress.publication.counts, self.lane)

    def _release(self, clock_ns: int = 0) -> None:
        """An open trace stays in the worker's memory, but keeps nothing in the queue past `assembly.keep`."""
        held, waiting = (self._last.held, self._last.waiting) if self._last else (set(), set())
        assembly = self._settings.assembly
        held_from, waiting_from = clock_ns - assembly.keep * 1e9, clock_ns - max(assembly.keep, 2 * assembly.wait) * 1e9
        self._arrivals_ns = {
            position: arrival_ns
            for position, arrival_ns in self._arrivals_ns.items()
            if (position in held and arrival_ns >= held_from) or (position in waiting and arrival_ns >= waiting_from)
        }
        self.reader.release(held & self._arrivals_ns.keys(), waiting & self._arrivals_ns.keys())

    def _note_death(self, death: WorkerDiedError, clock_ns: int) -> None:
        log.warning("the %s worker ended (%s); a new one goes on from the last stored verdict", self.name, death)
        metrics.WORKER_RESTARTS.labels(self.lane).inc()
        self._deaths_in_a_row += 1
        self._died_at_ns = max(self._died_at_ns, clock_ns)
        if death.last_report is not None:
            self._deaths[death.last_report] += 1
        elif self._deaths_in_a_row > DEATHS_TO_BLAME:
            time.sleep(1)  # it dies before any work, so do not spin

    def finish(self) -> None:
        """Calls that still wait for content get their verdict now, as this instance may never come back."""
        if self._last and self._last.waiting:
            self._run(Work([], flush=True))
            self._release()
