"""Works out the pipeline's health, with every way in which data is being refused, held up or lost."""

import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from spanguard import metrics
from spanguard.model.health import DestinationHealth, Health, LaneHealth, Problem
from spanguard.queue.base import EXPORT_PREFIX, Backlog, Queue, QueueUnavailableError
from spanguard.queue.side_store import SideStore, Total
from spanguard.service.consumer import Consumer
from spanguard.service.delivery.allowance import Allowance
from spanguard.service.delivery.answers import may_lack_signal
from spanguard.service.delivery.destination import Destination
from spanguard.service.delivery.exports import Export
from spanguard.service.workers.lane import GuardLane

log = logging.getLogger(__name__)

_RECENT_SECONDS = 300  # how long a refusal, a drop or damage stays a problem
_BEHIND_SECONDS = 300
_HANGING_SECONDS = 5


class HealthReporter:
    """The one place that decides what counts as a problem. Thread-safe."""

    def __init__(self, queue: Queue, allowance: Allowance, store: SideStore) -> None:
        self._queue = queue
        self._allowance = allowance
        self._store = store
        self._lock = threading.Lock()
        self._counts: Counter[Problem] = Counter()
        self._grew_at: dict[Problem, float] = {}

    def note_counters(self) -> None:
        with self._lock:
            counts = _counted_problems()
            self._grew_at |= dict.fromkeys(counts - self._counts, time.monotonic())
            self._counts = counts

    def _recent(self, seconds: float) -> list[Problem]:
        with self._lock:
            return [problem for problem, at in self._grew_at.items() if at > time.monotonic() - seconds]

    @property
    def refuses_senders(self) -> bool:
        """Whether some have just been refused for want of room."""
        return any(problem.reason == "queue_full" for problem in self._recent(1))

    def log_side_store(self) -> None:
        for problem in self._side_store_problems(self._allowance.totals):
            if problem.reason == "destination_removed":
                log.warning("%s", problem.message)

    def report(self, destinations: Sequence[Destination], consumers: Sequence[Consumer]) -> Health:
        self.note_counters()
        problems = self._recent(_RECENT_SECONDS)
        totals: Sequence[Total] = ()
        try:
            totals = self._store.totals()
        except QueueUnavailableError as error:
            problems.append(Problem("queue", "stuck", str(error)))
        problems += self._side_store_problems(totals)
        problems += [Problem(each.name, "stuck", each.problem) for each in consumers if each.problem]
        problems += [problem for each in destinations for problem in _failures(each)]
        problems += [problem for each in consumers for problem in _hanging(each)]
        names = dict.fromkeys(each.name for each in consumers)
        backlogs = {name: _combined([each.backlog() for each in consumers if each.name == name]) for name in names}
        for name, backlog in backlogs.items():
            if (lag := _age(backlog)) > _BEHIND_SECONDS:
                problems.append(Problem(name, "behind", f"{name} is {lag // 60:.0f} minutes behind"))
        lanes = {each.lane: backlogs[each.name] for each in consumers if isinstance(each, GuardLane)}
        return Health(
            metrics.total(metrics.ACCEPTED),
            metrics.total(metrics.REFUSED),
            self._queue.size() + (self._allowance.waiting_bytes() if self._queue.capacity else 0),
            self._queue.capacity,
            [self._of_destination(each, backlogs, problems, totals) for each in destinations],
            [
                LaneHealth(lane, backlog.size, _age(backlog), metrics.total(metrics.WORKER_RESTARTS, lane=lane))
                for lane, backlog in lanes.items()
            ],
            list({(problem.part, problem.reason): problem for problem in problems}.values()),
            sum(total.size for total in totals if total.state != "deferred"),
        )

    def _of_destination(
        self, destination: Destination, backlogs: dict[str, Backlog], problems: list[Problem], totals: Sequence[Total]
    ) -> DestinationHealth:
        name, part = destination.name, EXPORT_PREFIX + destination.name
        backlog = backlogs.get(part, Backlog())
        deferred = [total for total in totals if total.flow.destination == name and total.state == "deferred"]
        deferred_bytes, lag = sum(total.size for total in deferred), _age(backlog)
        with contextlib.suppress(QueueUnavailableError):
            lag = max([lag, *(time.time() - self._store.oldest(total.flow) for total in deferred)])
        failures = destination.state.failures()
        causes = [failure.cause for signal, failure in failures if not may_lack_signal(failure.handling, signal)]
        causes += [each.message for each in problems if (each.part, each.reason) == (part, "stuck")]
        return DestinationHealth(
            name,
            destination.settings.place,
            metrics.total(metrics.DELIVERED, destination=name),
            metrics.total(metrics.REJECTED, destination=name),
            backlog.size + deferred_bytes,
            lag,
            next(iter(causes), ""),
            metrics.total(metrics.DROPPED, destination=name),
            deferred_bytes,
            sum(total.items for total in totals if total.flow.destination == name and total.state != "deferred"),
            destination.state.last_refusal,
            backlog.items + sum(total.items for total in deferred),
        )

    def _side_store_problems(self, totals: Iterable[Total]) -> Iterator[Problem]:
        for flow, state, _, _ in totals:
            name, part = flow.destination, EXPORT_PREFIX + flow.destination
            if self._allowance.is_removed(flow):
                yield Problem(
                    part,
                    "destination_removed",
                    f"{flow.signal} wait for destination '{name}', which is no longer configured for them; restore it, "
                    f"or run `spanguard queue drop {name}`. They give way if the queue fills",
                )
            elif state == "deferred":
                yield Problem(part, "deferred", f"{flow.signal} that '{name}' has not taken are set aside and retried")
            else:
                yield Problem(part, "rejected", f"'{name}' has refused some {flow.signal}; see `spanguard queue`")


def _failures(destination: Destination) -> Iterator[Problem]:
    for signal, failure in destination.state.failures():
        message = destination.state.describe(signal, failure)
        yield Problem(EXPORT_PREFIX + destination.name, failure.handling.reason, message)


def _hanging(consumer: Consumer) -> Iterator[Problem]:
    if isinstance(consumer, Export) and (seconds := consumer.longest_attempt()) > _HANGING_SECONDS:
        message = f"destination '{consumer.destination.name}' has not answered a request for {seconds:.0f} s"
        yield Problem(consumer.name, "slow", message)


def _counted_problems() -> Counter[Problem]:
    counts: Counter[Problem] = Counter()
    for labels, count in metrics.series(metrics.REFUSED):
        counts[Problem("receivers", labels["reason"], f"senders are being refused ({labels['reason']})")] += count
    for labels, count in metrics.series(metrics.DROPPED):
        owner, reason = labels["destination"], labels["reason"]
        counts[Problem("queue", reason, f"data for {owner} was dropped ({reason})")] += count
    for labels, count in metrics.series(metrics.DAMAGED_FILES):
        counts[Problem("queue", "damaged", f"{labels['file']} was damaged, and what was readable is kept")] += count
    return counts


def _combined(backlogs: Sequence[Backlog]) -> Backlog:
    """Those of one destination or lane. They overlap in the queue, so the largest stands for all."""
    oldest_ns = min([each.oldest_ns for each in backlogs if each.size and each.oldest_ns], default=0)
    return Backlog(max(each.size for each in backlogs), oldest_ns, sum(each.items for each in backlogs))


def _age(backlog: Backlog) -> float:
    return max(0.0, time.time() - backlog.oldest_ns / 1e9) if backlog.oldest_ns else 0.0
