"""What is known of a destination from its answers, and what the log says of it."""

import logging
import threading
import time
from dataclasses import dataclass
from typing import NamedTuple

from spanguard.model.telemetry import Signal, Tenant
from spanguard.service.delivery.answers import Handling, may_lack_signal

log = logging.getLogger(__name__)

_REPORT_AGAIN_SECONDS = 3600
MAX_SERVER_DELAY_SECONDS = 300.0
_FORGET_SECONDS = 2 * MAX_SERVER_DELAY_SECONDS
_SMALLER_BATCHES_SECONDS = 60
_SMALLEST_BATCH = 64 << 10
_FAILURES_TO_LOG = 3
_ERRATIC_SECONDS = 60


class AttemptResult(NamedTuple):
    """An answer as the table reads it."""

    handling: Handling
    cause: str  # safe to show
    delay: float = 0.0  # the pause that the destination asks for


@dataclass
class FlowState:
    """What is known of one tenant's data of one signal. Times are seconds since the epoch, but for the deadlines."""

    signal: Signal
    taken_at: float = 0.0  # when the latest request that was taken was sent
    relented_at: float = 0.0  # when a request that had failed alone was last taken as it was
    searched_in_vain_at: float = 0.0  # when no part of a request was taken
    used_at: float = 0.0
    is_crowded: bool = False  # its data is piling up in the side store
    failure: AttemptResult | None = None
    failures: int = 0
    failing_since: float = 0.0
    _held_until: float = 0.0
    _lowered_size: int = 0
    _lowered_until: float = 0.0

    @property
    def is_erratic(self) -> bool:
        """Whether its failures have lately turned out to pass, as under a rate limit, and so prove nothing."""
        return time.time() < self.relented_at + _ERRATIC_SECONDS

    def hold(self, seconds: float) -> None:
        """Obeys the pause that the destination asks for."""
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    def seconds_held(self) -> float:
        return max(0.0, self._held_until - time.monotonic())

    def batch_size(self, configured: int) -> int:
        return min(configured, self._lowered_size) if time.monotonic() < self._lowered_until else configured

    def lower_batch_size(self, size: int) -> None:
        """Only for a while, since what looks like a limit on size can be a passing fault."""
        self._lowered_size = self.batch_size(max(size, _SMALLEST_BATCH))
        self._lowered_until = time.monotonic() + _SMALLER_BATCHES_SECONDS


class DestinationState:
    """The state of all of a destination's flows. Thread-safe."""

    def __init__(self, name: str) -> None:
        self.taken_at = 0.0  # of any flow
        self.last_refusal = ""  # the cause for which data was last kept aside, or dropped by the destination
        self._name = name
        self._lock = threading.Lock()
        self._flows: dict[tuple[Signal, Tenant], FlowState] = {}
        self._outages: set[Signal] = set()
        self._reported_at: dict[tuple[Signal, str], float] = {}

    def flow(self, signal: Signal, tenant: Tenant) -> FlowState:
        with self._lock:
            flow = self._flows.get((signal, tenant)) or self._flows.setdefault((signal, tenant), FlowState(signal))
            flow.used_at = time.time()
            return flow

    def forget_idle_flows(self) -> None:
        with self._lock:
            used_from = time.time() - _FORGET_SECONDS
            self._flows = {key: flow for key, flow in self._flows.items() if flow.used_at > used_from}

    def failures(self) -> list[tuple[Signal, AttemptResult]]:
        """One for each flow that is failing."""
        with self._lock:
            return [(flow.signal, flow.failure) for flow in self._flows.values() if flow.failure]

    def taken(self, flow: FlowState, sent_at: float) -> None:
        with self._lock:
            flow.taken_at, flow.failure, flow.failures = max(flow.taken_at, sent_at), None, 0
            self.taken_at = max(self.taken_at, sent_at)
            if flow.signal not in self._outages:
                return
            if not any(each.failure for each in self._flows.values() if each.signal == flow.signal):
                self._outages.discard(flow.signal)
                log.info("destination '%s' answers %s again", self._name, flow.signal)

    def failing(self, flow: FlowState, result: AttemptResult) -> None:
        with self._lock:
            if not flow.failure or flow.failure.handling != result.handling:
                flow.failing_since = time.time()
            flow.failure = result
            flow.failures += 1
            if flow.failures >= _FAILURES_TO_LOG and flow.signal not in self._outages:
                self._outages.add(flow.signal)
                log.warning("%s", self.describe(flow.signal, result), extra={"is_change": True})

    def describe(self, signal: Signal, failure: AttemptResult) -> str:
        message = f"destination '{self._name}' is failing ({failure.cause}); its {signal} stay queued"
        if may_lack_signal(failure.handling, signal):
            return f"{message}; if it takes no {signal}, leave them out of its `signals`"
        return message

    def report(self, signal: Signal, kind: str, message: str) -> None:
        """Logs each kind of refusal once an hour."""
        now = time.monotonic()
        if now > self._reported_at.get((signal, kind), -_REPORT_AGAIN_SECONDS) + _REPORT_AGAIN_SECONDS:
            self._reported_at[signal, kind] = now
            log.warning("destination '%s' %s", self._name, message)
