"""A spawned process that holds one object and answers calls to it."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Pipe
from typing import Any, Literal, NamedTuple

from spanguard.common.errors import UsageError
from spanguard.config.settings import LogSettings


class WorkerDiedError(Exception):
    """The worker ended, or was ended because it had stopped answering."""

    last_report: object = None  # during the call


class WorkerMessage(NamedTuple):
    """What a worker sends: a call's result, a report at any other time, or a mistake in the config."""

    kind: Literal["answer", "report", "usage_error"]
    value: Any


class WorkerProcess:
    """The parent's handle on a worker process. Creating its object with `factory` counts as the first call."""

    def __init__(self, title: str, log: LogSettings, factory: Callable[..., object], *arguments: object) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "spanguard.service.workers.main", title, str(theirs.fileno())],
                stdin=subprocess.PIPE,  # never written: the worker dies when it closes
                pass_fds=[theirs.fileno()],
                env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ},
            )
        self.send(factory, log, *arguments)
        self._started = False

    def wait_until_started(self, timeout: float) -> None:
        if not self._started:
            self._answer(timeout, lambda: False)
            self._started = True

    def call(self, method: str, *arguments: object, timeout: float, abandon: Callable[[], bool] = lambda: False) -> Any:
        """The method's result. A worker that dies, is silent for `timeout` or is abandoned is gone for good."""
        self.wait_until_started(timeout)
        self.send(method, *arguments)
        return self._answer(timeout, abandon)

    def send(self, *message: object) -> None:
        """Sends a method's name and arguments, and does not wait. If the worker has died, `receive` says so."""
        with contextlib.suppress(OSError):
            self._connection.send(message)

    def receive(self, timeout: float) -> WorkerMessage | None:
        """None if the worker sends nothing in time."""
        try:
            message = WorkerMessage(*self._connection.recv()) if self._connection.poll(timeout) else None
        except (EOFError, OSError):
            self.kill()
            code = self._process.returncode
            raise WorkerDiedError(f"signal {-code}" if code < 0 else f"exit code {code}") from None
        if message and message.kind == "usage_error":
            self.kill()
            raise UsageError(message.value)
        return message

    def _answer(self, timeout: float, abandon: Callable[[], bool]) -> Any:
        report, deadline = None, time.monotonic() + timeout
        try:
            while time.monotonic() < deadline and not abandon():
                if message := self.receive(0.1):
                    if message.kind == "answer":
                        return message.value
                    report, deadline = message.value, time.monotonic() + timeout
            self.kill()
            raise WorkerDiedError("it stopped answering")
        except WorkerDiedError as death:
            death.last_report = report
            raise

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        if self._process.stdin:
            self._process.stdin.close()
