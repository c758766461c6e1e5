"""Threads for one guard's slow work, with a time limit on each call."""

import ctypes
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from spanguard.common.user_code import handed_over

Result = TypeVar("Result")

MAX_STUCK = 32  # threads that are replaced after their time ran out
_IDLE_SECONDS = 30


class Overdue(BaseException):
    """Raised inside user code that ran out of time. `except Exception` does not swallow it."""


class Job(Generic[Result]):
    """One piece of work, and its result or why it has none."""

    result: Result

    def __init__(self, work: Callable[[], Result]) -> None:
        self.work = work
        self.settled = threading.Event()
        self.started = 0.0
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            self.result = self.work()
        except BaseException as error:
            self.error = self.error or error  # its time may have run out meanwhile

    def fail(self, problem: str) -> None:
        self.error = TimeoutError(problem)
        self.settled.set()


class Pool(Generic[Result]):
    """A thread pool with a time limit on each job.

    Python cannot kill a thread. So these are daemons, and one that hangs is left behind and counted.
    The limit runs from when a job starts, not from when it is queued.
    """

    def __init__(self, name: str, size: int, timeout: float, *, interrupt: bool = False) -> None:
        self.timeout = timeout
        self._name = name
        self._size = size
        self._interrupt = interrupt
        self._closed = False
        self.reset()
        _pools.add(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._has_work = threading.Condition(self._lock)
        self._queue: deque[Job[Result]] = deque()
        self._running: dict[threading.Thread, Job[Result]] = {}  # oldest first
        self._threads = 0  # not counting the stuck ones
        self._stuck: list[threading.Thread] = []

    def submit(self, work: Callable[[], Result]) -> Job[Result]:
        job = Job(handed_over(work))
        with self._lock:
            self._queue.append(job)
            self._has_work.notify()
            self._staff()
        return job

    def wait(self, job: Job[Result]) -> Result:
        """Raises what the work raised, or TimeoutError."""
        while not job.settled.is_set():
            with self._lock:
                patience = self._abandon_overdue()
                self._staff()
            job.settled.wait(patience)
        if job.error:
            raise job.error
        return job.result

    @property
    def is_busy(self) -> bool:
        return bool(self._queue or self._running)

    def close(self) -> None:
        """Threads end as soon as the queue is empty. Jobs are still taken, for checks that outlast a reload."""
        with self._lock:
            self._closed = True
            self._has_work.notify_all()

    def _staff(self) -> None:
        self._stuck = [thread for thread in self._stuck if thread.is_alive()]
        wanted = min(len(self._running) + len(self._queue), self._size, self._size + MAX_STUCK - len(self._stuck))
        with suppress(RuntimeError):  # the system allows no more threads
            while self._threads < wanted:
                threading.Thread(target=self._serve, name=f"guard {self._name}", daemon=True).start()
                self._threads += 1
        while self._queue and not self._threads:
            self._queue.popleft().fail(f"not run, because {len(self._stuck)} earlier calls have still not returned")

    def _abandon_overdue(self) -> float:
        """Returns the time until the next job can be overdue."""
        for thread, job in list(self._running.items()):
            left = job.started + self.timeout - time.monotonic()
            if left > 0:
                return left
            del self._running[thread]
            self._threads -= 1
            self._stuck.append(thread)
            job.fail(self._late)
            if self._interrupt:
                # Ends an endless loop, which would take the interpreter from all other guards.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Overdue))
        return self.timeout

    @property
    def _late(self) -> str:
        return f"no result within {self.timeout:g} s"

    def _serve(self) -> None:
        thread = threading.current_thread()
        with suppress(Overdue):
            while job := self._take(thread):
                job.run()
                with self._lock:
                    if self._running.pop(thread, None) is None:
                        return
                    if time.monotonic() - job.started > self.timeout:
                        job.fail(self._late)
                    else:
                        job.settled.set()

    def _take(self, thread: threading.Thread) -> Job[Result] | None:
        with self._lock:
            self._has_work.wait_for(lambda: self._queue or self._closed, _IDLE_SECONDS)
            if not self._queue:
                self._threads -= 1
                return None
            job = self._running[thread] = self._queue.popleft()
            job.started = time.monotonic()
            return job


_pools: weakref.WeakSet[Pool[Any]] = weakref.WeakSet()


def _forget_threads() -> None:
    """An app server may fork after a check has run. The child has none of the threads."""
    for pool in _pools:
        pool.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
