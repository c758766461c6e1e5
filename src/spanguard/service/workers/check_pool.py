"""Runs the routes' slow checks in worker processes, so that one which hangs or crashes costs only itself.

One worker takes all checks. If it dies or stops answering, the checks that it had started are halved and run again in
workers of their own, until the one to blame is alone.
"""

import itertools
import logging
import pickle
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field

from spanguard import metrics
from spanguard.api.lone_guards import LoneGuard
from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.guards.policy import Policy
from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import Outcome
from spanguard.service.workers.check_worker import HEARTBEAT_SECONDS, CheckJob, CheckReport, CheckWorker
from spanguard.service.workers.process import WorkerMessage, WorkerProcess

log = logging.getLogger(__name__)

_STALL_SECONDS = 1.5
_MOST_TRIALS = 3  # workers that run suspected checks at once, which bounds what a run of crashes can start
# Each timeout may leave a thread behind, and a guard with too many of those takes no more calls.
_TIMEOUTS_TO_RETIRE = 16


@dataclass
class _Check:
    """A check that has no verdict yet."""

    job: CheckJob
    policy: Policy
    call: Interaction
    deadline: float
    future: Future[Outcome] = field(default_factory=Future)
    started: float | None = None

    def fail(self, error_type: str, message: str) -> None:
        self.finish(CheckReport(self.job.id, self.policy.undecided(message, error_type)))

    def finish(self, report: CheckReport) -> None:
        if report.verdict is None:
            self.future.set_exception(report.problem)
        else:
            redactor = Redactor(self.call, list(report.concealed).copy)
            self.future.set_result(Outcome(self.call, [report.verdict], redactor, to_mask=report.to_mask))

    @property
    def is_overdue(self) -> bool:
        """Whether its guards' own time limits have passed, which a stalled worker cannot enforce."""
        limits = [guard.timeout for guard in self.policy.settings.guards if guard.timeout]
        return bool(limits) and self.started is not None and time.monotonic() > self.started + max(limits)


class _Worker:
    """The server's side of one worker process."""

    def __init__(self) -> None:
        self.checks: dict[int, _Check] = {}
        self.outbox: queue.SimpleQueue[tuple[str, object] | None] = queue.SimpleQueue()
        self.started: Future[None] = Future()
        self.heard = time.monotonic()
        self.timeouts = 0
        self.is_blocked = False

    def take(self, check: _Check) -> None:
        check.started = None
        self.checks[check.job.id] = check
        self.outbox.put(("begin", check.job))

    def note(self, message: WorkerMessage) -> None:
        self.heard = time.monotonic()
        if not self.started.done():
            self.started.set_result(None)
        if isinstance(message.value, bytes):
            report = pickle.loads(message.value)
            self.is_blocked |= report.is_blocked
            if check := self.checks.pop(report.id, None):
                self.timeouts += 1 if report.timed_out else 0
                check.finish(report)
        elif message.value in self.checks:
            self.checks[message.value].started = self.heard

    def feed(self, process: WorkerProcess) -> None:
        """In a thread of its own, because sending blocks while the worker is stalled."""
        process.send("start_heartbeat")
        while message := self.outbox.get():
            process.send(*message)

    @property
    def is_stalled(self) -> bool:
        return self.started.done() and time.monotonic() - self.heard > _STALL_SECONDS


