"""The assembler, which joins each trace's spans, logs and documents into Interactions.

Time is what the caller says it is, so a backlog or a replay gives the same result as live traffic.
"""

from collections.abc import Hashable, Iterable
from itertools import islice
from statistics import median_low
from typing import Any

from spanguard.config.assembly import AssemblySettings
from spanguard.genai.fragments.fragment import Fragment
from spanguard.genai.fragments.stand_ins import steps_of_events
from spanguard.genai.requests import Shard, read_logs, read_spans
from spanguard.genai.window.expiring_map import ExpiringMap
from spanguard.genai.window.needs import Needs
from spanguard.genai.window.sessions import Sessions
from spanguard.genai.window.step import Step, wanted_kinds
from spanguard.genai.window.traces import Traces
from spanguard.model.interaction import Interaction
from spanguard.model.outline import TraceOutline, outline_of
from spanguard.model.telemetry import Signal, Tenant

MOST_RECALLED = 16  # calls whose twin a later request may hold
_FINISHED_SHARE = 4  # traces in which nothing more is expected may fill a quarter of the window


class Assembler:
    """One worker's window. It is not thread-safe."""

    def __init__(self, settings: AssemblySettings, needs: Needs, shard: Shard = (0, 1)) -> None:
        self.needs = needs
        self._shard = shard
        self._max_size = int(settings.max_size)
        self._traces = traces = Traces(settings, needs)
        self._logs = traces.logs
        self._sessions = Sessions(settings, traces.unreturned)
        maps: list[ExpiringMap[Any, Any]] = [traces.waiting, traces.open, traces.finished, traces.logs, self._sessions]
        self._queues = [queue.values() for each in maps for queue in each.queues.values()]

    def add(
        self, signal: Signal, body: bytes, *, tenant: Tenant = (), arrival_ns: int, position: Hashable = None
    ) -> list[Interaction]:
        """Takes one export request, and returns the interactions that are now complete."""
        self._expire(arrival_ns)
        traces = self._traces
        fragments: list[Fragment] = []
        if signal == "traces":
            wanted = wanted_kinds(self.needs.kinds)
            waiting = self._latest_waiting(tenant) if traces.waiting.entries else ()
            steps, fragments = read_spans(
                body, tenant, arrival_ns, self._shard, wanted, lambda trace_id: (tenant, trace_id) in traces, waiting
            )
            for step in steps:
                step.position = position
            traces.add(steps)
        elif signal == "logs":
            logs, lone_events, fragments = read_logs(body, self._shard)
            traces.add_logs(logs, tenant, position)
            for origin, records in lone_events:
                traces.add(steps_of_events(records, origin, tenant, arrival_ns, position))
        for fragment in fragments:
            self._sessions.add(fragment, tenant, traces.now_ns, position)
        self._shrink()
        return self._take_done()

    def advance(self, now_ns: int) -> list[Interaction]:
        """The interactions whose wait has ended by `now_ns`."""
        self._expire(now_ns)
        return self._take_done()

    def flush(self) -> list[Interaction]:
        """Everything that is left, complete or not."""
        self._release_pieces(self._traces.now_ns)
        for entry in list(self._traces.open.entries.values()):
            self._traces.close(entry.item)
        self._traces.finished.drop_oldest("remembered", 0)
        return self._take_done()

    def release_oldest(self) -> list[Interaction]:
        """Gives up the older half of what keeps records in the queue. Their traces stay in memory."""
        holding = [entry.item for entry in self._traces.open.entries.values() if self._traces.holds_records(entry.item)]
        times = [trace.held_since_ns for trace in holding] + self._sessions.times()
        if times := times + [entry.since_ns for entry in self._logs.entries.values()]:
            self._release_pieces(until_ns := median_low(times))
            for trace in holding:
                if trace.held_since_ns <= until_ns:
                    self._traces.settle(trace)
        return self._take_done()

    def outlines(self, flagged: Iterable[Interaction]) -> list[TraceOutline]:
        """The spans that were not given before, of these calls' traces and of all that were flagged earlier."""
        traces, gone = self._traces, {}
        for call in flagged:
            if call.span is None:
                continue
            key = call.tenant, call.span.trace_id
            # In a backlog, a trace can leave the window before its calls are read.
            if (trace := traces.find(key) or traces.changed.get(key)) is None:
                gone[key] = TraceOutline(key[1], [outline_of(step, step.kind) for step in call.steps or (call,)])
            elif trace.outlined is None:
                trace.outlined = 0
                if key in traces:
                    traces.put(trace)
        changed, traces.changed = traces.changed.values(), {}
        new = (TraceOutline(trace.key[1], trace.take_outline()) for trace in changed if trace.outlined is not None)
        return [*gone.values(), *(outline for outline in new if outline.spans)]

    def next_deadline_ns(self) -> int | None:
        deadlines = [next(iter(queue)).expires_ns for queue in self._queues if queue]
        return min(deadlines) if deadlines else None

    def held_positions(self) -> set[Hashable]:
        """The records from which a new Assembler would rebuild what this one has yet to use."""
        held = {*self._traces.needed.counts, *self._traces.unreturned.counts}
        return held | self._logs.positions_joined_to(held)

    def waiting_positions(self) -> set[Hashable]:
        """The records with a call or a trace that has not been returned."""
        return set(self._traces.unreturned.counts)

    @property
    def size(self) -> int:
        """An estimate of the bytes held."""
        traces = self._traces
        return traces.open.size + traces.finished.size + self._logs.size + self._sessions.size

    def _take_done(self) -> list[Interaction]:
        done, self._traces.done = self._traces.done, []
        return done

    def _latest_waiting(self, tenant: Tenant) -> list[Step]:
        """Calls for which a span of another trace may still turn out to stand."""
        latest = islice(reversed(self._traces.waiting.entries), MOST_RECALLED)
        return [step for step in latest if step.kind == "llm" and step.state != "twin" and step.call.tenant == tenant]

    def _expire(self, now_ns: int) -> None:
        self._traces.now_ns = now_ns = max(self._traces.now_ns, now_ns)
        deadline = self.next_deadline_ns()
        if deadline is None or deadline > now_ns:
            return
        self._traces.add(self._sessions.take_due(now_ns))
        self._traces.expire()

    def _shrink(self) -> None:
        self._drop_finished()
        while self.size > self._max_size:
            trace = self._traces.open.oldest("idle", "active")
            oldest_logs = filter(None, (self._logs.oldest("asked"), self._logs.oldest("answered")))
            logs = min(oldest_logs, key=lambda entry: entry.since_ns, default=None)
            if self._sessions.size > self.size // 2 or not (trace or logs):
                self._traces.add(self._sessions.take_oldest())
            elif logs and (trace is None or logs.since_ns < trace.since_ns):
                self._traces.drop_logs(logs)
            elif trace:
                self._traces.close(trace.item)
            self._drop_finished()

    def _drop_finished(self) -> None:
        """Keeps them within their share, so that a flood of single calls pushes out no run that is under way."""
        self._traces.finished.drop_oldest("remembered", self._max_size // _FINISHED_SHARE)

    def _release_pieces(self, until_ns: int) -> None:
        """Gives out the fragments and logs that have waited since then."""
        self._traces.add(self._sessions.take_until(until_ns))
        for logs in [entry for entry in self._logs.entries.values() if entry.since_ns <= until_ns]:
            self._traces.drop_logs(logs)