class CheckPool:
    """The check workers. The first starts with the first slow check, so a proxy that gets none has none."""

    def __init__(self, settings: Settings, key: bytes) -> None:
        self._settings = settings
        self._key = key
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._shared: _Worker | None = None
        self._workers: set[_Worker] = set()  # all but the shared one end with their last check
        self._turns = threading.Semaphore(_MOST_TRIALS)

    def start(self) -> None:
        """Raises UsageError if the guards cannot be loaded."""
        with self._lock:
            worker = self._shared_worker()
        worker.started.result()

    def reload(self, settings: Settings) -> None:
        """The worker stays, and with it what judges have spent."""
        with self._lock:
            self._settings = settings
            if self._shared:
                self._shared.outbox.put(("reload", settings))

    def close(self) -> None:
        """Lets the workers end with their last check."""
        with self._lock:
            self._shared = None

    def submit(self, policy: Policy, call: Interaction, guard: LoneGuard | None = None) -> Future[Outcome]:
        """An outcome within `api.timeout`, or UsageError if `guard`, which `policy` holds alone, cannot be built."""
        limits = self._settings.api
        # Pickled here, so that a call which is nested too deeply fails for its caller, and not in the worker's feed.
        job = CheckJob(next(self._ids), policy.name, guard, pickle.dumps(call), shed=False)
        check = _Check(job, policy, call, time.monotonic() + limits.timeout)
        check.future.set_running_or_notify_cancel()  # a caller that leaves cannot cancel it
        with self._lock:
            jobs = [each.job for worker in self._workers for each in worker.checks.values()]
            job.shed = sum(1 for each in jobs if not each.shed) >= limits.max_concurrent
            if len(jobs) < 2 * limits.max_concurrent:
                self._shared_worker().take(check)
                return check.future
        check.future.set_result(policy.evaluate(call, shed="fast"))
        return check.future

    def _shared_worker(self) -> _Worker:
        if self._shared is None or self._shared.is_stalled:
            self._shared = self._new_worker(self._supervise)
        return self._shared

    def _new_worker(self, supervise: Callable[[_Worker], None], checks: Iterable[_Check] = ()) -> _Worker:
        worker = _Worker()
        self._workers.add(worker)
        for check in checks:
            worker.take(check)
        threading.Thread(target=supervise, args=(worker,), name="check-supervisor", daemon=True).start()
        return worker

    def _supervise_in_turn(self, worker: _Worker) -> None:
        while not self._turns.acquire(timeout=HEARTBEAT_SECONDS):
            if not self._tend(worker, None):
                return
        try:
            self._supervise(worker)
        finally:
            self._turns.release()

    def _supervise(self, worker: _Worker) -> None:
        process = None
        try:
            process = WorkerProcess("checks", self._settings.log, CheckWorker, self._settings, self._key)
            threading.Thread(target=worker.feed, args=(process,), name="check-feed", daemon=True).start()
            while self._tend(worker, process.receive(HEARTBEAT_SECONDS)):
                pass
        except Exception as error:  # also a report that cannot be read, as no check may be left without an answer
            log.warning("the checks worker ended (%s)", error)
            metrics.WORKER_RESTARTS.labels("checks").inc()
            with self._lock:
                self._replace(worker, "WorkerDied", f"the worker ended ({error})")
            if not worker.started.done():
                worker.started.set_exception(UsageError(str(error)))
        finally:
            worker.outbox.put(None)
            if process:
                process.kill()

    def _tend(self, worker: _Worker, message: WorkerMessage | None) -> bool:
        """Takes a message, or its absence, and fails the checks that are out of time. False when the worker is done."""
        with self._lock:
            if message:
                worker.note(message)
            if worker is self._shared and worker.timeouts >= _TIMEOUTS_TO_RETIRE:
                self._shared = None
            checks = list(worker.checks.values())
            # A lone check may hold the interpreter for as long as its time limit allows.
            is_lone = len(checks) == 1 and checks[0].started is not None
            if worker.is_blocked or (worker.is_stalled and (not is_lone or checks[0].is_overdue)):
                log.warning("the checks worker stopped answering, and is replaced")
                metrics.WORKER_RESTARTS.labels("checks").inc()
                self._replace(worker, "TimeoutError", "a guard held the interpreter beyond its time limit")
                return False
            for check in checks:
                if check.deadline <= time.monotonic():
                    del worker.checks[check.job.id]
                    worker.timeouts += 1 if check.started else 0
                    check.fail("TimeoutError", f"no verdict within {self._settings.api.timeout:g} s (api.timeout)")
            if not worker.checks and worker is not self._shared:
                self._workers.discard(worker)
            return worker in self._workers

    def _replace(self, worker: _Worker, error_type: str, message: str) -> None:
        self._workers.discard(worker)
        if worker is self._shared:
            self._shared = None
        checks = list(worker.checks.values())
        suspects = [check for check in checks if check.started is not None]
        for check in [check for check in checks if check.started is None]:
            if worker.started.done():
                self._shared_worker().take(check)
            else:
                check.fail(error_type, message)
        if len(suspects) > 1:
            for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]):
                self._new_worker(self._supervise_in_turn, half)
        elif suspects and error_type == "TimeoutError" and not suspects[0].is_overdue:
            self._new_worker(self._supervise_in_turn, suspects)
        elif suspects:
            suspects[0].fail(error_type, message)
